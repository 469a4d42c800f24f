"""`rootstep guard`: what the live guard would have done on recorded runs."""

from collections import Counter

import click

from rootstep.cli.inputs import reads_runs
from rootstep.cli.options import json_lines_option
from rootstep.cli.output import print_json
from rootstep.counts import count
from rootstep.guard import rehearse
from rootstep.reports import guard as report
from rootstep.workspace.inputs import Inputs


@click.command("guard")
@json_lines_option
@reads_runs
def command(inputs: Inputs, as_json: bool) -> None:
    """Show which calls the live guard would have held up, seeing only each step's past.

    A PATH is a file, a folder, or - for standard input.
    """
    runs: Counter[str] = Counter()
    held: Counter[str] = Counter()
    replays = 0
    for run in inputs.runs():
        decisions = list(rehearse(run, inputs.settings))
        # A replay is an experiment on the agent, and would count its original's calls again.
        left_out = run.replay_of is not None and not inputs.names
        replays += left_out
        if not left_out:
            runs[run.outcome] += 1
            held[run.outcome] += bool(decisions)
        if as_json:
            print_json({"schema": 1, "run": run.id, "source": run.source, "decisions": decisions})
        elif decisions and not left_out:
            click.echo(report.screen(run, decisions) + "\n")
    if runs and not as_json:
        click.echo(report.totals(runs, held))
    if replays and not as_json:
        click.echo(f"Left out {count(replays, 'replay')}. Name one with --run to see it.")
