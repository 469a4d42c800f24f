"""The arguments that every command that reads runs shares, and the account that it gives of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from rootstep.cli.endings import SOME_UNREADABLE
from rootstep.cli.naming import N, may_name, named
from rootstep.cli.options import Command, with_options
from rootstep.cli.output import warn
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.readers.discovery import Input, discover
from rootstep.readers.reading import ReadOptions, read_input, read_options
from rootstep.readers.tally import Tally
from rootstep.settings import Settings, load_settings

_STORE_ENDINGS = (".db", ".sqlite", ".sqlite3")
run_option = click.option(
    "--run",
    "names",
    multiple=True,
    metavar="ID",
    help="Only this run: its id, the start of it, or FILE#ID. May be repeated.",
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


@dataclass(frozen=True)
class Inputs:
    """What a command was asked to read, and how."""

    paths: tuple[str, ...]
    options: ReadOptions
    settings: Settings
    tally: Tally
    store: str | None
    names: tuple[str, ...]
    """What --run gave."""

    @property
    def lone_store(self) -> str | None:
        """The store, if it is all that the command reads."""
        if not self.paths:
            return self.store
        return self.paths[0] if len(self.paths) == 1 and is_store(self.paths[0]) else None

    def files(self, *paths: str) -> Iterator[Input]:
        """The files under the given paths, or else under all of the command's, or else its store.

        A path that is named like an SQLite file is a store too.
        """
        paths = paths or self.paths
        stores = [path for path in paths if is_store(path)] if paths else filter(None, [self.store])
        yield from discover(path for path in paths if not is_store(path))
        for store in stores:
            from rootstep.store.slices import slices_of

            if self.options.format is not None:
                raise click.UsageError("--format cannot be used with a store.")
            yield from slices_of(store, self.settings)

    def runs(self) -> Iterator[Run]:
        """The runs that the command is to act on."""
        return self.chosen(self.all_runs())

    def chosen(self, runs: Iterable[N], noun: str = "run") -> Iterator[N]:
        """Those that --run names, or else all. Names are settled last, as any run could be a namesake."""
        if not self.names:
            yield from runs
            return
        possible = [run for run in runs if may_name(self.names, run.id)]
        if self.tally.runs:
            yield from named(self.names, possible, noun)

    def all_runs(self, *paths: str) -> Iterator[Run]:
        """Every run in those files. What cannot be read is named on standard error as it is met."""
        for file in self.files(*paths):
            yield from self.runs_in(file)

    def runs_in(self, file: Input) -> Iterator[Run]:
        return self.tally.sift(read_input(file, self.options), self.options.outcomes)

    def finish(self) -> None:
        """Account for what was not read, and end with the status that says so."""
        tally = self.tally
        if tally.passed_over:
            warn(f"passed over {count(tally.passed_over, 'file')} with no trace, such as notes or labels")
        if not tally.runs:
            places = ", ".join(self.paths) or self.store
            where = f" in {places}" if places else ""
            raise RootstepError("nothing could be read" if tally.errors else f"found no runs{where}")
        if unmatched := tally.unmatched_rows(self.options.outcomes):
            warn(f"warning: {unmatched}")
        if tally.errors:
            warn(f"read {count(tally.runs, 'run')}; {count(len(tally.errors), 'input')} could not be read")
            raise click.exceptions.Exit(SOME_UNREADABLE)


def is_store(path: str) -> bool:
    return path.lower().endswith(_STORE_ENDINGS) and not Path(path).is_dir()


def reads_runs(function: Command) -> Command:
    """Adds PATH... or --store, --run and the reading options, and passes them as one argument."""

    @wraps(function)
    def command(inputs: Inputs, **arguments: Any) -> None:
        if bool(inputs.paths) == (inputs.store is not None):
            raise click.UsageError("Give PATH... or --store FILE" + (", not both." if inputs.paths else "."))
        function(inputs, **arguments)

    return click.argument("paths", metavar="PATH...", nargs=-1)(run_option(reading_options(command)))


def may_read_runs(function: Command) -> Command:
    """The same for a command that has another way to find its runs, so that it may be given neither."""
    return click.argument("paths", metavar="[PATH]...", nargs=-1)(run_option(reading_options(function)))


def reading_options(function: Command) -> Command:
    """The same without PATH... and --run, for a command that names its runs in another way."""

    @wraps(function)
    def command(settings: Settings, **arguments: Any) -> None:
        tally = Tally(lambda error: warn(str(error)))
        format, outcome, outcomes, pass_at = map(arguments.pop, ("format", "outcome", "outcomes", "pass_at"))
        options = read_options(format, outcome, outcomes, pass_at, settings.redaction, tally.add_error)
        paths, names = arguments.pop("paths", ()), arguments.pop("names", ())
        inputs = Inputs(paths, options, settings, tally, arguments.pop("store"), names)
        function(inputs, **arguments)
        inputs.finish()

    return with_options(_OPTIONS, settings_options(command))


def settings_options(function: Command) -> Command:
    """Adds --config and the redaction options, and passes the `Settings` as the first argument."""

    @wraps(function)
    def command(**arguments: Any) -> None:
        settings = _settings(*map(arguments.pop, ("config", "no_redact", "redact_personal", "redact")))
        function(settings, **arguments)

    return with_options(_SETTINGS_OPTIONS, command)


def _settings(config: str | None, no_redact: bool, personal: bool, patterns: tuple[str, ...]) -> Settings:
    if no_redact and (personal or patterns):
        raise click.UsageError("--no-redact cannot be used with --redact or --redact-personal.")
    settings = load_settings(config)
    saved = settings.redaction
    redaction = replace(
        saved,
        enabled=not no_redact and (saved.enabled or personal or bool(patterns)),
        personal_data=saved.personal_data or personal,
        patterns=(*saved.patterns, *patterns),
    )
    return replace(settings, redaction=redaction)
