"""`--fail-on`: the option, and the ending of a command that has it."""

from collections import Counter
from collections.abc import Callable, Collection

import click

from rootstep.cli.endings import GATE_TRIPPED
from rootstep.cli.options import Command
from rootstep.cli.output import warn
from rootstep.errors import RootstepError
from rootstep.insights.gates import BuildGate


def gate_option(help: str) -> Callable[[Command], Command]:
    """Adds `--fail-on`, which may be repeated or hold a list."""
    return click.option("--fail-on", multiple=True, metavar="WHAT", help=help)


def gate_of(given: tuple[str, ...], known: Collection[str], checks: Collection[str] = ()) -> BuildGate:
    """The gate that --fail-on asks for. The word `checks` stands for each of the user's."""
    words = (name.strip().lower() for names in given for name in names.split(","))
    names = dict.fromkeys(name for word in words for name in (word == "checks" and checks) or [word])
    if unknown := [name for name in names if name not in known]:
        raise click.BadParameter(f"`{unknown[0]}` is none of {', '.join(known)}", param_hint="'--fail-on'")
    return BuildGate(names)


def enforce(gate: BuildGate, *, of_runs: bool = False) -> None:
    """End the command unless the gate passes."""
    if gate.met:
        warn(f"--fail-on tripped: {_counted(gate.met)}")
        raise click.exceptions.Exit(GATE_TRIPPED)
    if gate.unknown:
        causes = _counted(gate.unknown) if of_runs else "; ".join(gate.unknown)
        raise RootstepError(f"--fail-on cannot tell: {causes}")


def _counted(names: Counter[str]) -> str:
    return ", ".join(f"{name} ({times:,})" for name, times in names.items())
