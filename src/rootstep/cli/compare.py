"""`rootstep compare`: what changed between two versions of an agent."""

from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath

import click
from msgspec.structs import replace

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.gate import Gate, gate_option
from rootstep.cli.inputs import Inputs, reading_options, run_option
from rootstep.cli.summary_options import Summarising, summary_options
from rootstep.errors import RootstepError
from rootstep.insights.causes import UNEXPLAINED
from rootstep.insights.comparison import LEVEL, Comparison, compare
from rootstep.insights.facts import facts_of
from rootstep.insights.versions import VersionFilter, sides
from rootstep.readers.discovery import Input
from rootstep.reports.compare import report
from rootstep.store import Store, Summary
from rootstep.store.slices import Slice

_CONDITIONS = ("worse", "worse-pattern", "worse-task", "new-pattern", "new-failure")
_LISTED = 5


@click.command("compare")
@click.argument("before")
@click.argument("after")
@gate_option(lambda: _CONDITIONS, f"Exit with 1 on any of: {', '.join(_CONDITIONS)}.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=LEVEL,
    metavar="P",
    help=f"How often noise may pass for a change. [default: {LEVEL}]",
)
@run_option
@reading_options
@diagnoses_runs
@summary_options
def command(
    batch: Batch, summarising: Summarising, before: str, after: str, gate: Gate, level: float
) -> None:
    """Show which tasks and patterns are new, gone or worse, and whether that is more than noise.

    BEFORE and AFTER are each a file, a folder or a store of one version's runs. With --store, each is
    an agent's name, or a file or folder that the store's runs came from.

    For --fail-on, `worse`, `worse-pattern` and `worse-task` need a change beyond noise. `new-pattern` is
    any root cause that BEFORE did not have, and `new-failure` any task that always succeeded and now
    always fails.
    """
    inputs = batch.inputs
    earlier, later = (
        (inputs.files(before), inputs.files(after))
        if inputs.store is None
        else _stored_versions(inputs, inputs.store, before, after)
    )
    results = batch.results(batch.job(facts_of), earlier, later)
    comparison = compare(((done.later, done.value) for done in results), summarising.alike, level)
    summarising.print(comparison, report(comparison, summarising.top))
    gate.note(_conditions_met(comparison))
    gate.finish()


def _stored_versions(inputs: Inputs, path: str, before: str, after: str) -> list[list[Input]]:
    """The store, as one input for each version."""
    with Store(path, inputs.settings) as store:
        rows = store.summaries.page()
    compared = sides(_version(before, rows, path), _version(after, rows, path), rows)
    slices = [part for part in inputs.files() if isinstance(part, Slice)]
    keys = [{row.key for later, row in compared if later == side} for side in (False, True)]
    return [
        [replace(part, keys=kept) for part in slices if (kept := tuple(k for k in part.keys if k in own))]
        for own in keys
    ]


def _version(name: str, rows: list[Summary], store: str) -> VersionFilter:
    for version in (VersionFilter("agent", name), VersionFilter("path", name)):
        if any(map(version.holds, rows)):
            return version
    agents = dict.fromkeys(row.agent for row in rows if row.agent)
    folders = dict.fromkeys(str(PurePath(row.source).parent) for row in rows)
    known = ", ".join([*islice(agents, _LISTED), *islice(folders, _LISTED)]) or "no runs"
    raise RootstepError(f"{store} has no runs of an agent, a file or a folder `{name}`. It has {known}")


def _conditions_met(comparison: Comparison) -> Iterator[str]:
    if comparison.failures.is_worse and comparison.failures.beyond_noise:
        yield "worse"
    for pattern in comparison.patterns:
        if pattern.change.is_worse and pattern.change.beyond_noise:
            yield "worse-pattern"
        if pattern.change.direction == "new" and pattern.kind != UNEXPLAINED:
            yield "new-pattern"
    for change in (task.change for task in comparison.tasks):
        if change.is_worse and change.beyond_noise:
            yield "worse-task"
        if change.direction == "new" and change.after.runs == change.after.of:
            yield "new-failure"
