"""Takes spans and log records as they are received: redacts them, and keeps them by trace.

This is all that happens before a request is acknowledged. `assembly` makes the runs afterwards.
"""

import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from rootstep.model import Json
from rootstep.readers.spans import Telemetry
from rootstep.readers.spans.marks import decode
from rootstep.redaction import Redactor
from rootstep.redaction.fingerprints import MOST, Fingerprints
from rootstep.store.packing import StoreError, compress, decompress, digest, unpack
from rootstep.store.store import Store

_SWEEP_BYTES = 4 * 2**20
_NEWEST = 2**63 - 1
_OLDER = "SELECT rowid, telemetry FROM parts WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1"
_OF_TRACE = "SELECT rowid, telemetry FROM parts WHERE trace = ?"
_NOTE_TRACE = """
    INSERT INTO traces (id, time, received) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET time = excluded.time, received = received + excluded.received"""


class Inbox:
    """Redacts and stores received spans. Safe to share between threads.

    One redactor serves all traces, because which of them are one run is known only later. Its secrets' hashes
    are kept beside the store and not in it, so that a copy of the store is no means to test guesses.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._saved = 0
        self._start_redactor()
        self._sweep_from = 0
        """The newest part that the sweep in progress has yet to reach, or 0."""
        self._sweep_due = bool(self._fingerprints)

    def receive(self, telemetry: Telemetry) -> None:
        """Stores a request, and returns once it is on disk. Every log record must have a trace id."""
        with self._writing() as connection:
            parts = self._redacted(_by_trace(telemetry))
            if self._redactor.known > self._saved:
                # A secret may have come earlier, with nothing to mark it as one.
                for part, _ in parts:
                    for row, packed in connection.execute(_OF_TRACE, (_trace_id(part),)).fetchall():
                        self._redact_again(connection, row, packed)
                self._sweep_due |= bool(self._sweep(connection, _NEWEST))
            for part, encoded in parts:
                self._keep(connection, part, encoded)

    def sweep(self) -> None:
        """Takes known secrets out of one more stretch of spans that are too old for `receive` to check."""
        if self._sweep_from or self._sweep_due:
            with self._writing() as connection:
                if not self._sweep_from:
                    self._sweep_from, self._sweep_due = _NEWEST, False
                rest = self._sweep(connection, self._sweep_from, recall=True)
            self._sweep_from = rest

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Opens a transaction that also saves what the redactor learns during it."""
        with self._lock:
            with self._store.database.writing() as connection:
                yield connection
                if self._redactor.known > self._saved:
                    with self._file_errors():
                        self._fingerprints.save(self._redactor.learnt_since(self._saved))
                    number = self._redactor.last_number
                    connection.execute("UPDATE placeholders SET last_number = ?", (number,))
            self._saved = self._redactor.known
            if self._saved > MOST:
                self._start_redactor()

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            name = f"{self._store.database.name}-secrets"
            raise StoreError(name, f"cannot be read or written ({error.strerror})") from error

    def _start_redactor(self) -> None:
        with self._file_errors():
            self._fingerprints = Fingerprints(Path(f"{self._store.database.path}-secrets"))
        self._redactor, self._saved = Redactor(self._store.settings.redaction), 0
        [number] = self._store.database.column("SELECT last_number FROM placeholders")
        self._redactor.skip_numbers(max(number, self._fingerprints.last_number))

    def _recall(self, encoded: bytes) -> None:
        for secret, placeholder in self._fingerprints.find(encoded):
            self._redactor.remember(secret, placeholder)

    def _redacted(self, parts: list[Telemetry]) -> list[tuple[Telemetry, bytes]]:
        encoded = [(part, msgspec.json.encode(part)) for part in parts]
        if self._fingerprints:
            self._recall(b"".join(data for _, data in encoded))
        suspects = [part for part, data in encoded if self._redactor.may_change(data)]
        if not suspects:
            return encoded
        # A secret that only its field's name gives away may stand in JSON within an attribute.
        self._redactor.value([suspects, list(_inner_json(msgspec.to_builtins(suspects)))])
        return [self._clean(part, data) for part, data in encoded]

    def _clean(self, part: Telemetry, encoded: bytes) -> tuple[Telemetry, bytes]:
        clean = self._redactor.value(part) if self._redactor.may_change(encoded) else part
        return clean, encoded if clean is part else msgspec.json.encode(clean)

    def _keep(self, connection: sqlite3.Connection, part: Telemetry, encoded: bytes) -> None:
        trace, mark = _trace_id(part), digest(encoded)
        if not connection.execute(
            "SELECT 1 FROM parts WHERE trace = ? AND digest = ?", (trace, mark)
        ).fetchone():
            connection.execute(_NOTE_TRACE, (trace, time.time(), len(part.spans) + len(part.logs)))
            connection.execute("INSERT INTO parts VALUES (?, ?, ?)", (trace, mark, compress(encoded)))

    def _sweep(self, connection: sqlite3.Connection, start: int, *, recall: bool = False) -> int:
        """Redacts a stretch of parts again, backward from a row. Returns where to go on, or 0 at the end."""
        size = 0
        while size < _SWEEP_BYTES and (row := connection.execute(_OLDER, (start,)).fetchone()):
            size += self._redact_again(connection, row[0], row[1], recall)
            start = row[0] - 1
        return start if size >= _SWEEP_BYTES else 0

    def _redact_again(
        self, connection: sqlite3.Connection, row: int, packed: bytes, recall: bool = False
    ) -> int:
        """Rewrites a part that holds a known secret, so that its run is made anew. Returns its size."""
        name, encoded = self._store.database.name, b""
        with suppress(StoreError):  # A damaged part is reported with its run, and must not stop requests.
            encoded = decompress(packed, name)
        if recall:
            self._recall(encoded)
        if self._redactor.knows_any(encoded):
            part = unpack(packed, Telemetry, name)
            clean, encoded = self._clean(part, encoded)
            if clean is not part:
                rewrite = "UPDATE OR REPLACE parts SET digest = ?, telemetry = ? WHERE rowid = ?"
                connection.execute(rewrite, (digest(encoded), compress(encoded), row))
                connection.execute(
                    "UPDATE traces SET received = received + 1 WHERE id = ?", (_trace_id(part),)
                )
        return len(encoded)


def drop_idle_traces(store: Store, before: float) -> None:
    """Deletes the traces that never became a run, such as a web server's, and have had no span since."""
    store.database.change(
        "DELETE FROM traces WHERE run IS NULL AND received = assembled AND time < ?", before
    )


def _by_trace(telemetry: Telemetry) -> list[Telemetry]:
    parts: defaultdict[str, Telemetry] = defaultdict(Telemetry)
    for span in telemetry.spans:
        parts[span.trace_id].spans.append(span)
    for record in telemetry.logs:
        parts[record.trace_id].logs.append(record)
    return list(parts.values())


def _trace_id(part: Telemetry) -> str:
    return (part.spans or part.logs)[0].trace_id


def _inner_json(value: Json) -> Iterator[Json]:
    """Each value that is written as JSON inside a string, at any depth."""
    if isinstance(value, str):
        if not isinstance(inner := decode(value), str):
            yield inner
            yield from _inner_json(inner)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _inner_json(item)
