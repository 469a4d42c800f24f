"""`rootstep compare`: what changed between two versions of an agent."""

from dataclasses import replace

import click

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.gate import enforce, gate_of, gate_option
from rootstep.cli.inputs import reading_options, run_option
from rootstep.cli.judging import judging_options
from rootstep.cli.output import Form
from rootstep.cli.summary_options import print_report, summary_options
from rootstep.insights.comparison import LEVEL, compare
from rootstep.insights.gates import OF_A_COMPARISON, read_comparison
from rootstep.insights.grouping import Alike
from rootstep.insights.versions import sides, version_named
from rootstep.reports.compare import report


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
@judging_options
@diagnoses_runs
@summary_options
def command(
    batch: Batch,
    form: Form,
    top: int,
    alike: Alike,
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
    with batch.open(read=inputs.store is not None) as workspace:
        if inputs.store is None:
            versions = [list(workspace.add(replace(inputs, paths=(path,))).files) for path in (before, after)]
        else:
            rows = workspace.store.summaries.page()
            earlier, later = (version_named(name, rows, inputs.store) for name in (before, after))
            versions = [[row.key for row in version] for version in sides(earlier, later, rows)]
        wanted = {*versions[0], *versions[1]}
        batch.consult(workspace, [key for key in workspace.chosen() if key in wanted])
        comparison = compare(workspace.sides(versions[0], versions[1]), alike, level)
    print_report(comparison, report(comparison, top), form)
    gate.note(read_comparison(gate.conditions, comparison, margin))
    enforce(gate)
