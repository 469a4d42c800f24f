"""Small traces of every format, as JSON values that a test can change before they are saved."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import rootstep
from rootstep.settings import Settings


class Sample(NamedTuple):
    name: str
    format: str
    files: dict[str, list]
    """The records of each file, by its path within a folder."""


def load(path):
    return [Sample(**json.loads(line)) for line in Path(path).read_bytes().splitlines()]


def logged(format, folder, pattern):
    """What a coding CLI itself wrote, as `tests/clis` keeps it."""
    files = sorted((Path(__file__).parents[1] / "clis/logs" / folder / "false-success").rglob(pattern))
    parts = {
        file: file.read_bytes().splitlines() if file.suffix == ".jsonl" else [file.read_bytes()]
        for file in files
    }
    return Sample(
        f"{format}-1", format, {file.name: list(map(json.loads, part)) for file, part in parts.items()}
    )


SAMPLES = [
    *load(Path(__file__).with_suffix(".jsonl")),
    logged("cline", "cline", "*.json"),
    logged("codex-exec", "codex", "stream.jsonl"),
    logged("copilot-cli", "copilot-cli", "events.jsonl"),
    logged("opencode", "opencode", "session.json"),
    logged("pi", "pi", "2*.jsonl"),
    logged("qwen-code", "qwen-code", "*-*.jsonl"),
]


def encoded(records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def save(files, folder):
    """Each file is given as records or as bytes. Whatever the folder held is gone."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else encoded(content))
    return folder


def read(files, folder):
    """The runs in the files, and the errors."""
    errors = []
    runs = list(rootstep.read(save(files, folder), settings=Settings(), on_error=errors.append))
    return runs, errors
