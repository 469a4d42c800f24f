"""A model that is a folder: `--model "command:python relay.py FOLDER NAME"`.

It writes the prompt to FOLDER/NAME.prompt.txt, and prints FOLDER/NAME.reply.json, or fails if there is none.
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder, name = sys.argv[1:]
    prompt, reply = Path(folder, f"{name}.prompt.txt"), Path(folder, f"{name}.reply.json")
    text = sys.stdin.buffer.read()
    if not reply.exists():
        prompt.write_bytes(text)
        sys.exit("no reply yet")
    sys.stdout.buffer.write(reply.read_bytes())
