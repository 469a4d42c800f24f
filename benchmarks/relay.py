"""A model that is a folder: `--model "command:python relay.py FOLDER [NAME]"`.

It prints NAME.reply.json, or else writes the prompt to NAME.prompt.txt and fails. With no NAME, it takes that
of the same prompt anywhere in FOLDER, or makes one.
"""

import sys
from pathlib import Path
from zlib import crc32

if __name__ == "__main__":
    folder, text = Path(sys.argv[1]), sys.stdin.buffer.read()
    same = (file for file in folder.rglob("*.prompt.txt") if file.read_bytes() == text)
    named = (folder / f"{name}.prompt.txt" for name in sys.argv[2:])
    prompt = next(named, None) or next(same, folder / f"{crc32(text):08x}.prompt.txt")
    reply = prompt.with_name(prompt.name.replace("prompt.txt", "reply.json"))
    if not reply.exists():
        prompt.write_bytes(text)
        sys.exit(f"no reply yet to {prompt.name}")
    sys.stdout.buffer.write(reply.read_bytes())
