"""What an output may replace: an earlier output of its kind, where nothing is lost by that.

With `--out runs/*.json` and the file's own name forgotten, the shell hands over a trace as the output. It is
then none of the inputs, so it can be known only by its content.
"""

# The tests in `os.path` never raise, as those of `Path` do in a folder that may not be entered.
# ruff: noqa: PTH112, PTH113, PTH121

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from rootstep.errors import InputError, RootstepError
from rootstep.readers.discovery import Input, discover
from rootstep.readers.document import Document
from rootstep.readers.reading import PassedOver, ReadOptions, read_input, runs_in
from rootstep.readers.registry import reader_for, readers
from rootstep.readers.rows import read_rows
from rootstep.readers.side_files import is_own_output

_INPUT_PARAMETERS = ("paths", "store", "outcomes", "config", "weights", "weights_file", "labels", "extra")
_SQLITE_STARTS = (b"SQLite format 3\0", b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
"""Of a database, and of its write-ahead log."""
_PAGE_MARK = b'content="light dark">\n<meta http-equiv="content-security-policy"'
"""How every report opens. Its title comes only after its fonts."""
_TASK_CHARS = 80
_START_BYTES = 1024


def check_output(path: str | Path, own_format: str | None = None) -> None:
    """Refuse an input of the running command, a store, and a trace in any format but the output's."""
    if _exists(path) and _is_input(path):
        _refuse(path, "is an input of this command")
    spare_runs(path, own_format)


def check_page(path: str) -> None:
    """Refuse to let a web page replace anything but another of ours."""
    check_output(path)
    start = _start(path).lstrip().lower() if _exists(path) else b""
    if start and not (start.startswith(b"<!doctype html") and _PAGE_MARK in start):
        _refuse(path, "is not a page of Rootstep's")


def check_result(path: str | Path) -> None:
    """Refuse to let weights or a summary replace anything but another result of ours."""
    check_output(path)
    if _exists(path) and _start(path) and not is_own_output(_document(path)):
        _refuse(path, "is not an earlier result of Rootstep's")


def spare_runs(path: str | Path, own_format: str | None = None) -> None:
    """Refuse a store, and a trace in any format but the output's. The file may be one of the inputs."""
    if not _exists(path):
        return
    if _start(path).startswith(_SQLITE_STARTS):
        _refuse(path, "is a store or another database")
    with suppress(InputError):
        if (reader := reader_for(_document(path), readers())) and own_format != reader.NAME:
            _refuse(path, f"holds runs ({reader.NAME})")


def losing_nothing(path: str, noun: str = "run") -> Callable[[Path], None]:
    """A `vet` for `writing`, which refuses a draft that lacks any of the file's runs or labels."""
    held = _runs_in if noun == "run" else _labels_in

    def vet(draft: Path) -> None:
        if not (old := held(path)):
            _refuse(path, f"holds something other than {noun}s")
        if lost := old - held(str(draft)):
            _refuse(path, f"holds a {noun} that the new output lacks ({min(lost)[0]})")

    return vet


def _runs_in(path: str) -> set[tuple[str, ...]]:
    runs = runs_in(path, ReadOptions())
    return {(run.id, run.task_id or " ".join((run.task or "").split())[:_TASK_CHARS]) for run in runs}


def _labels_in(path: str) -> set[tuple[str, ...]]:
    with suppress(InputError):
        rows = read_rows(path, ("run",), lambda _: None)
        return {(str(row.get("run")), str(row.get("labeller"))) for row in rows}
    return set()


def _exists(path: str | Path) -> bool:
    return str(path) != "-" and os.path.isfile(path)


def _is_input(path: str | Path) -> bool:
    """Whether the command reads this file. In a folder it passes some over, such as an earlier report."""
    given = click.get_current_context().params
    values = filter(None, map(given.get, _INPUT_PARAMETERS))
    names = [name for value in values for name in ([value] if isinstance(value, str) else value)]
    files = discover(name for name in names if os.path.isdir(name) or _exists(name))
    return any(
        file.named or not isinstance(next(read_input(file, ReadOptions()), None), PassedOver)
        for file in files
        if _exists(file.source) and os.path.samefile(path, file.source)
    )


def _start(path: str | Path) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(_START_BYTES)


def _document(path: str | Path) -> Document:
    return Input(str(path), named=True).open(lambda _: None)


def _refuse(path: str | Path, cause: str) -> NoReturn:
    raise RootstepError(
        f"will not overwrite {path}, which {cause}. Delete it, or give the output another name"
    )
