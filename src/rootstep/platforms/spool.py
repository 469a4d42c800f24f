"""Holds a pull's spans by trace until the last page, so that memory does not grow with them.

They are not redacted yet. SQLite's unnamed database is private, and is removed however the process ends.
"""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec

from rootstep.model import Json
from rootstep.platforms.platform import Page
from rootstep.readers.decoding import without_surrogates
from rootstep.readers.spans import Span
from rootstep.readers.spans.build import read_traces
from rootstep.readers.spans.grouping import run_keys
from rootstep.readers.spans.span import Scores

_SCHEMA = """
CREATE TABLE traces (id TEXT PRIMARY KEY, start REAL, rooted INTEGER, whole INTEGER, scores BLOB);
CREATE TABLE spans (trace TEXT, id TEXT, span BLOB, UNIQUE (trace, id));
CREATE TABLE keys (key BLOB, trace TEXT, PRIMARY KEY (key, trace)) WITHOUT ROWID;
CREATE INDEX keys_by_trace ON keys (trace)"""
_NOTE_TRACE = """
    INSERT INTO traces VALUES (?, ?, ?, 0, '{}') ON CONFLICT DO UPDATE
    SET start = min(start, excluded.start), rooted = rooted OR excluded.rooted"""
_RELATED = """
    WITH RECURSIVE related(is_key, name) AS (
        VALUES (0, ?)
        UNION SELECT 1, key FROM related JOIN keys ON trace = name WHERE NOT is_key
        UNION SELECT 0, trace FROM related JOIN keys ON key = name WHERE is_key
    ) SELECT name FROM related WHERE NOT is_key"""


class Spool:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", isolation_level=None)
        self._database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
        self.traces: set[str] = set()

    def close(self) -> None:
        self._database.close()

    def add(self, page: Page) -> None:
        for span in page.found.spans:
            self._database.execute(
                "REPLACE INTO spans VALUES (?, ?, ?)", (span.trace_id, span.span_id, _encoded(span))
            )
            is_root = span.parent_id is None
            self._database.execute(_NOTE_TRACE, (span.trace_id, span.start_ns / 1e9, is_root))
            self.traces.add(span.trace_id)
        for trace, scores in page.found.scores.items():
            merged = _encoded({**self.scores([trace]).get(trace, {}), **scores})
            self._database.execute("UPDATE traces SET scores = ? WHERE id = ?", (merged, trace))
        if page.whole:
            self.mark_whole({span.trace_id for span in page.found.spans})

    def mark_whole(self, traces: Iterable[str]) -> None:
        self._database.executemany("UPDATE traces SET whole = 1 WHERE id = ?", zip(traces))

    def rooted_after(self, time: float) -> list[str]:
        """The traces that have their root, and no span from that time or earlier."""
        return self._column("SELECT id FROM traces WHERE rooted AND start > ?", time)

    def partial(self) -> list[str]:
        """The traces that are not known to be whole."""
        return self._column("SELECT id FROM traces WHERE NOT whole")

    def spans(self, traces: Iterable[str]) -> list[Span]:
        rows = (
            row for trace in traces for row in self._column("SELECT span FROM spans WHERE trace = ?", trace)
        )
        return [msgspec.json.decode(row, type=Span) for row in rows]

    def scores(self, traces: Iterable[str]) -> Scores:
        select = "SELECT scores FROM traces WHERE id = ?"
        return {trace: msgspec.json.decode(row) for trace in traces for row in self._column(select, trace)}

    def families(self) -> Iterator[list[str]]:
        """The traces in sets that no run straddles, the earliest first."""
        traces = self._column("SELECT id FROM traces ORDER BY start, id")
        for trace in traces:
            keys = (
                key for operations in read_traces(self.spans([trace]), ()) for key in run_keys(operations)
            )
            self._database.executemany("INSERT INTO keys VALUES (?, ?)", ((key, trace) for key in keys))
        given: set[str] = set()
        for trace in traces:
            if trace not in given:
                family = self._column(_RELATED, trace)
                given.update(family)
                yield family

    def _column(self, sql: str, *values: object) -> list[Json]:
        return [value for (value,) in self._database.execute(sql, values)]


def _encoded(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(without_surrogates(msgspec.to_builtins(value)))
