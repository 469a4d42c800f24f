"""`rootstep diff`: two runs side by side."""

import os
from dataclasses import replace

import click

from rootstep.cli.inputs import reading_options
from rootstep.cli.output import print_json
from rootstep.diagnosis import as_twin
from rootstep.diagnosis.alignment import align
from rootstep.diagnosis.contrast import contrast
from rootstep.errors import RootstepError
from rootstep.links import link
from rootstep.model import Run
from rootstep.reports.diff import side_by_side
from rootstep.reports.terminal import screen_width
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.naming import choices


@click.command("diff")
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--full", is_flag=True, help="Do not fold the stretches that are alike.")
@reading_options
def command(inputs: Inputs, first: str, second: str, as_json: bool, full: bool) -> None:
    """Show two runs side by side, and where a failed one differs from a successful one.

    A and B are each a file with one run, or PATH#RUN with a run's id or the start of it. With --store,
    they are the ids of two of its runs.
    """
    left, right = (_one_run(inputs, reference) for reference in (first, second))
    if left.outcome == "succeeded" and right.outcome != "succeeded":
        left, right = right, left
    settings = inputs.settings
    pairs = align(left, right, settings)
    has_twin = left.outcome != "succeeded" and right.outcome == "succeeded"
    divergences = contrast(link(left, settings), [as_twin(right, settings)])[0] if has_twin else []
    if as_json:
        rows = [
            pair._asdict()
            | {"left": pair.left and pair.left.number, "right": pair.right and pair.right.number}
            for pair in pairs
        ]
        print_json(
            {"schema": 1, "left": left.id, "right": right.id, "pairs": rows, "divergences": divergences}
        )
    else:
        click.echo(side_by_side(left, right, pairs, divergences, screen_width(), full=full))


def _one_run(inputs: Inputs, reference: str) -> Run:
    if inputs.store is not None:
        chosen = replace(inputs, names=(reference,))
    else:
        path, name = _split(reference)
        chosen = replace(inputs, paths=(path,), names=(name,) if name else ())
    runs = list(chosen.runs())
    if not runs:
        raise RootstepError(f"found no run for {reference}")
    if len(runs) > 1 and not chosen.names:
        raise RootstepError(
            f"{reference} holds several runs. Name one as {reference}#RUN, where RUN is:{choices(runs)}"
        )
    return runs[0]


def _split(reference: str) -> tuple[str, str]:
    """A path and a run's name. The longest path that exists wins, as either may hold a `#`."""
    ends = [len(reference), *(place for place in reversed(range(len(reference))) if reference[place] == "#")]
    end = next((end for end in ends if os.path.exists(reference[:end])), ends[-1])  # noqa: PTH110
    return reference[:end], reference[end + 1 :]
