"""What `view` and `label` share: a workspace, and a place for labels that outlives the command."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import click

from rootstep.cli.batch_options import Batch
from rootstep.cli.options import with_options
from rootstep.cli.overwriting import spare_runs
from rootstep.cli.progress import BAR
from rootstep.store import Store
from rootstep.workspace.label_file import LabelFile
from rootstep.workspace.review import Review
from rootstep.workspace.workspace import Workspace

_LABELS = "rootstep-labels.jsonl"
_ON_READING = (
    "format",
    "outcome",
    "outcomes",
    "pass_at",
    "why",
    "no_redact",
    "redact_personal",
    "redact",
    "labels",
)
_OPTIONS = (
    click.option("--labels", metavar="FILE", help=f"Where the labels of files go. [default: {_LABELS}]"),
    click.option("--labeller", metavar="NAME", help="Who is labelling. [default: your login]"),
)
review_options = partial(with_options, _OPTIONS)


@contextmanager
def reviewing(batch: Batch, labels: str | None, labeller: str | None) -> Iterator[Review]:
    """Open the runs for labelling. A store keeps its own labels, and those of files go to a file."""
    inputs = batch.inputs
    if path := inputs.lone_store:
        _refuse_reading_options()
        with Store(path, inputs.settings, write=True, create=False) as store:
            inputs.tally.runs += store.summaries.count()
            workspace = Workspace(store, inputs, batch.manner)
            workspace.opinions.adopt_cached()
            yield _ready(workspace, labeller, None)
    else:
        spare_runs(labels or _LABELS)
        file = LabelFile(labels or _LABELS)
        file.read()  # A file that is not ours is refused before any work is done.
        with batch.open() as workspace:
            yield _ready(workspace, labeller, file)


def _ready(workspace: Workspace, labeller: str | None, file: LabelFile | None) -> Review:
    """Save every diagnosis, which lists need, and then put the progress bar away for good."""
    workspace.refresh()
    BAR.close()
    workspace.manner = replace(workspace.manner, on_progress=lambda _: None)
    return Review(workspace, labeller, file)


def _refuse_reading_options() -> None:
    given = click.get_current_context().params
    if name := next((name for name in _ON_READING if given.get(name)), None):
        raise click.UsageError(
            f"--{name.replace('_', '-')} is for files. A store keeps its labels, and its runs as ingested."
        )
