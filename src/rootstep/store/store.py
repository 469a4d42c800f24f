"""Keeps runs and their labels."""

import os
import time
from collections.abc import Container, Iterable, Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple, Self, TypeAlias, TypeVar

from rootstep.diagnosis import MAX_TWINS
from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import Settings
from rootstep.store.anchors import step_digest
from rootstep.store.database import Database
from rootstep.store.labels import SavedLabel
from rootstep.store.records import Given, PackedRun, ReadyRun, run_record
from rootstep.store.summaries import Summaries

T = TypeVar("T")
Arrival: TypeAlias = Literal["new", "changed", "unchanged"]

_RUNS_A_COMMIT = 64


class Head(NamedTuple):
    """What a diagnosis depends on in a stored run, without the run itself."""

    key: int
    id: str
    source: str
    digest: bytes
    twin_key: bytes | None
    content: bytes
    """The key of the opinions on it."""
    agent: str | None
    outcome: str
    given: Given
    steps: int


_HEADS = f"SELECT {', '.join(Head._fields)} FROM runs WHERE"
_SUCCESSES = f"{_HEADS} twin_key = ? AND outcome = 'succeeded' AND replay_of IS NULL AND agent"


class NoSuchRun(RootstepError):
    """The key names no run, or no longer does."""


class Store:
    """One SQLite file. Safe to share between threads, and to read while another process writes.

    It is opened for reading unless `write` is set, and then made if need be, unless `create` is off. With no
    path it is a scratch store that ends with the process. It waits for another writer for `wait_s`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        settings: Settings | None = None,
        *,
        write: bool = False,
        create: bool = True,
        wait_s: float = 30,
    ) -> None:
        self.settings = settings or Settings()
        self.database = Database(path, write=write or path is None, create=write and create, wait_s=wait_s)
        self.summaries = Summaries(self.database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    # Runs

    def add(self, runs: Iterable[Run]) -> list[int]:
        """Redact and store runs, each in place of any with its id and source, and give their keys."""
        keys = []
        for records in batched(run_record(redact_run(run, self.settings.redaction)) for run in runs):
            with self.database.writing():
                keys += [self.put(record)[0] for record in records]
        return keys

    def put(self, record: ReadyRun, origin: str | None = None) -> tuple[int, Arrival]:
        """Store one run that is redacted already. `origin` tells apart files whose paths are spelt alike."""
        with self.database.writing() as connection:
            namesake = self.origin_of(record.id, record.source)
            origin = origin or namesake or record.source
            columns = record.columns | ({"time": record.time} if record.time else {})
            if (stored := self.head_at(origin, record.id)) is None:
                names = {"origin": origin, "id": record.id, "source": origin if namesake else record.source}
                columns = names | {"time": time.time()} | columns
                sql = f"INSERT INTO runs ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
                key = connection.execute(sql, tuple(columns.values())).lastrowid or 0
            elif stored.digest == columns["digest"]:
                if columns["given"]:
                    self.update(stored.key, {"given": columns["given"]})
                return stored.key, "unchanged"
            else:
                key = stored.key
                self._outdate(key)
                self.update(key, columns)
            connection.execute("REPLACE INTO contents VALUES (?, ?)", (key, record.content))
            if columns["outcome"] == "succeeded" and not self.database.is_scratch:
                self._outdate(key)
            return key, "changed" if stored else "new"

    def update(self, key: int, columns: dict[str, object]) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.database.change(f"UPDATE runs SET {changes} WHERE key = ?", *columns.values(), key)

    def origin_of(self, id: str, source: str) -> str | None:
        sql = "SELECT origin FROM runs WHERE id = ? AND source = ?"
        return next(iter(self.database.column(sql, id, source)), None)

    def head(self, key: int) -> Head | None:
        return next(map(Head._make, self.database.rows(f"{_HEADS} key = ?", key)), None)

    def head_at(self, origin: str, id: str) -> Head | None:
        return next(map(Head._make, self.database.rows(f"{_HEADS} origin = ? AND id = ?", origin, id)), None)

    def packed(self, key: int) -> PackedRun:
        sql = "SELECT id, source, run FROM runs JOIN contents USING (key) WHERE key = ?"
        if not (rows := self.database.rows(sql, key)):
            raise NoSuchRun(f"{self.database.name} holds no run with the key {key}")
        return PackedRun(self.database.name, *rows[0])

    def run(self, key: int) -> Run:
        return self.packed(key).open()

    def twins(self, of: Head, among: Container[int] | None = None) -> list[Head]:
        """The successful runs to contrast a run with: its own agent's first, and then by id."""
        with self.database.reading() as connection:
            queries = (f"{_SUCCESSES} {test} ? ORDER BY id, key" for test in ("IS", "IS NOT"))
            rows = chain.from_iterable(connection.execute(sql, (of.twin_key, of.agent)) for sql in queries)
            return list(islice((Head(*row) for row in rows if among is None or row[0] in among), MAX_TWINS))

    def rename(self, key: int, id: str) -> None:
        """Give a run another id, which must be free. It keeps its key, its labels and its replays."""
        with self.database.writing():
            self.database.change(
                """UPDATE runs SET replay_of = ?
                WHERE (replay_of, origin) = (SELECT id, origin FROM runs WHERE key = ?)""",
                id,
                key,
            )
            self.update(key, {"id": id})
            self._outdate(key)

    def delete(self, keys: Iterable[int]) -> int:
        """Remove runs with their diagnoses, labels, opinions and spans, and say how many there were."""
        deleted = 0
        with self.database.writing() as connection:
            for key in keys:
                self._outdate(key)
                forget = "DELETE FROM files WHERE origin = (SELECT origin FROM runs WHERE key = ?)"
                connection.execute(forget, (key,))
                connection.execute("DELETE FROM traces WHERE run = ?", (key,))
                deleted += connection.execute("DELETE FROM runs WHERE key = ?", (key,)).rowcount
        return deleted

    def _outdate(self, key: int) -> None:
        """A twin that comes, goes or changes can alter the diagnosis of each other run of its task."""
        head = self.head(key)
        self.update(key, {"engine": None})
        self.database.change("DELETE FROM writes WHERE key = ?", key)
        if head and head.outcome == "succeeded" and head in self.twins(head):
            self.database.change(
                """UPDATE runs SET engine = NULL
                WHERE twin_key = ? AND outcome != 'succeeded' AND engine IS NOT NULL""",
                head.twin_key,
            )

    # Labels

    def label(
        self, key: int, step_id: str | None, *, labeller: str, note: str = "", confirms: bool = False
    ) -> None:
        """Record which step is the critical one, or with None that the run has no fault."""
        run = self.run(key)
        step = next((step for step in run.steps if step.id == step_id), None)
        if step is None and step_id is not None:
            raise RootstepError(f"the run {run.id} has no step with the id {step_id}")
        verdict = "no_fault" if step is None else "confirm" if confirms else "other_step"
        note, digest = Redactor(self.settings.redaction).text(note), step and step_digest(run, step)
        values = (key, labeller, verdict, step_id, note, time.time(), digest)
        self.database.change("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def unlabel(self, key: int, labeller: str) -> None:
        self.database.change("DELETE FROM labels WHERE key = ? AND labeller = ?", key, labeller)

    def labels(self, key: int | None = None) -> list[SavedLabel]:
        """One run's labels or every run's, the latest last."""
        where, values = ("1", ()) if key is None else ("key = ?", (key,))
        rows = self.database.rows(f"SELECT * FROM labels WHERE {where} ORDER BY rowid", *values)
        return [SavedLabel(*row) for row in rows]


def batched(items: Iterable[T], size: int = _RUNS_A_COMMIT) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
