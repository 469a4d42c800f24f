"""A store's labels as the rows that `eval` and `train` read."""

from collections.abc import Callable

from rootstep.diagnosis import task_key
from rootstep.model import Json
from rootstep.store.anchors import step_digest
from rootstep.store.store import Store

_SET = "reviewed"


def label_rows(
    store: Store, warn: Callable[[str], None] = lambda _: None, key: int | None = None
) -> list[dict[str, Json]]:
    """A row for each labeller of one run or of each, with the step's number as it is now."""
    rows = []
    with store.database.reading():
        for label in store.labels(key):
            run, summary = store.run(label.key), store.summaries.get(label.key)
            step = label.step_in(run)
            if summary is None or (step is None and label.step_id is not None):
                warn(f"the run {run.id} no longer has the step that {label.labeller} chose; label it again")
                continue
            rows.append(
                {
                    "file": summary.origin,
                    "run": run.id,
                    "task": task_key(run) or run.id,
                    "set": run.suite or _SET,
                    "step": step and step.number,
                    "step_id": step and step.id,
                    "labeller": label.labeller,
                    "why": label.note,
                    "step_digest": step and step_digest(run, step),
                    "twins": store.count_twins(run),
                }
            )
    return rows
