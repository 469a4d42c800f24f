"""Holds a pull's spans by trace until the last page, so that memory does not grow with them.

They are not redacted yet. SQLite's unnamed database is private, and is removed however the process ends.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from rootstep.readers.decoding import without_surrogates
from rootstep.readers.spans import Span
from rootstep.readers.spans.build import read_traces
from rootstep.readers.spans.grouping import DisjointSets, run_keys
from rootstep.readers.spans.operation import Operation

_SCHEMA = """
CREATE TABLE spans (trace TEXT, id TEXT, span BLOB, UNIQUE (trace, id));
CREATE TABLE keys (key BLOB, trace TEXT, PRIMARY KEY (key, trace)) WITHOUT ROWID"""
_RELATED = "SELECT trace, min(trace) OVER (PARTITION BY key) FROM keys"


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
        self.starts: dict[str, int] = {}
        """For each trace, when its earliest span started."""
        self._rooted: set[str] = set()

    def close(self) -> None:
        self._database.close()

    def add(self, span: Span) -> None:
        trace = span.trace_id
        self._database.execute("REPLACE INTO spans VALUES (?, ?, ?)", (trace, span.span_id, _encoded(span)))
        self.starts[trace] = min(self.starts.get(trace, span.start_ns), span.start_ns)
        if span.parent_id is None:
            self._rooted.add(trace)

    def rooted_after(self, time_ns: float) -> set[str]:
        """The traces that have their root, and no span from that time or earlier."""
        return {trace for trace in self._rooted if self.starts[trace] > time_ns}

    def families(self) -> Iterator[list[list[Operation]]]:
        """The traces in sets that no run straddles, the earliest first."""
        for trace in self.starts:
            keys = (key for operations in self._read([trace]) for key in run_keys(operations))
            self._database.executemany("INSERT INTO keys VALUES (?, ?)", ((key, trace) for key in keys))
        related: DisjointSets[str] = DisjointSets()
        for pair in self._database.execute(_RELATED):
            related.join(*pair)
        families = defaultdict(list)
        for trace in sorted(self.starts, key=lambda trace: (self.starts[trace], trace)):
            families[related.find(trace)].append(trace)
        return map(self._read, families.values())

    def _read(self, traces: Iterable[str]) -> list[list[Operation]]:
        select = "SELECT span FROM spans WHERE trace = ?"
        rows = (row for trace in traces for (row,) in self._database.execute(select, (trace,)))
        return read_traces((msgspec.json.decode(row, type=Span) for row in rows), ())


def _encoded(span: Span) -> bytes:
    try:
        return msgspec.json.encode(span)
    except UnicodeEncodeError:
        return msgspec.json.encode(without_surrogates(msgspec.to_builtins(span)))
