"""A labels file: a row for each run, with its critical step."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rootstep.errors import InputError
from rootstep.model import Json
from rootstep.model.fields import as_str
from rootstep.readers.document import OnError
from rootstep.readers.rows import Row, cell_number, read_rows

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
    earlier: tuple["Label", ...] = ()
    """The other rows that name its run. Their steps are also defensible."""


def read_labels(path: str, on_error: OnError) -> list[Label]:
    """JSON Lines or CSV. A row that cannot be read is reported, and costs only itself."""
    rows = read_rows(path, ("file", "run", *_STEP_COLUMNS), on_error)
    if not any(row.get(*_STEP_COLUMNS, "step_id", "labeller") is not None for row in rows):
        raise InputError(path, "no row has a `step`")
    labels = []
    for row in rows:
        try:
            labels.append(_label(row, Path(path).parent))
        except ValueError as error:
            on_error(InputError(path, str(error), row.line))
    return list(_one_a_run(labels))


def labels_of(rows: Iterable[dict[str, Json]]) -> list[Label]:
    """The same from rows that a store gives."""
    return list(_one_a_run([_label(Row(line, cells), Path()) for line, cells in enumerate(rows, 1)]))


def _one_a_run(labels: list[Label]) -> Iterator[Label]:
    """Where several rows name one run, the last counts."""
    by_run: dict[tuple[str | None, str | None], list[Label]] = {}
    for label in labels:
        by_run.setdefault((label.file, label.run), []).append(label)
    for *earlier, last in by_run.values():
        yield last._replace(earlier=tuple(earlier))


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
    )


def _text(cell: Json) -> str | None:
    return None if cell is None else as_str(cell) or str(cell)


def _step_number(cell: Json) -> int:
    number = cell_number(cell)
    if number is None or not float(number).is_integer():
        raise ValueError("a step is not a whole number")
    return int(number)
