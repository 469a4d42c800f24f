"""`rootstep show`: runs as they were read."""

from collections.abc import Iterable, Iterator

import click

from rootstep.cli.inputs import reads_runs
from rootstep.cli.options import json_lines_option
from rootstep.cli.output import print_json
from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.reports.transcript import excerpt, only_steps, run_json, step_numbers, step_ranges, transcript
from rootstep.workspace.inputs import Inputs


def _ranges(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[range]:
    try:
        return [numbers for text in given for numbers in step_ranges(text)]
    except RootstepError as error:
        raise click.BadParameter(str(error)) from None


@click.command("show")
@json_lines_option
@click.option("--full", is_flag=True, help="Print long steps whole.")
@click.option(
    "--step", "steps", multiple=True, metavar="N|A-B", callback=_ranges, help="Print only these steps, whole."
)
@reads_runs
def command(inputs: Inputs, as_json: bool, full: bool, steps: list[range]) -> None:
    """Print runs as Rootstep read them.

    A PATH is a file, a folder, or - for standard input.
    """
    for position, run in enumerate(_having(steps, inputs.runs()) if steps else inputs.runs()):
        if as_json:
            print_json(run_json(only_steps(run, steps) if steps else run))
        else:
            text = excerpt(run, steps) if steps else transcript(run, full=full)
            click.echo(("\n" if position else "") + text)


def _having(steps: list[range], runs: Iterable[Run]) -> Iterator[Run]:
    """The runs that have any of the steps. It is an error if none has."""
    run, count, found = None, 0, False
    for run in runs:
        count += 1
        if only_steps(run, steps).steps:
            found = True
            yield run
    if run and not found:
        raise RootstepError(
            "no run has such a step" if count > 1 else f"{run.id} has no such step. {step_numbers(run)}"
        )
