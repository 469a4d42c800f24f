"""`rootstep verify`: tests a diagnosis by replaying the run with a correction."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click
from msgspec.structs import replace

from rootstep.cli.inputs import may_read_runs
from rootstep.cli.options import json_lines_option, weights_option
from rootstep.cli.output import print_json, warn
from rootstep.counts import count
from rootstep.diagnosis import Weights
from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.redaction import Redactor
from rootstep.replay import gain_over, verify
from rootstep.replay.originals import count_placeholders
from rootstep.replay.trials import Agent
from rootstep.reports import replay as report
from rootstep.reports.text import one_line
from rootstep.settings import Settings
from rootstep.store import Store
from rootstep.store.replays import add_if_absent, add_replay
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Workspace

_DEFAULT_STORE = "replays.db"
_POSITIVE = click.IntRange(min=1)


@click.command("verify", context_settings={"show_default": True})
@click.option("--agent", required=True, metavar="MODULE:FUNCTION", help="Continues a run from a fork.")
@click.option("--candidates", type=_POSITIVE, default=3, metavar="N", help="How many top steps to test.")
@click.option("--step", "steps", type=int, multiple=True, metavar="N", help="Test this step instead.")
@click.option("--correction", default="hint", metavar="hint|twin|TEXT", help="What to tell the agent.")
@click.option("--trials", type=_POSITIVE, default=10, metavar="N", help="For each step, and each control.")
@click.option("--timeout", "timeout_s", type=float, default=300, metavar="SECONDS", help="For each trial.")
@click.option("--sandbox", is_flag=True, help="The tools can do no harm, so let those that write run.")
@weights_option
@json_lines_option
@may_read_runs
def command(inputs: Inputs, agent: str, weights: Weights | None, as_json: bool, **options: Any) -> None:
    """Test a diagnosis: fork the run before each candidate, and go on with and without a correction.

    Runs come from PATH, or else from --store. Replays go to --store, or else to replays.db.
    """
    if not inputs.paths and inputs.store is None:
        raise click.UsageError("Give PATH... or --store FILE.")
    settings, path = inputs.settings, inputs.store or _DEFAULT_STORE
    function, found, stored = _load(agent, settings), [], []
    # Not held open, since each trial forks this process.
    opened = partial(Store, path, settings, write=True)

    def keep(original: Run, replay: Run) -> None:
        with opened() as store:
            add_replay(store, replay, original)
        stored.append(replay.id)

    with Workspace.open(inputs) as workspace:
        failures = workspace.failures()
    for failure, twins in failures:
        runs = copies = [failure, *twins]
        if inputs.paths:
            with opened() as store:
                copies = [add_if_absent(store, run) for run in runs]
            runs = list(map(_more_redacted, runs, copies))
        options |= {"twins": runs[1:], "settings": settings, "weights": weights}
        found.append(verify(runs[0], function, on_replay=partial(keep, copies[0]), **options))
        if as_json:
            print_json(found[-1])
        else:
            click.echo(report.screen(found[-1]) + "\n")
    if len(found) > 1 and (gain := gain_over(found)):
        if as_json:
            print_json({"schema": 1, "batch": gain})
        else:
            click.echo(report.batch(gain, len(found)))
    if stored:
        warn(f"stored {count(len(stored), 'replay')} in {path}")
    if found and not any(e.corrected.counted or e.control.counted for v in found for e in v.experiments):
        raise RootstepError("no trial gave an outcome, so nothing was tested")


def _more_redacted(run: Run, stored: Run) -> Run:
    """Return the copy that is redacted further, so that no replay brings a secret into the store."""
    if count_placeholders(stored) <= count_placeholders(run):
        return run
    warn(
        f"warning: using the store's copy of {one_line(run.id)}, which is redacted further. "
        "To use the file, give the redaction options that it was ingested with"
    )
    return replace(stored, source=run.source, outcome=run.outcome)


def _load(name: str, settings: Settings) -> Agent:
    if ":" not in name:
        raise click.UsageError("--agent takes MODULE:FUNCTION, such as my_agent:resume.")
    sys.path.insert(0, str(Path.cwd()))
    try:
        with redirect_stdout(sys.stderr):
            agent: Agent = resolve_name(name)
    except (Exception, SystemExit) as error:
        cause = Redactor(settings.redaction).text(f"{type(error).__name__}: {error}")
        raise RootstepError(f"cannot load the agent {name} ({cause})") from error
    if not callable(agent):
        raise RootstepError(f"the agent {name} is not a function")
    return agent
