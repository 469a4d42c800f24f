"""A labels file: a row for each run, with its critical step."""

import re
from pathlib import Path
from typing import NamedTuple

from rootstep.errors import InputError
from rootstep.model import Json
from rootstep.model.fields import as_str
from rootstep.readers.document import OnError
from rootstep.readers.rows import Row, cell_number, read_rows, row_of

_STEP_COLUMNS = ("step", "critical_step")
_NO_FAULT = ("none", "no fault", "no_fault", "null")


class Label(NamedTuple):
    line: int
    file: str | None
    run: str | None
    step: int | None
    """None says that the run has no fault."""
    step_id: str | None = None
    """Wins over `step`, whose number can shift."""
    also: tuple[int, ...] = ()
    """Other defensible steps."""
    task: str | None = None
    """Runs of one task stay on one side of a cross-validation."""
    set: str = "all"
    step_digest: str | None = None
    """Wins over `step_id`, which may be only a position."""
    twins: int = 0
    """How many the diagnosis had when the row was written."""
    run_digest: str | None = None
    """Tells the run from another that has taken over its name."""
    labeller: str | None = None
    note: str = ""


def read_labels(path: str, on_error: OnError) -> list[Label]:
    """Read JSON Lines or CSV. A bad row is reported, and one with a blank step is no label."""
    rows = read_rows(path, ("file", "run", *_STEP_COLUMNS), on_error)
    rows = [row for row in rows if {*_STEP_COLUMNS} & {*row.cells, *row.nulls}]
    if not rows:
        raise InputError(path, "no row has a `step`")
    labels = []
    for row in rows:
        try:
            labels.append(_label(row, Path(path).parent))
        except ValueError as error:
            on_error(InputError(path, str(error), row.line))
    return labels


def label_of(row: dict[str, Json], line: int, folder: Path) -> Label:
    """The label in one row of JSON, whose relative `file` starts at the folder."""
    return _label(row_of(line, row), folder)


def _label(row: Row, folder: Path) -> Label:
    file, run, step_id, task = (_text(row.get(name)) for name in ("file", "run", "step_id", "task"))
    if file is None and run is None:
        raise ValueError("it names no `file` and no `run`")
    step, also = row.get(*_STEP_COLUMNS), row.get("also")
    others = also if isinstance(also, list) else re.findall(r"[^\s,;\[\]]+", _text(also) or "")
    return Label(
        row.line,
        file and str(folder / file.replace("\\", "/")),
        run,
        None if step is None or str(step).lower() in _NO_FAULT else _step_number(step),
        step_id,
        tuple(map(_step_number, others)),
        task,
        _text(row.get("set")) or "all",
        _text(row.get("step_digest")),
        int(twins) if (twins := cell_number(row.get("twins"))) and float(twins).is_integer() else 0,
        _text(row.get("run_digest")),
        _text(row.get("labeller")),
        _text(row.get("why")) or "",
    )


def _text(cell: Json) -> str | None:
    return None if cell is None else as_str(cell) or str(cell)


def _step_number(cell: Json) -> int:
    number = cell_number(cell)
    if number is None or not float(number).is_integer():
        raise ValueError("a step is not a whole number")
    return int(number)
