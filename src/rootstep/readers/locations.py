"""Where the coding CLIs keep their logs, and which sessions there belong to a project."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from rootstep.errors import InputError
from rootstep.readers.decoding import decompress
from rootstep.regexes import regex

_PLACES = (
    ("CLAUDE_CONFIG_DIR", ".claude", "projects", "*/*.jsonl"),
    ("CODEX_HOME", ".codex", "sessions", "*/*/*/rollout-*.jsonl*"),
    ("GEMINI_CLI_HOME", "", ".gemini/tmp", "*/chats/session-*.json*"),
)
"""Each CLI's variable, the default for that under the home folder, the logs' folder, and its sessions."""
_HEAD_BYTES = 1 << 18
_WORKING_FOLDER = regex(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')
_SUBAGENT = regex(rb'"source": ?\{"subagent"')


def log_folders() -> list[Path]:
    """Return the folders of Claude Code's, Codex's and Gemini CLI's logs. They need not exist."""
    home = os.path.expanduser("~")  # noqa: PTH111 - `Path.home` raises for a user who has none.
    return [Path(os.environ.get(name) or Path(home, default), logs) for name, default, logs, _ in _PLACES]


def project_sessions(folder: Path) -> Iterator[Path]:
    """Yield the sessions that began in the folder's repository, or else in the folder, newest first."""
    folder = folder.resolve()
    project = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    times = {}
    for logs, (*_, pattern) in zip(log_folders(), _PLACES, strict=True):
        for path in logs.glob(pattern):
            with suppress(OSError):
                times[path] = path.stat().st_mtime
    for path in sorted(times, key=times.__getitem__, reverse=True):
        with suppress(OSError, ValueError, InputError):
            if not path.name.startswith("agent-") and _belongs(path, project, folder):
                yield path


def _belongs(session: Path, project: Path, folder: Path) -> bool:
    if session.parent.name == "chats":  # Gemini CLI notes the project in a file, and used to hash its path.
        if (marker := session.parents[1] / ".project_root").exists():
            return _is_within(marker.read_text("utf-8").strip(), project)
        return session.parents[1].name in {sha256(bytes(each)).hexdigest() for each in (project, folder)}
    with session.open("rb") as file:
        head = decompress("", file.read()) if session.suffix == ".zst" else file.read(_HEAD_BYTES)
    began = _WORKING_FOLDER.search(head)
    if began and Path(json.loads(began[1])).exists():
        return _is_within(json.loads(began[1]), project) and not _SUBAGENT.search(head.partition(b"\n")[0])
    return session.parent.name in {re.sub(r"[^a-zA-Z0-9]", "-", str(each)) for each in (project, folder)}


def _is_within(began: str, project: Path) -> bool:
    path = Path(began).resolve()
    return path == project or (path.is_relative_to(project) and (project / ".git").exists())
