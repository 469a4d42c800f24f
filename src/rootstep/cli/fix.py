"""`rootstep fix`: a brief on one cause, to act on."""

from collections.abc import Iterator

import click
from msgspec.structs import replace

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.output import Form, warn
from rootstep.cli.summary_options import print_report, report_options
from rootstep.conditions import condition_of
from rootstep.fixes.brief import FixBrief, brief_on, brief_on_run, patterns_named
from rootstep.fixes.drafting import draft
from rootstep.insights.patterns import find_patterns
from rootstep.judge.endpoint import Unanswered
from rootstep.reports.fix import brief_report
from rootstep.workspace.workspace import Workspace


@click.command("fix")
@click.option(
    "--pattern", "patterns", multiple=True, metavar="RANK|KEY", help="As `rootstep patterns` lists it."
)
@click.option(
    "--top", type=click.IntRange(min=1), default=1, metavar="N", help="The N commonest patterns. [default: 1]"
)
@report_options
@reads_runs
@judging_options
@diagnoses_runs
def command(batch: Batch, patterns: tuple[str, ...], top: int, form: Form) -> None:
    """Write a brief for mending the cause of a run (--run) or of a pattern, by default the commonest.

    With --model it also drafts a change to the prompt, and checks that it has back-tested on these runs. It
    prints, and edits no file.
    """
    inputs, judging = batch.inputs, batch.judging
    if patterns and inputs.names:
        raise click.UsageError("--pattern cannot be used with --run.")
    if judging and judging.dry_run:
        raise click.UsageError("--dry-run cannot count drafts: each takes one to three calls.")
    if judging:
        condition_of("true")  # Without its extra no draft can be tried, so stop before one is paid for.
    with batch.open() as workspace:
        if not inputs.tally.runs:
            return
        for number, brief in enumerate(_briefs(batch, workspace, patterns, top)):
            if judging:
                try:
                    brief = replace(brief, draft=draft(workspace, judging.judge, brief))
                except Unanswered as error:
                    warn(f"warning: nothing is drafted: {error}")
            if number and form != "json":
                click.echo()
            print_report(brief, brief_report(brief, inputs.paths or ("--store", inputs.store or "")), form)


def _briefs(batch: Batch, workspace: Workspace, names: tuple[str, ...], top: int) -> Iterator[FixBrief]:
    """The briefs on the named runs, or on patterns. The model reads all runs only if none is explained."""
    everyone = workspace.store.summaries.keys()
    named = workspace.chosen() if batch.inputs.names or len(everyone) == 1 else []
    batch.consult(workspace, named)
    facts = dict(workspace.facts(keys=everyone))
    found = find_patterns(facts.values())
    if batch.judging and found.unexplained and not (named or names or found.patterns):
        batch.consult(workspace, everyone)
        found = find_patterns(facts for _, facts in workspace.facts(keys=everyone))
    if named:
        return (brief_on_run(found, facts[key]) for key in named if key in facts)
    return (brief_on(pattern, found.totals.failures) for pattern in patterns_named(found, names, top))
