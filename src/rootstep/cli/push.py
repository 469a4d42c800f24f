"""`rootstep push`: diagnoses onto their traces on a platform."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby
from typing import get_args
from urllib.parse import unquote, urlsplit

import click
from msgspec.structs import replace

from rootstep.cli.batch_options import Batch, diagnoses_runs
from rootstep.cli.endings import SOME_UNREADABLE
from rootstep.cli.inputs import reads_runs
from rootstep.cli.judging import judging_options
from rootstep.cli.output import print_json, warn
from rootstep.cli.platform_options import platform_named, platform_options
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.model import Diagnosis, Run
from rootstep.platforms.notes import NOTE_NAME, Note, note_on
from rootstep.platforms.platform import Platform, Pushed
from rootstep.reports.text import one_line, plain
from rootstep.store.store import batched

_NOTES_A_BATCH = 50


@click.command("push")
@platform_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line for each diagnosis.")
@reads_runs
@partial(
    judging_options, dry_run="Show what would be pushed and to where. Nothing is sent, not even to a model."
)
@diagnoses_runs
def command(
    batch: Batch, platform: str, url: str | None, project: str | None, dry_run: bool, as_json: bool
) -> None:
    """Attach each run's diagnosis to its critical span on Langfuse, LangSmith or MLflow.

    Pushing again updates it, and never adds a second. What is sent is redacted, even with --no-redact.
    """
    results: Counter[str] = Counter()
    notes = _redacting(batch).map(partial(_note, platform))
    others = 0

    def with_a_trace() -> Iterator[Note]:
        nonlocal others
        for note in notes:
            others += note is None
            if note:
                yield note

    with ExitStack() as exits:
        clients = _Clients(platform, url, project, exits, connect=not dry_run)
        for client, some in clients.batches(with_a_trace()):
            for note, result in zip(some, [None] * len(some) if dry_run else client.push(some), strict=True):
                results[result or "unsent"] += 1
                _tell(client, note, result, as_json)
    if batch.inputs.tally.runs:
        _summarise(results, others, platform, clients.server, as_json)
    if results["missing"]:
        raise click.exceptions.Exit(SOME_UNREADABLE)


def _redacting(batch: Batch) -> Batch:
    """The batch with redaction on. It precedes the diagnosis, whose quotes may split a secret."""
    inputs = batch.inputs
    redaction = replace(inputs.settings.redaction, enabled=True)
    settings, options = (
        replace(inputs.settings, redaction=redaction),
        replace(inputs.options, redaction=redaction),
    )
    return dataclasses.replace(batch, inputs=dataclasses.replace(inputs, settings=settings, options=options))


def _note(platform: str, run: Run, diagnosis: Diagnosis) -> Note | None:
    """The note on a run that has a trace there. Only LangSmith drops the ids of OTLP that it is sent."""
    if platform != "langsmith":
        return note_on(run, diagnosis) if run.format in (platform, "otlp") else None
    note = note_on(run, diagnosis) if run.format == platform else None
    return replace(note, metadata={}) if note else None  # Feedback's metadata could never be updated.


@dataclasses.dataclass
class _Clients:
    """Opens a client for each project that the runs were pulled from."""

    name: str
    url: str | None
    project: str | None
    exits: ExitStack
    connect: bool
    server: str = ""
    _by_origin: dict[tuple[str | None, str | None], Platform] = dataclasses.field(default_factory=dict)

    def batches(self, notes: Iterable[Note]) -> Iterator[tuple[Platform, list[Note]]]:
        for origin, alike in groupby(notes, self._origin):
            if origin not in self._by_origin:
                self._by_origin[origin] = self._open(*origin)
            yield from ((self._by_origin[origin], some) for some in batched(alike, _NOTES_A_BATCH))

    def _origin(self, note: Note) -> tuple[str | None, str | None]:
        """The host and the project, which a run from a file does not name."""
        if not note.source.startswith(f"{self.name}://"):
            return None, None
        source = urlsplit(note.source)
        return source.netloc, unquote(source.path[1:]) or None

    def _open(self, host: str | None, project: str | None) -> Platform:
        client = self.exits.enter_context(
            closing(platform_named(self.name, self.url, self.project or project))
        )
        # The clients default to their makers' clouds, which must not get a private server's runs by a slip.
        if host not in (None, client.server.host) and self.url is None:
            raise RootstepError(
                f"runs were pulled from {host}, not from {client.server}. Say where to push with --url"
            )
        if self.connect:
            client.connect()
        self.server = str(client.server)
        return client


def _tell(client: Platform, note: Note, result: Pushed | None, as_json: bool) -> None:
    """Print what became of a note. A result of None is a dry run's."""
    if result == "missing":
        warn(f"{client.server} has no trace `{note.trace_id}`")
    if as_json:
        place = {"run": note.run, "url": client.server.address, "trace": note.trace_id, "span": note.span_id}
        content = {"name": NOTE_NAME, "value": note.value, "comment": note.comment, "metadata": note.metadata}
        print_json({"schema": 1, **place, **content, "result": result})
    elif result is None:
        span = f", span {note.span_id}" if note.span_id else ""
        facts = (
            f"{name}={value}" for name, value in {NOTE_NAME: note.value, **note.metadata}.items() if value
        )
        lines = (" ".join(facts), *note.comment.splitlines())
        click.echo(one_line(f"To {client.server}, trace {note.trace_id}{span}:"))
        click.echo("".join(f"  {plain(line)}\n" for line in lines))


def _summarise(results: Counter[str], others: int, platform: str, server: str, as_json: bool) -> None:
    if not results:
        raise RootstepError(
            f"no run has a trace on {platform}. `rootstep pull {platform}` fetches those that do"
        )
    if others:
        warn(f"passed over {count(others, 'run')} with no trace on {platform}")
    if as_json:
        return
    what = f"the diagnoses of {count(results.total(), 'run')} to {plain(server)}"
    if results["unsent"]:
        click.echo(f"Would push {what}. Nothing was sent.")
    else:
        parts = ", ".join(f"{results[result]:,} {result}" for result in get_args(Pushed) if results[result])
        click.echo(f"Pushed {what}: {parts}.")
