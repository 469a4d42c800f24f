"""`rootstep last`: diagnoses the newest coding session of the current project."""

from pathlib import Path
from typing import Any

import click

from rootstep.cli import diagnose
from rootstep.errors import RootstepError
from rootstep.readers.locations import log_folders, project_sessions
from rootstep.workspace.inputs import Inputs

_SURE_TO_HOLD_WORK_BYTES = 1_000_000
_LONG_SESSION_BYTES = 5_000_000
_LATEST_REQUESTS = 20
_NEED_EVERY_RUN = ("everything", "names", "as_json", "html", "fail_on")
_GIVEN = ("paths", "store", "format")


@click.command("last", params=[option for option in diagnose.command.params if option.name not in _GIVEN])
@click.option("--all", "everything", is_flag=True, help="Diagnose every request of a long session too.")
@click.pass_context
def command(context: click.Context, /, **options: Any) -> None:
    """Diagnose the newest Claude Code, Codex or Gemini CLI session of the current project.

    The project is the repository that you are in, or else the folder. --run '#20' shows one request in full.
    """
    session = next(filter(_holds_a_run, project_sessions(Path.cwd())), None)
    if session is None:
        folders = ", ".join(map(str, log_folders()))
        raise RootstepError(
            f"found no session of {Path.cwd()} in {folders}. Give a log to `rootstep diagnose`"
        )
    is_long = session.stat().st_size > _LONG_SESSION_BYTES
    latest = _LATEST_REQUESTS if is_long and not any(options[name] for name in _NEED_EVERY_RUN) else None
    del options["everything"]
    context.invoke(diagnose.command, paths=(str(session),), latest=latest, **options)
    if latest:
        click.echo(
            f"The session is long, so this is its last {latest} requests, and any that were corrected, "
            "interrupted or failed. Add --all for the rest."
        )


def _holds_a_run(session: Path) -> bool:
    """Whether anything was asked: a CLI that is opened and closed again leaves a log too."""
    return session.stat().st_size > _SURE_TO_HOLD_WORK_BYTES or any(Inputs.of(session).runs())
