"""`rootstep slice`: the smallest run that reproduces a diagnosis."""

import click
import msgspec

from rootstep.cli.inputs import reads_runs
from rootstep.cli.options import weights_option
from rootstep.cli.output import json_line, say_wrote, warn
from rootstep.cli.overwriting import check_output, losing_nothing
from rootstep.counts import count
from rootstep.diagnosis import Weights
from rootstep.errors import RootstepError
from rootstep.files import write_file
from rootstep.readers.formats.slice import NAME, write
from rootstep.replay.slicing import slice_run
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.naming import choices
from rootstep.workspace.workspace import Workspace


@click.command("slice")
@click.option("--out", "-o", metavar="FILE", default="-", help="[default: standard output]")
@weights_option
@reads_runs
def command(inputs: Inputs, out: str, weights: Weights | None) -> None:
    """Write the smallest run that reproduces a diagnosis, for a bug report or a regression test.

    Successful runs in the input serve as twins. Every command reads the slice back.
    """
    check_output(out, NAME)
    with Workspace.open(inputs) as workspace:
        cases = workspace.failures()
    if len(cases) > 1:
        names = choices([run for run, _ in cases])
        raise RootstepError(
            f"a slice is of one run, and {len(cases):,} could be meant. Give --run one of:{names}"
        )
    for run, twins in cases:
        cut = slice_run(run, twins=twins, settings=inputs.settings, weights=weights)
        found = cut.diagnosis
        expected = {"verdict": found.verdict, "critical_step": found.critical_step, "summary": found.summary}
        write_file(
            out,
            msgspec.json.format(json_line(write(cut.run, cut.twins, expected))) + b"\n",
            losing_nothing(out),
        )
        beside = f", and the writes of {count(len(cut.twins), 'twin')}" if cut.twins else ""
        warn(f"kept {len(cut.run.steps):,} of {count(len(run.steps), 'step')}{beside}")
        say_wrote(out)
