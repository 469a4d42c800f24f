"""`rootstep demo`: diagnoses the example runs that come with the package."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from rootstep.api import diagnose_all
from rootstep.reports.terminal import screen, screen_width
from rootstep.settings import Settings

EXAMPLES = Path(__file__).parents[1] / "examples"
_TOUR = {
    "payout.json": "A failed run whose cause is far from its symptom",
    "exchange-trial-1.json": "A failed run with no error in it, contrasted with a successful run of its task",
    "rescued-fix.json": "A run that was rescued by a later step",
    "restock.json": "A successful run with a latent risk",
}


@click.command("demo")
def command() -> None:
    """Diagnose the example runs that come with Rootstep. They are written for it, not captured."""
    diagnosed = {
        Path(run.source).name: (run, found) for run, found in diagnose_all(EXAMPLES, settings=Settings())
    }
    for name, title in _TOUR.items():
        run, found = diagnosed[name]
        click.secho(f"# {title}\n", dim=True)
        click.echo(screen(replace(run, source=name), replace(found, source=name), screen_width()) + "\n")
    examples = EXAMPLES.relative_to(Path.cwd()) if EXAMPLES.is_relative_to(Path.cwd()) else EXAMPLES
    click.echo(f"See them in a browser:  {_command_line('view', str(examples))}")
    click.echo(f"Try your own runs:      {_command_line('diagnose', 'PATH')}")


def _command_line(*arguments: str) -> str:
    """A command that starts Rootstep as this process was started: it may not be on the user's PATH."""
    is_script = Path(sys.argv[0]).stem == "rootstep"
    program, *rest = [sys.argv[0]] if is_script else [sys.orig_argv[0], "-m", "rootstep"]
    if shutil.which(name := Path(program).name) == program:
        program = name
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([program, *rest, *arguments])
