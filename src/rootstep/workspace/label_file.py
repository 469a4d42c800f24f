"""Labels as rows of JSON Lines, and the file that keeps them for runs that no store holds."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from rootstep.diagnosis import task_key
from rootstep.errors import InputError, RootstepError
from rootstep.evaluation.labels import Label, label_of
from rootstep.files import cause_of, write_file
from rootstep.model import Json
from rootstep.store import SavedLabel
from rootstep.store.anchors import run_digest, step_digest
from rootstep.workspace.workspace import Workspace

_SET = "reviewed"
_LOCK_WAIT_S = 30


def label_rows(
    workspace: Workspace, warn: Callable[[str], None] = lambda _: None, key: int | None = None
) -> Iterator[tuple[SavedLabel, dict[str, Json]]]:
    """Each label of one run or of all, with its row. The step has the number that it has now."""
    store = workspace.store
    for label in store.labels(key):
        run, summary = store.run(label.key), store.summaries.get(label.key)
        step = label.step_in(run)
        if summary is None or (step is None and label.step_id is not None):
            warn(f"the run {run.id} no longer has the step that {label.labeller} chose; label it again")
            continue
        row = {
            "file": summary.origin,
            "run": run.id,
            "task": task_key(run) or run.id,
            "set": run.suite or _SET,
            "step": step and step.number,
            "step_id": step and step.id,
            "labeller": label.labeller,
            "why": label.note,
            "step_digest": step and step_digest(run, step),
            "run_digest": run_digest(run),
            "twins": len(workspace.plan(label.key).twins),
        }
        yield label, row


class LabelFile:
    """Any number of processes may change it at once. Lines that a change is not about stay as they are."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()

    def read(self) -> list[tuple[str, Label]]:
        """Each line, with its label."""
        try:
            text = self.path.read_text(encoding="utf-8-sig") if self.path.exists() else ""
        except (OSError, UnicodeError) as error:
            cause = cause_of(error) if isinstance(error, OSError) else "not UTF-8 text"
            raise InputError(str(self.path), cause) from error
        lines = enumerate(text.split("\n"), 1)
        return [(line, self._label(line, number)) for number, line in lines if line.strip()]

    def replace(self, is_replaced: Callable[[Label], bool], rows: list[dict[str, Json]]) -> None:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_WAIT_S):
                kept = (f"{line}\n".encode() for line, label in self.read() if not is_replaced(label))
                added = msgspec.json.Encoder().encode_lines(map(self._relative, rows))
                write_file(self.path, b"".join([*kept, added]))
        except OSError as error:
            raise RootstepError(f"cannot write {self.path}: {cause_of(error)}") from error

    def _relative(self, row: dict[str, Json]) -> dict[str, Json]:
        """A run in the same project is named from here, so that the project can move."""
        file, folder = Path(row["file"]), self.path.parent.resolve()
        with suppress(ValueError):
            if file.is_absolute() and len(Path(os.path.commonpath([file, folder])).parts) > 1:
                return row | {"file": Path(os.path.relpath(file, folder)).as_posix()}
        return row

    def _label(self, line: str, number: int) -> Label:
        with suppress(ValueError, RecursionError):
            if isinstance(row := json.loads(line), dict) and "step" in row:
                return label_of(row, number, self.path.parent.resolve())
        cause = "not a label in JSON Lines. Mend the line, or name another file with --labels"
        raise InputError(str(self.path), cause, number)
