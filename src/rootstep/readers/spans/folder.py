"""Finds the runs that lie in several files of a folder, as where a collector has rotated its file.

Each file is read on its own, so a process indexes a folder once. A run is read with the first of its files.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from rootstep.readers.document import Document, read_bytes
from rootstep.readers.spans.build import read_traces
from rootstep.readers.spans.grouping import DisjointSets, continued_replies, given_replies, group
from rootstep.readers.spans.span import LogRecord, Telemetry

Load: TypeAlias = Callable[[Document], Telemetry]
_Piece: TypeAlias = tuple[str, str]
"""A file's name, and a trace that it has spans of."""
_Listing: TypeAlias = dict[str, tuple[int, int]]
"""When each file last changed, and its size."""

_latest: "dict[Load, _Index]" = {}


def with_other_files(document: Document, own: Telemetry, load: Load) -> Telemetry:
    """Returns the spans and logs of the runs that begin in this file, from all of its folder."""
    if document.given or document.path is None:
        return own
    folder, name = document.path.parent, document.path.name
    index = _index_for(folder, name, document.peers, load)
    # A new file, or more in the newest, may continue a run of this one.
    document.looks.update({(str(folder), None), (str(folder / index.newest), None)})
    wanted: defaultdict[str, set[str]] = defaultdict(set)
    wanted[name] = {span.trace_id for span in own.spans} - index.ceded[name]
    for other, trace in index.taken[name]:
        wanted[other].add(trace)
    found = Telemetry()
    for other, traces in wanted.items():
        document.looks.add((str(folder / other), None))
        part = own if other == name else _load(folder / other, load)
        found.spans.extend(span for span in part.spans if span.trace_id in traces)
        found.logs.extend(record for record in part.logs if record.trace_id in traces)
        found.scores.update((trace, part.scores[trace]) for trace in traces if part.scores.get(trace))
    for trace in set().union(*wanted.values()):
        found.logs.extend(index.logs.get(trace, ()))
    return replace(found, rejected=own.rejected + index.rejected_logs)


def start_pass() -> None:
    """Has each index checked again, for a caller that reads only the files which have changed."""
    for index in _latest.values():
        index.unread.clear()


def _index_for(folder: Path, name: str, peers: str | None, load: Load) -> "_Index":
    """Returns a folder's index. It is checked when a file is read again, which starts another pass."""
    key = (folder.absolute(), peers)
    index = _latest.get(load)
    if (
        index is None
        or index.key != key
        or name not in index.unread
        or index.listing[name] != _state(folder / name)
    ):
        names = peers.split("/") if peers else [path.name for path in folder.glob("[!.]*")]
        listing = {n: _state(folder / n) for n in sorted({name, *names}) if (folder / n).is_file()}
        if index is None or (index.key, index.listing) != (key, listing):
            index = _latest[load] = _Index(key, listing, load)
        index.unread = set(listing)
    index.unread.discard(name)
    return index


def _state(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _load(path: Path, load: Load) -> Telemetry:
    with suppress(Exception):  # A file's faults are reported when it is read itself.
        return load(Document(str(path), read_bytes(path), on_error=lambda _: None))
    return Telemetry()


class _Index:
    """Joins a folder's files by trace id or repeated history. Not by conversation id: scripts reuse it."""

    def __init__(self, key: tuple[Path, str | None], listing: _Listing, load: Load) -> None:
        self.key, self.listing, self.unread = key, listing, set(listing)
        self.newest = max(listing, key=listing.__getitem__)
        self.logs: defaultdict[str, list[LogRecord]] = defaultdict(list)
        """The records that are not in the file of their spans."""
        self.rejected_logs = 0
        self.ceded: defaultdict[str, set[str]] = defaultdict(set)
        self.taken: defaultdict[str, list[_Piece]] = defaultdict(list)
        """For a file, its traces that an earlier file's runs take, and the pieces that its own runs take."""
        self._runs: DisjointSets[_Piece] = DisjointSets()
        self._spans: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
        self._replies: defaultdict[str, list[tuple[int, _Piece]]] = defaultdict(list)
        self._continuing: list[tuple[list[str], int, _Piece]] = []
        # Logs may hold the history, so they come first.
        for name in sorted(listing, key=lambda name: "log" not in name) if len(listing) > 1 else ():
            with suppress(Exception):
                self._add(name, _load(key[0] / name, load))
        self._join_histories()
        owners: dict[_Piece, str] = {}
        for name, trace in sorted((name, trace) for trace, files in self._spans.items() for name in files):
            if (owner := owners.setdefault(self._runs.find((name, trace)), name)) != name:
                self.ceded[name].add(trace)
                self.taken[owner].append((name, trace))

    def _add(self, name: str, telemetry: Telemetry) -> None:
        ids: defaultdict[str, set[str]] = defaultdict(set)
        for span in telemetry.spans:
            ids[span.trace_id].add(span.span_id)
        for record in telemetry.logs:
            if record.trace_id not in ids:
                self.logs[record.trace_id].append(record)
        self.rejected_logs += telemetry.rejected if telemetry.logs and not ids else 0
        for trace, spans in ids.items():
            # A file with mostly the same spans is a copy of the run, and no part of it.
            if (other := next(reversed(self._spans[trace]), None)) is not None:
                earlier = self._spans[trace][other]
                if 2 * len(spans & earlier) <= min(len(spans), len(earlier)):
                    self._runs.join((other, trace), (name, trace))
            self._spans[trace][name] = spans
        logs = (record for trace in ids for record in self.logs.get(trace, ()))
        traces = read_traces(telemetry.spans, [*(r for r in telemetry.logs if r.trace_id in ids), *logs])
        given: set[str] = set()
        for operations in traces:
            for key in given_replies(operations):
                self._replies[key].append((operations[0].start_ns, (name, operations[0].span.trace_id)))
                given.add(key)
        for operations in traces:
            if (keys := continued_replies(operations)) and keys[0] not in given:
                self._continuing.append((keys, operations[0].start_ns, (name, operations[0].span.trace_id)))
        for first, *others in group(traces) if len(traces) > 1 else ():
            for operation in others:
                self._runs.join((name, first.span.trace_id), (name, operation.span.trace_id))

    def _join_histories(self) -> None:
        """Joins each trace to the latest earlier one that gave a reply in its history."""
        for authors in self._replies.values():
            authors.sort()
        for keys, start_ns, piece in self._continuing:
            authors = next(filter(None, map(self._replies.get, keys)), [])
            if earlier := bisect_left(authors, (start_ns,)):
                self._runs.join(authors[earlier - 1][1], piece)
