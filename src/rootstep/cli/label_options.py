"""The arguments that `eval` and `train` share."""

import click

extra_option = click.option(
    "--extra",
    multiple=True,
    metavar="LABELS",
    help="Weak labels, from a rule or a model: fitted on, never scored.",
)
labels_argument = click.argument("labels", required=False)
