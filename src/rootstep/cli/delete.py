"""`rootstep delete`: runs out of a store, by id or age."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import PurePath

import click

from rootstep.cli.options import age_s
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.judge.keeping import open_cache
from rootstep.reports.text import one_line, plain
from rootstep.store import Query, Store, Summary
from rootstep.store.inbox import drop_idle_traces
from rootstep.store.replays import with_replays
from rootstep.workspace.naming import choices, readings


@click.command("delete")
@click.argument("ids", metavar="[RUN]...", nargs=-1)
@click.option("--store", "path", required=True, metavar="FILE", help="The store that holds the runs.")
@click.option(
    "--older-than", metavar="AGE", help="Runs that started longer ago, such as 90m, 12h, 30d or 2w."
)
@click.option("--source", metavar="PATH", help="Only runs from this file or folder.")
@click.option("--dry-run", is_flag=True, help="List the runs, and delete nothing.")
def command(
    ids: tuple[str, ...], path: str, older_than: str | None, source: str | None, dry_run: bool
) -> None:
    """Remove runs from a store, with their diagnoses, labels and replays.

    A RUN is a run's whole id, or FILE#ID. A run is deleted only if it meets all that you give.
    """
    if not ids and older_than is None and source is None:
        raise click.UsageError("Say which runs: give their ids, --older-than or --source.")
    before = None if older_than is None else time.time() - _seconds(older_than)
    with Store(path, write=not dry_run, create=False) as store:
        runs = with_replays(store, _chosen(store, ids, source, before))
        labels = sum(len(store.labels(run.key)) for run in runs)
        if dry_run:
            for run in runs:
                click.echo(f"{one_line(run.id)}\t{one_line(run.source)}")
        else:
            _forget_cached(store, runs)
            store.delete(run.key for run in runs)
            if before is not None and not ids and source is None:
                drop_idle_traces(store, before)
            store.database.shrink()
        verb = "Would delete" if dry_run else "Deleted"
        click.echo(f"{verb} {_in_words(runs, labels)}. {plain(path)} holds {store.summaries.count():,}.")


def _forget_cached(store: Store, runs: list[Summary]) -> None:
    """Delete the cached opinions on these runs, which quote them."""
    if (cache := open_cache()) is not None:
        with closing(cache.connection), suppress(sqlite3.Error):
            cache.connection.execute("PRAGMA secure_delete = ON")
            for head in filter(None, (store.head(run.key) for run in runs)):
                if cache.newest(head.content):
                    cache.forget(head.content)


def _in_words(runs: list[Summary], labels: int) -> str:
    replays = sum(run.replay_of is not None for run in runs)
    numbers = {"run": len(runs) - replays, "replay": replays, "label": labels}
    *others, last = [count(number, noun) for noun, number in numbers.items() if number] or ["0 runs"]
    return f"{', '.join(others)} and {last}" if others else last


def _seconds(age: str) -> float:
    if (seconds := age_s(age)) is not None:
        return seconds
    raise click.BadParameter("write a number and s, m, h, d or w, such as 30d.", param_hint="--older-than")


def _chosen(store: Store, names: tuple[str, ...], source: str | None, before: float | None) -> list[Summary]:
    if source is None and not names:
        return store.summaries.page(Query(before=before))
    runs = [] if source is None else _from(store, source)
    if names:
        among = None if source is None else {run.key for run in runs}
        runs = [_named(store, name, among) for name in names]
    return [run for run in runs if before is None or run.time < before]


def _from(store: Store, source: str) -> list[Summary]:
    """The runs from a source, by real path if any fits: a spelling means other files in other folders."""
    runs = store.summaries.page() if source else []
    real, spelt = os.path.realpath(source), PurePath(source)
    found = [run for run in runs if PurePath(run.origin).is_relative_to(real)]
    if not found and spelt.parts:
        found = [run for run in runs if run.is_from(source) or PurePath(run.source).is_relative_to(spelt)]
    if not found:
        raise RootstepError(f"{store.database.name} holds no run from `{source}`")
    return found


def _named(store: Store, name: str, among: set[int] | None) -> Summary:
    """The one run with this id. Unlike --run, never the start of one: a guess could not be undone."""
    fits = (run for file, id in readings(name) for run in store.summaries.find(id, file))
    runs = [run for run in fits if among is None or run.key in among]
    if not runs:
        where = "" if among is None else " from that source"
        raise RootstepError(f"{store.database.name} holds no run `{name}`{where}")
    if len(runs) > 1:
        raise RootstepError(f"`{name}` names several runs. Choose one:{choices(runs)}")
    return runs[0]
