"""What a long Claude Code session costs: against the same bytes as short runs, and against parsing its JSON.

The target is 3 times the short runs. Each figure is the least CPU time of a few fresh processes.
"""

import json
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import rootstep_command

_REQUESTS, _COMPACTED_EVERY, _TRIES = 300, 25, 2
_PARSE = "import json, sys; [json.loads(line) for line in open(sys.argv[1], 'rb')]"
_PROJECT = [
    path for path in sorted(Path(os.__file__).parent.glob("[a-z]*.py")) if path.stat().st_size > 30_000
]
"""Real code to work on: the larger modules of the standard library."""

Line = dict[str, object]


def request(number: int, file_characters: int) -> Iterator[Line]:
    """Yield a request with 8 calls, which works on two of the project's files."""
    rng = random.Random(number)
    ids = iter(range(100))

    def line(role: str, content: object) -> Line:
        message = {"role": role, "content": content, "id": f"msg_{number}_{next(ids)}"}
        return {"type": role, "uuid": f"{number}-{next(ids)}", "sessionId": "session", "message": message}

    def use(tool: str, output: str, **arguments: str) -> Iterator[Line]:
        call_id = f"toolu_{number}_{next(ids)}"
        yield line("assistant", [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])
        yield line("user", [{"type": "tool_result", "tool_use_id": call_id, "content": output}])

    files = rng.sample(_PROJECT, 2)
    sources = [_excerpt(file, rng, file_characters) for file in files]
    name = rng.choice(re.findall(r"[a-z]\w{5,}", sources[0]))
    yield line("user", f"Explain {name} in a comment where it is used.")
    yield from use("Grep", "\n".join(f"src/{file.name}" for file in files), pattern=name)
    for file, source in zip(files, sources, strict=True):
        path, old = f"src/{file.name}", "\n".join(source.splitlines()[3:6])
        numbered = "\n".join(f"{n}\t{text}" for n, text in enumerate(source.splitlines(), 1))
        yield from use("Read", numbered, file_path=path)
        yield from use(
            "Edit", f"Updated {path}.", file_path=path, old_string=old, new_string=f"# Why.\n{old}"
        )
        yield from use("Bash", f"{rng.randrange(3, 40)} passed", command=f"pytest tests/test_{file.name}")
    yield from use("Bash", " 2 files changed", command="git diff --stat")
    yield line("assistant", f"{name} now has its comment, and the tests pass.")
    if number % _COMPACTED_EVERY == 0:
        yield {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
        yield line("user", f"So far, {number} functions were changed.") | {"isCompactSummary": True}


def _excerpt(file: Path, rng: random.Random, characters: int) -> str:
    text = file.read_text("utf-8")
    start = rng.randrange(len(text) - characters)
    return text[start : start + characters]


def save(path: Path, lines: list[Line]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def cost(*command: str | Path, cwd: Path | None = None, **environment: str) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of a process."""
    tries = []
    for _ in range(_TRIES):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=cwd, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed, so its cost says nothing")
        tries.append(
            (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
        )
    return min(tries)


def report(name: str, file: Path, own: tuple[float, float], other: tuple[float, float]) -> None:
    sizes = f"{file.stat().st_size / 1e6:6.1f} MB{own[0]:7.2f} s{own[1]:6.0f} MB"
    print(f"{name:40}{sizes}{own[0] / other[0]:9.1f}{own[1] / other[1]:10.1f}", flush=True)


def main() -> None:
    print(f"{'':40}{'file':>9}{'CPU':>9}{'memory':>9}{'CPU x':>9}{'memory x':>10}")
    diagnose = rootstep_command("diagnose", "--json", "--jobs", "1")
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for characters in (1000, 27_000):
            requests = [list(request(number, characters)) for number in range(1, _REQUESTS + 1)]
            for number, lines in enumerate(requests):
                save(folder / f"short/{number}.jsonl", lines)
            lines = [line | {"cwd": str(folder)} for lines in requests for line in lines]
            session = save(folder / "projects/project/session.jsonl", lines)
            report(
                "a session, against short runs",
                session,
                cost(*diagnose, session),
                cost(*diagnose, folder / "short"),
            )
        parsing = cost(sys.executable, "-c", _PARSE, session)
        homes = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), name)
        for command in ("last", "last --all"):
            last = cost(*rootstep_command(*command.split(), "--jobs", "1"), cwd=folder, **homes)
            report(f"{command}, against json.loads", session, last, parsing)


if __name__ == "__main__":
    main()
