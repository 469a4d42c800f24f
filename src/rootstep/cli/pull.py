"""`rootstep pull`: traces from a platform, as runs in a store or a folder."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import replace

from rootstep.cli.endings import SOME_UNREADABLE
from rootstep.cli.ingest import change_counts, change_words
from rootstep.cli.inputs import reading_options
from rootstep.cli.options import age_s
from rootstep.cli.output import print_json, warn
from rootstep.cli.overwriting import check_output
from rootstep.cli.platform_options import platform_named, platform_options
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.files import write_file
from rootstep.platforms.destinations import Destination, FolderDestination, StoreDestination
from rootstep.platforms.pull import Pulled, Selection, pull
from rootstep.readers.formats import exported
from rootstep.readers.reading import ReadOptions
from rootstep.reports.text import plain
from rootstep.store import Store
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Workspace


@click.command("pull")
@platform_options
@click.option("--out", "-o", metavar="DIR", help="Write a file for each run, instead of using a store.")
@click.option("--score", metavar="NAME", help="The score that holds each run's outcome. [default: outcome]")
@click.option("--since", metavar="WHEN", help="An age such as 12h or 7d, or a date such as 2026-03-01.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the N newest traces.")
@click.option("--trace", "traces", multiple=True, metavar="ID", help="Only this trace. May be repeated.")
@click.option("--json", "as_json", is_flag=True, help="Print the counts as one JSON object.")
@reading_options
def command(
    inputs: Inputs,
    platform: str,
    url: str | None,
    project: str | None,
    out: str | None,
    score: str | None,
    since: str | None,
    limit: int | None,
    traces: tuple[str, ...],
    as_json: bool,
) -> None:
    """Fetch traces from Langfuse, LangSmith or MLflow into --store FILE or --out DIR, redacted.

    Keys come from each client's own environment variables. It is safe to run again: no run is doubled, and
    those that an interrupted pull cut are completed.
    """
    if (inputs.store is None) == (out is None):
        raise click.UsageError("Give --store FILE or --out DIR" + (", not both." if out else "."))
    if traces and (since or limit):
        raise click.UsageError("--trace cannot be used with --since or --limit.")
    if inputs.options.format is not None:
        raise click.UsageError("--format cannot be used with a platform.")
    selection = Selection(None if since is None else _moment(since), limit, traces, score or "outcome")
    with closing(platform_named(platform, url, project)) as client:
        client.connect()
        with _destination(inputs, out, client.source) as (destination, options), _progress() as show:
            pulled = pull(client, selection, destination, options, inputs.tally, show)
    if pulled.stopped_by and not inputs.tally.runs:
        raise pulled.stopped_by
    _print(pulled, str(client.server), out or inputs.store or "", as_json)
    _remark(pulled, score)
    if isinstance(pulled.stopped_by, KeyboardInterrupt):
        raise pulled.stopped_by
    if inputs.store:
        with Store(inputs.store, inputs.settings, write=True) as store:
            Workspace(store, inputs).refresh()
    if pulled.stopped_by:
        raise click.exceptions.Exit(SOME_UNREADABLE)
    if not inputs.tally.runs and not inputs.tally.errors:
        raise click.exceptions.Exit(0)  # A quiet hour is no fault of a scheduled pull.


def _moment(when: str) -> datetime:
    if (age := age_s(when)) is not None:
        return datetime.fromtimestamp(max(time.time() - age, 0), UTC)
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(when.strip()).astimezone(UTC)
    raise click.BadParameter(
        "write an age such as 12h or 7d, or a date such as 2026-03-01.", param_hint="--since"
    )


@contextmanager
def _destination(inputs: Inputs, out: str | None, source: str) -> Iterator[tuple[Destination, ReadOptions]]:
    if inputs.store is not None:
        with Store(inputs.store, inputs.settings, write=True) as store:
            destination = StoreDestination(store, source, inputs.options.redaction)
            yield destination, replace(inputs.options, redaction=destination.redaction)
    elif (folder := Path(out or ".")).exists() and not folder.is_dir():
        raise RootstepError(f"{out} is a file, and --out takes a folder")
    else:
        yield FolderDestination(folder, _write_run), inputs.options


def _write_run(path: Path, content: bytes) -> None:
    check_output(path, exported.NAME)
    write_file(path, content)


@contextmanager
def _progress() -> Iterator[Callable[[int], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("pulling") as status:
        yield lambda traces: status.update(f"pulling: {count(traces, 'trace')} so far")


def _print(pulled: Pulled, server: str, place: str, as_json: bool) -> None:
    if as_json:
        changes, complete = change_counts(pulled.changes), pulled.stopped_by is None
        print_json(dict(schema=1, **changes, traces=pulled.traces, incomplete=pulled.cut, complete=complete))
        return
    parts = change_words(pulled.changes)
    click.echo(plain(f"{count(pulled.changes.total(), 'run')} from {server} to {place}: {parts}."))


def _remark(pulled: Pulled, score: str | None) -> None:
    if pulled.without_agent:
        warn(f"passed over {count(pulled.without_agent, 'trace')} with no model request or tool call")
    if set(pulled.outcomes) == {"unknown"}:
        advice = (
            f"a score called `{score}` that gives one"
            if score
            else "a score that gives one: name it with --score"
        )
        warn(f"warning: every outcome is unknown, as no run has {advice}")
    if pulled.stopped_by:
        if isinstance(pulled.stopped_by, RootstepError):
            warn(str(pulled.stopped_by))
        marked = f", {count(pulled.cut, 'run')} marked as incomplete_pagination" if pulled.cut else ""
        warn(f"the pull stopped before its last page. What came is saved{marked}. Pull again for the rest")
