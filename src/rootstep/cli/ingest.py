"""`rootstep ingest`: runs and their diagnoses into a store."""

from collections import Counter
from typing import get_args

import click

from rootstep.cli.batch_options import Batch, batch_of
from rootstep.cli.inputs import reading_options
from rootstep.cli.judging import judging_options
from rootstep.cli.options import jobs_option
from rootstep.cli.output import print_json
from rootstep.cli.progress import BAR
from rootstep.counts import count
from rootstep.reports.text import plain
from rootstep.store import Store
from rootstep.store.store import Arrival
from rootstep.workspace.workspace import Workspace


@click.command("ingest")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON object.")
@jobs_option
@reading_options
@judging_options
@batch_of
def command(batch: Batch, as_json: bool) -> None:
    """Put runs and their diagnoses into the store that --store names, which is made if need be.

    Only new and changed files are read, so it is safe and quick to run again, also after it was stopped.
    """
    inputs = batch.inputs
    if inputs.store is None:
        raise click.UsageError("Missing option '--store'.")
    with Store(inputs.store, inputs.settings, write=True) as store:
        workspace = Workspace(store, inputs, batch.manner)
        filled = workspace.add(inputs)
        changes = filled.arrivals
        batch.consult(workspace, filled.keys(store) if batch.judging else ())
        workspace.refresh()
        BAR.close()
        stored = store.summaries.count()
    if not inputs.tally.runs:
        return
    if as_json:
        print_json({"schema": 1, **change_counts(changes), "stored": stored})
    else:
        runs = count(inputs.tally.runs, "run")
        click.echo(f"{runs}: {change_words(changes)}. {plain(inputs.store)} holds {stored:,}.")


def change_counts(changes: Counter[Arrival]) -> dict[str, int]:
    return {change: changes[change] for change in get_args(Arrival)}


def change_words(changes: Counter[Arrival]) -> str:
    return ", ".join(f"{number:,} {change}" for change, number in change_counts(changes).items())
