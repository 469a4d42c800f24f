"""The arguments that every command that reads runs shares, and the account that it gives of them."""

import dataclasses
from functools import wraps
from typing import Any

import click
from msgspec.structs import replace

from rootstep.cli.endings import SOME_UNREADABLE
from rootstep.cli.options import Command, with_options
from rootstep.cli.output import warn
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.settings import Settings, load_settings
from rootstep.workspace.inputs import Inputs

run_option = click.option(
    "--run",
    "names",
    multiple=True,
    metavar="ID",
    help="Only this run: its id, the start of it, '#20' in a session, or FILE#ID. May be repeated.",
)
_OPTIONS = (
    click.option("--store", metavar="FILE", help="The store that holds the runs."),
    click.option(
        "--format", metavar="NAME", help="Read every file as this format, instead of recognising it."
    ),
    click.option(
        "--outcome",
        metavar="failed|succeeded|unknown",
        help="For runs that record none. `unknown` hides all.",
    ),
    click.option("--outcomes", metavar="FILE", help="CSV or JSON Lines: run, outcome or score, message."),
    click.option("--why", metavar="TEXT", help="Why the runs failed, such as a grader's message."),
    click.option(
        "--pass-at", type=float, metavar="SCORE", help="The lowest score that succeeds. [default: 1]"
    ),
)
_SETTINGS_OPTIONS = (
    click.option("--config", metavar="FILE", help="Settings. [default: the nearest rootstep.toml]"),
    click.option("--no-redact", is_flag=True, help="Leave secrets as they are."),
    click.option(
        "--redact-personal", is_flag=True, help="Also replace personal data, such as e-mail addresses."
    ),
    click.option(
        "--redact", multiple=True, metavar="PATTERN", help="Also replace matches of this RE2 pattern."
    ),
)


def account_for(inputs: Inputs) -> None:
    """Account for what was not read, and end with the status that says so."""
    tally = inputs.tally
    if tally.passed_over:
        warn(f"passed over {count(tally.passed_over, 'file')} with no trace, such as notes or labels")
    if not tally.runs:
        places = ", ".join(inputs.paths) or inputs.store
        where = f" in {places}" if places else ""
        raise RootstepError("nothing could be read" if tally.errors else f"found no runs{where}")
    if unmatched := tally.unmatched_rows(inputs.options.outcomes):
        warn(f"warning: {unmatched}")
    if tally.errors:
        warn(f"read {count(tally.runs, 'run')}; {count(len(tally.errors), 'input')} could not be read")
        raise click.exceptions.Exit(SOME_UNREADABLE)


def reads_runs(function: Command) -> Command:
    """Adds PATH... or --store, --run and the reading options, and passes them as one argument."""

    @wraps(function)
    def command(inputs: Inputs, **arguments: Any) -> None:
        if bool(inputs.paths) == (inputs.store is not None):
            raise click.UsageError("Give PATH... or --store FILE" + (", not both." if inputs.paths else "."))
        function(inputs, **arguments)

    return click.argument("paths", metavar="PATH...", nargs=-1)(run_option(reading_options(command)))


def may_read_runs(function: Command) -> Command:
    """Adds what `reads_runs` does, for a command that can find its runs without PATH... or --store."""
    return click.argument("paths", metavar="[PATH]...", nargs=-1)(run_option(reading_options(function)))


def reading_options(function: Command) -> Command:
    """Adds --store and the reading options, for a command that names its runs in a way of its own."""

    @wraps(function)
    def command(settings: Settings, **arguments: Any) -> None:
        given = click.get_current_context().params
        inputs = Inputs.of(
            *arguments.pop("paths", ()),
            settings=settings,
            on_error=lambda error: warn(str(error)),
            nearby=not given["config"] and not given["no_redact"],
            **{name: arguments.pop(name) for name in ("format", "outcome", "outcomes", "pass_at", "why")},
        )
        options = replace(inputs.options, latest=arguments.pop("latest", None))
        inputs = dataclasses.replace(
            inputs, options=options, store=arguments.pop("store"), names=arguments.pop("names", ()), say=warn
        )
        function(inputs, **arguments)
        account_for(inputs)

    return with_options(_OPTIONS, settings_options(command))


def settings_options(function: Command) -> Command:
    """Adds --config and the redaction options, and passes the `Settings` as the first argument."""

    @wraps(function)
    def command(
        config: str | None, no_redact: bool, redact_personal: bool, redact: tuple[str, ...], **arguments: Any
    ) -> None:
        if no_redact and (redact_personal or redact):
            raise click.UsageError("--no-redact cannot be used with --redact or --redact-personal.")
        settings = load_settings(config)
        saved = settings.redaction
        redaction = replace(
            saved,
            enabled=not no_redact and (saved.enabled or redact_personal or bool(redact)),
            personal_data=saved.personal_data or redact_personal,
            patterns=(*saved.patterns, *redact),
        )
        function(replace(settings, redaction=redaction), **arguments)

    return with_options(_SETTINGS_OPTIONS, command)
