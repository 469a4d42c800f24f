"""`rootstep compare`: what changed between two versions of an agent."""

from itertools import islice
from pathlib import PurePath

import click
from msgspec.structs import replace

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.gate import finish, gate_of, gate_option
from rootstep.cli.inputs import Inputs, reading_options, run_option
from rootstep.cli.summary_options import Summarising, summary_options
from rootstep.errors import RootstepError
from rootstep.insights.comparison import LEVEL, compare
from rootstep.insights.facts import facts_of
from rootstep.insights.gates import OF_A_COMPARISON, read_comparison
from rootstep.insights.versions import VersionFilter, sides
from rootstep.readers.discovery import Input
from rootstep.reports.compare import report
from rootstep.store import Store, Summary
from rootstep.store.slices import Slice

_LISTED = 5


@click.command("compare")
@click.argument("before")
@click.argument("after")
@gate_option(f"Exit with 1 on any of: {', '.join(OF_A_COMPARISON)}.")
@click.option(
    "--margin",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    metavar="SHARE",
    help="What --fail-on tolerates: 0.05 is five more failures in a hundred runs. [default: 0]",
)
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
    batch: Batch,
    summarising: Summarising,
    before: str,
    after: str,
    fail_on: tuple[str, ...],
    margin: float,
    level: float,
) -> None:
    """Show which tasks and patterns are new, gone or worse, and whether that is more than noise.

    BEFORE and AFTER are each a file, a folder or a store of one version's runs. With --store, each is
    an agent's name, or a file or folder that the store's runs came from.

    `--fail-on worse` is the gate for a build. One that cannot tell exits with 2.
    """
    inputs, gate = batch.inputs, gate_of(fail_on, OF_A_COMPARISON)
    earlier, later = (
        (inputs.files(before), inputs.files(after))
        if inputs.store is None
        else _stored_versions(inputs, inputs.store, before, after)
    )
    results = batch.results(batch.job(facts_of), earlier, later)
    comparison = compare(((done.later, done.value) for done in results), summarising.alike, level)
    summarising.print(comparison, report(comparison, summarising.top))
    gate.note(read_comparison(gate.conditions, comparison, margin))
    finish(gate)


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
