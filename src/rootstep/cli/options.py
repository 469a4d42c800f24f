"""Options that several commands share, and the means to stack them."""

import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click

Command = Callable[..., None]

jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Processes to use. [default: all cores]"
)
json_lines_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object a line for each run."
)
labels_argument = click.argument("labels", required=False)
extra_option = click.option(
    "--extra",
    multiple=True,
    metavar="LABELS",
    help="Weak labels, from a rule or a model: fitted on, never scored.",
)
_AGE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_RECORDS_OPTIONS = (
    click.option(
        "--records", metavar="FILE", help="What the owning systems stored: JSON Lines, CSV or SQLite."
    ),
    click.option(
        "--query", metavar="SQL", help="The SELECT that reads an SQLite --records. It may use :run."
    ),
    click.option(
        "--scope", metavar="NAME", help="The tenant, user or project of runs whose trace names none."
    ),
)


def age_s(text: str) -> float | None:
    """The seconds in an age as people type it, such as `12h`."""
    match = _AGE.fullmatch(text.strip())
    return float(match[1]) * _SECONDS[match[2]] if match else None


def with_options(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


def weights_option(function: Command) -> Command:
    """Adds --weights, and passes what its file holds, or None."""

    @click.option("--weights", metavar="FILE", help="Rank with weights that `rootstep train` wrote.")
    @wraps(function)
    def command(*first: Any, weights: str | None, **arguments: Any) -> None:
        from rootstep.diagnosis import load_weights

        function(*first, weights=None if weights is None else load_weights(weights), **arguments)

    return command


def records_options(function: Command) -> Command:
    """Adds --records, and the two options that need it."""

    @wraps(function)
    def command(*first: Any, **arguments: Any) -> None:
        if arguments["records"] is None and (arguments["query"], arguments["scope"]) != (None, None):
            raise click.UsageError("--query and --scope need --records.")
        function(*first, **arguments)

    return with_options(_RECORDS_OPTIONS, command)
