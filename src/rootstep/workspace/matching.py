"""Pairs each label with the run, and the step, that it means."""

import os
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import PurePath

from rootstep.evaluation.labels import Label
from rootstep.model import Run, Step
from rootstep.readers.rows import cell_name
from rootstep.store import Summary
from rootstep.store.anchors import find_step, is_marked_run
from rootstep.workspace.workspace import Workspace


class Unmatched(LookupError):
    """A label fits no run, or no step. The message says why."""


class Matcher:
    """Finds the runs of one file's labels among a workspace's runs, or those of them with some keys."""

    def __init__(
        self, workspace: Workspace, labels: Sequence[Label], keys: Collection[int] | None = None
    ) -> None:
        self._workspace, summaries = workspace, workspace.store.summaries
        rows = summaries.page() if keys is None else list(filter(None, map(summaries.get, keys)))
        self._by_id: dict[str | None, list[Summary]] = {None: rows}
        for row in rows:
            self._by_id.setdefault(cell_name(row.id), []).append(row)
        self._files: dict[str | None, set[str]] = {}
        for label in labels:
            if label.file:
                self._files.setdefault(cell_name(label.run), set()).add(_real(label.file))

    def key(self, label: Label) -> int:
        """The run that goes by the label's names. It may be a stranger that has taken them over."""
        name = cell_name(label.run)
        namesakes = self._by_id.get(name, [])
        matches = [row for row in namesakes if label.file is None or self._is_in(row, _real(label.file))]
        if label.file and namesakes and not matches:
            if os.path.exists(label.file):  # noqa: PTH110 (it takes any string)
                raise Unmatched(f"it labels a run of {label.file}, not the one in {namesakes[0].source}")
            matches = _moved(_real(label.file), namesakes, self._files.get(name, ()))
        if len(matches) != 1:
            raise Unmatched(
                "several runs match it; give `file` and `run`" if matches else "no run matches it"
            )
        return matches[0].key

    def _is_in(self, row: Summary, path: str) -> bool:
        """Its own file counts, and so does the export or store that it was read from."""
        files = (row.origin, self._workspace.files.get(row.key, row.origin))
        return any(PurePath(_real(file)).is_relative_to(path) for file in files)


def step_of(label: Label, run: Run) -> Step | None:
    """The labelled step as it is now, or None for "no fault"."""
    if not is_labelled_run(label, run):
        raise Unmatched(f"{run.id} is now another run than the one that was labelled")
    if step := find_step(run, label.step_id, label.step_digest):
        return step
    if label.step_digest is not None:
        raise Unmatched(f"the run {run.id} no longer has the step that was chosen; label it again")
    if label.step is not None and label.step not in run.by_number:
        raise Unmatched(f"the run has no step {label.step}")
    return None if label.step is None else run.by_number[label.step]


def is_labelled_run(label: Label, run: Run) -> bool:
    return is_marked_run(run, label.run_digest, same_task_is_enough=label.step is not None)


def _moved(file: str, namesakes: list[Summary], labelled: Collection[str]) -> list[Summary]:
    """The runs whose paths end most like that of a file that is gone, unless another labelled file's does."""
    most = max(_shared_end(file, row.origin) for row in namesakes)
    nearest = (row for row in namesakes if _shared_end(file, row.origin) == most)
    return [row for row in nearest if all(_shared_end(o, row.origin) < most for o in labelled if o != file)]


def _shared_end(one: str, other: str) -> int:
    pairs = zip(reversed(PurePath(one).parts), reversed(PurePath(other).parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _real(path: str) -> str:
    return os.path.realpath(path.replace("\0", ""))
