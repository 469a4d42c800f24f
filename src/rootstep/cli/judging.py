"""The options that add a language model to a command. Without a model, nothing of the judge is loaded."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import wraps
from itertools import count as numbers
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import asdict

from rootstep.cli.options import Command, with_options
from rootstep.cli.output import print_json, warn
from rootstep.cli.progress import BAR
from rootstep.counts import count
from rootstep.model import Opinion, Run
from rootstep.reports.text import plain
from rootstep.settings import EFFORTS, STRATEGIES, ModelSettings, Settings, load_settings

if TYPE_CHECKING:
    from rootstep.judge import Estimate, Judge
    from rootstep.judge.judge import Questions
    from rootstep.judge.keeping import KeptOpinions

_FROM_SETTINGS = "config"
# An option that is not given stays None, and so takes its value from `[model]`, or the default of `Judge`.
_OPTIONS: dict[str, dict[str, Any]] = {
    "--model": {
        "metavar": "MODEL",
        "help": "Ask this model, sending it redacted runs: PROVIDER:NAME, command:PROGRAM, claude-code, "
        f"or {_FROM_SETTINGS} for the one in rootstep.toml.",
    },
    "--base-url": {"metavar": "URL", "help": "The model's server, such as http://localhost:8000/v1."},
    "--measured-as": {
        "metavar": "NAME",
        "help": "Trust the model as far as this calibration, such as frontier.",
    },
    "--strategy": {"type": click.Choice(STRATEGIES), "help": "How to ask the model. [default: direct]"},
    "--effort": {"type": click.Choice(EFFORTS), "help": "How long the model reasons. [default: its own]"},
    "--context-tokens": {
        "type": int,
        "metavar": "N",
        "help": "The room for a prompt and its reply. [default: 100000]",
    },
    "--concurrency": {"type": int, "metavar": "N", "help": "Calls to the model at a time. [default: 4]"},
    "--model-timeout": {"type": float, "metavar": "SECONDS", "help": "For one call. [default: 600]"},
    "--cache": {"metavar": "FOLDER", "help": "Where opinions are kept. [default: the user's cache folder]"},
    "--no-cache": {"is_flag": True, "default": None, "help": "Neither use nor keep opinions."},
    "--max-tokens": {
        "type": click.IntRange(min=0),
        "metavar": "N",
        "help": "Spend no more than this in all.",
    },
    "--dry-run": {"is_flag": True, "default": None, "help": "Count the calls and tokens, and send nothing."},
}


@dataclass(frozen=True)
class Judging:
    """The judge that a command was asked for."""

    judge: "Judge"
    dry_run: bool
    _told: set[str] = field(default_factory=set)

    def opinions(
        self,
        runs: Iterable[Run],
        kept: "KeptOpinions | None" = None,
        settings: Settings | None = None,
        questions: "Questions" = None,
    ) -> Iterator[tuple[Run, Opinion | None]]:
        """`Judge.opinions`, with progress on a terminal. Each warning goes to standard error once."""
        BAR.close()
        judged = self.judge.opinions(runs, kept, settings, questions)
        for done in numbers():
            status = f"asking the model: {count(done, 'run')} done, {self._spent()}" * sys.stderr.isatty()
            click.echo(status and f"{status}\r", nl=False, err=True)
            try:
                run, opinion = next(judged)
            except StopIteration:
                return
            finally:
                click.echo(status and f"{' ' * len(status)}\r", nl=False, err=True)
            for warning in opinion.warnings if opinion else ():
                if warning not in self._told:
                    self._told.add(warning)
                    warn(f"warning: {run.id}: {warning}")
            yield run, opinion

    def print_estimate(self, estimate: "Estimate") -> None:
        judge, as_json = self.judge, click.get_current_context().params.get("as_json")
        if as_json:
            print_json({"schema": 1, "model": judge.model, "strategy": judge.strategy, **asdict(estimate)})
        else:
            click.echo(plain(f"{judge.model}, strategy {judge.strategy}: {_account(estimate)}"))

    def finish(self) -> None:
        if self.judge.spent.calls or self.judge.cached_calls:
            warn(f"{self.judge.model}: {self._spent()}")

    def _spent(self) -> str:
        spent, cached = self.judge.spent, self.judge.cached_calls
        tokens = f"{spent.input_tokens:,} tokens in, {spent.output_tokens:,} out"
        return f"{count(spent.calls, 'call')}, {tokens}" + f"; {cached:,} more from the cache" * bool(cached)


def judging_options(function: Command, most_tokens: int | None = None, dry_run: str | None = None) -> Command:
    """Adds the model's options, and passes them as one keyword: `judging`, which is None without a model.

    `most_tokens` is the cap where the user gives none. `dry_run` is the help of a command that has its own
    use for that flag: it gets the flag, and with it no model.
    """

    @wraps(function)
    def command(*inputs: Any, **arguments: Any) -> None:
        values = {flag: arguments.pop(_keyword(flag)) for flag in _OPTIONS}
        if dry_run:
            arguments["dry_run"] = bool(values.pop("--dry-run"))
        given = {flag: value for flag, value in values.items() if value is not None}
        judging = _judging(given, click.get_current_context().params.get("config"), most_tokens)
        if arguments.get("dry_run"):
            judging = None
        try:
            function(*inputs, judging=judging, **arguments)
        finally:
            if judging:
                judging.finish()

    options = _OPTIONS | ({"--dry-run": _OPTIONS["--dry-run"] | {"help": dry_run}} if dry_run else {})
    return with_options([click.option(flag, **attributes) for flag, attributes in options.items()], command)


def _judging(given: dict[str, Any], config: str | None, most_tokens: int | None) -> Judging | None:
    if not given and config is None:
        return None
    options = {_keyword(flag): value for flag, value in given.items()}
    options = _from_settings(load_settings(config).model, options, is_named=config is not None) | options
    if options.get("model", _FROM_SETTINGS) == _FROM_SETTINGS:
        options["model"] = options.get("name")
    if not options["model"]:
        if given:
            raise click.UsageError(
                "rootstep.toml names no model."
                if "--model" in given
                else f"{next(iter(given))} needs --model."
            )
        return None
    if "--cache" in given and "--no-cache" in given:
        raise click.UsageError("--cache cannot be used with --no-cache.")
    from rootstep.judge import Judge

    options.pop("name", None)
    dry_run = options.pop("dry_run", False)
    if options.pop("no_cache", False):
        options["cache"] = False
    if "model_timeout" in options:
        options["timeout_s"] = options.pop("model_timeout")
    return Judging(Judge(**{"max_tokens": most_tokens, **options}), dry_run)


def _from_settings(table: ModelSettings, options: dict[str, Any], *, is_named: bool) -> dict[str, Any]:
    """What `[model]` adds. A file that merely lies in the folder never says what runs, or where to send."""
    model = options.get("model")
    is_wanted = is_named or model == _FROM_SETTINGS
    if is_wanted and (table.name is None or model in (None, _FROM_SETTINGS, table.name)):
        usable = asdict(table)
    elif model is not None and table.name in (None, model):
        if table.base_url and "base_url" not in options:
            raise click.UsageError(
                f"rootstep.toml has a base_url for this model. To use it, give --model {_FROM_SETTINGS}."
            )
        usable = asdict(table)
    else:
        usable = {"max_tokens": table.max_tokens}  # The rest is about another model.
    if table.name is None:
        usable.pop("measured_as", None)
    return {key: value for key, value in usable.items() if value is not None}


def _keyword(flag: str) -> str:
    return flag[2:].replace("-", "_")


def _account(estimate: "Estimate") -> str:
    cached = f", besides {estimate.cached_calls:,} in the cache" if estimate.cached_calls else ""
    return (
        f"{count(estimate.runs, 'run')} to judge, and nothing was sent\n"
        f"  calls:          {_range(estimate.least_calls, estimate.most_calls)}{cached}\n"
        f"  input tokens:   about {_range(estimate.least_input_tokens, estimate.most_input_tokens)}\n"
        f"  output tokens:  {estimate.most_output_tokens:,}, if every reply fills the room kept for it"
    )


def _range(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"
