"""Finds the files to read at some paths, less those whose names say that they are no trace."""

# The tests in `os.path` never raise, as those of `Path` do in a folder that may not be entered.
# ruff: noqa: PTH110, PTH112, PTH113

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from rootstep.errors import InputError
from rootstep.readers.bounds import OUT_OF_BOUNDS, is_in_bounds
from rootstep.readers.document import STANDARD_INPUT, Document, OnError, read_bytes
from rootstep.readers.limits import MAX_BYTES, TOO_LARGE
from rootstep.readers.locations import log_folders
from rootstep.settings import RedactionSettings

_OTHER_ENDING = re.compile(
    r"\.(md|rst|pdf|docx?|html?|css|svg|png|jpe?g|gif|webp|ico|mp[34]|wav|[ct]sv|xlsx?|ods|pyc?|ipynb|[jt]s|sh"
    r"|diff|patch|toml|ya?ml|ini|cfg|xml|lock|cast|(db|sqlite3?)(-shm|-wal)?)(\.gz|\.zst)?$",
    re.IGNORECASE,
)
_TOOL_FOLDERS = frozenset({"__MACOSX", "__pycache__", "node_modules"})


class Input(Struct, frozen=True):
    """One file to read. It can be pickled, and read in any process that sees the same files."""

    source: str
    root: str | None = None
    """The folder within which its companions are looked for."""
    named: bool = False
    """The user named it, so it is never passed over."""
    alone: bool = False
    """It is the only input in its folder, so no other will take it as a companion."""
    data: bytes | None = None
    """The content of a pipe, which can be read only once."""
    fault: str | None = None
    """Why it cannot be read, where finding it showed that already."""
    passed_over: bool = False
    """Its name says that it is no trace."""
    peers: str | None = None
    """The names of the files given beside it, as one string: thousands of inputs may be pickled."""
    redaction: RedactionSettings | None = None
    """All that is to be hidden in it, where a store has settled that."""

    def open(self, on_error: OnError) -> Document:
        if self.fault is not None:
            raise InputError(self.source, self.fault)
        if self.data is not None:
            return Document(self.source, self.data, on_error, given=True)
        path = Path(self.source)
        root = Path(self.root) if self.root else path.parent
        return Document(self.source, read_bytes(path), on_error, path, root, self.alone, self.peers)


def discover(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Input]:
    """Yield each file at or under the paths, once and in a stable order. Only pipes are opened."""
    given: dict[Path | None, str] = {}
    for name in (os.fspath(path) for path in paths):
        given.setdefault(None if name == STANDARD_INPUT else Path(name).absolute(), name)
    names: defaultdict[Path, list[str]] = defaultdict(list)
    for file in filter(None, given):
        names[file.parent].append(file.name)
    peers = {folder: "/".join(inside) for folder, inside in names.items()}
    walked: set[str] = set()
    for path, name in given.items():
        if path is None:
            yield _standard_input()
        elif name and os.path.isdir(name):
            found = _walk(Path(name), walked)
            yield from (
                file for file in found if len(given) == 1 or Path(file.source).absolute() not in given
            )
        else:
            in_folder = any(folder in given for folder in path.parents)
            yield _named_file(name, None if in_folder else peers[path.parent])


def _standard_input() -> Input:
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_BYTES:
        return Input(STANDARD_INPUT, named=True, fault=TOO_LARGE)
    return Input(STANDARD_INPUT, named=True, data=data)


def _named_file(name: str, peers: str | None) -> Input:
    if os.path.isfile(name):
        # A CLI may keep a session's companions elsewhere in its folder of logs, such as under another day.
        roots = (str(logs) for logs in log_folders() if Path(name).absolute().is_relative_to(logs))
        return Input(
            name, next(roots, None), named=True, alone=peers is not None and "/" not in peers, peers=peers
        )
    try:
        return Input(name, named=True, data=read_bytes(Path(name)))
    except InputError as error:
        return Input(name, named=True, fault=error.cause)


def _walk(top: Path, walked: set[str]) -> Iterator[Input]:
    pending = [(top, top)]
    while pending:
        folder, root = pending.pop()
        # Links may lead in circles, or twice to one folder.
        if (real := os.path.realpath(folder)) in walked:
            continue
        walked.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Input(str(folder), fault=(error.strerror or "cannot be listed").lower())
            continue
        below = []
        for entry in entries:
            path = folder / entry.name
            if entry.name.startswith(".") or entry.name in _TOOL_FOLDERS:
                yield Input(str(path), passed_over=True)
            elif entry.is_symlink() and not is_in_bounds(path):
                yield Input(str(path), fault=OUT_OF_BOUNDS)
            elif os.path.isdir(entry):
                below.append((path, path if entry.is_symlink() else root))
            else:
                yield Input(str(path), str(root), passed_over=_is_other_file(path) or _is_output(entry))
        pending += reversed(below)


def _is_other_file(path: Path) -> bool:
    # Opening a pipe or a device would wait for ever. A broken link is opened, to be named as broken.
    return bool(_OTHER_ENDING.search(path.name)) or (os.path.exists(path) and not os.path.isfile(path))


def _is_output(entry: os.DirEntry[str]) -> bool:
    """Whether it is our own standard output, as in `rootstep diagnose runs > runs/out.json`."""
    try:
        output = os.fstat(1)
        return entry.inode() == output.st_ino and os.path.samestat(entry.stat(), output)
    except OSError:
        return False
