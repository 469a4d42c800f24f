"""`rootstep explain`: the detectors' manual pages, and how each kind measures up."""

import os
from dataclasses import replace
from difflib import get_close_matches

import click

from rootstep.cli.inputs import reading_options
from rootstep.diagnosis import kinds_under
from rootstep.errors import RootstepError
from rootstep.evaluation.standing import standings
from rootstep.model.opinion import KINDS
from rootstep.reports.blocks import Table, as_terminal
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.labelled import labelled_runs
from rootstep.workspace.workspace import Workspace


@click.command("explain")
@click.argument("name", required=False)
@click.option(
    "--measure", multiple=True, metavar="PATH", help="Count each kind in the failed and successful runs here."
)
@click.option(
    "--labels", multiple=True, metavar="FILE", help="With --measure, also count how often each is right."
)
@reading_options
def command(inputs: Inputs, name: str | None, measure: tuple[str, ...], labels: tuple[str, ...]) -> None:
    """Describe the detector NAME: what it finds, why that matters, and when it is wrong.

    Without a name, list them all.
    """
    if labels and not measure:
        raise click.UsageError("--labels needs --measure.")
    if measure:
        click.echo(_standing_table(replace(inputs, paths=measure), labels, name))
        return
    click.echo(_manual_page(inputs, name))
    raise click.exceptions.Exit  # No run was to be read, so none is missed.


def _manual_page(inputs: Inputs, name: str | None) -> str:
    manual = {
        k.name: k.page + (k.hint and f"\n\nWhat to try: {k.hint}.")
        for k in kinds_under(inputs.settings).values()
    }
    for kind, meaning in KINDS.items():  # A detector may have the same name.
        manual[kind] = f"{manual.get(kind, '')}\n\nFound by a language model (--model): {meaning}".lstrip()
    if name is None:
        formatter = click.HelpFormatter()
        formatter.write_dl([(kind, page.partition("\n")[0]) for kind, page in sorted(manual.items())])
        return formatter.getvalue().rstrip("\n")
    kind = name.lower().replace("_", "-")
    if kind not in manual:
        guess = "".join(f" Did you mean {match}?" for match in get_close_matches(kind, manual, 1))
        raise RootstepError(f"no detector is named {name!r}.{guess} `rootstep explain` lists them.")
    return f"{click.style(kind, bold=True)}: {manual[kind]}"


def _standing_table(inputs: Inputs, label_files: tuple[str, ...], name: str | None) -> str:
    right = {}
    for path in label_files:
        with Workspace.open(replace(inputs, paths=(), store=None), read=False) as workspace:
            for id, source, _, label, _ in labelled_runs(workspace, path):
                if label.step is not None:
                    right[os.path.realpath(source), id] = (label.step, *label.also)
    with Workspace.open(inputs) as workspace:
        runs = [workspace.store.run(key) for key in workspace.chosen()]
    measured = standings(
        [(run, right.get((os.path.realpath(run.source), run.id), ())) for run in runs], inputs.settings
    )
    titles = (
        "kind",
        "counts as",
        f">of {measured.failed:,} failed",
        f">of {measured.succeeded:,} succeeded",
        ">right",
        "measured",
    )
    rows = [
        (
            row.kind,
            {True: "proof", False: "lead", None: "-"}[row.locates],
            str(row.failed),
            str(row.succeeded),
            f"{row.right}/{row.labelled}",
            row.measured,
        )
        for row in measured.rows
        if name in (None, row.kind)
    ]
    return as_terminal([Table(titles, rows)])
