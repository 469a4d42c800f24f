"""Reads a store in parts, which any process can open as runs."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from rootstep.errors import InputError
from rootstep.model import Run
from rootstep.readers.reading import ReadOptions, finished
from rootstep.settings import RedactionSettings, Settings
from rootstep.store.labels import SavedLabel
from rootstep.store.records import PackedRun
from rootstep.store.store import NoSuchRun, Store, batched

_RUNS_A_PART = 32


class StoredRun(Struct, frozen=True):
    """A run with what its store keeps beside it."""

    run: PackedRun
    origin: str
    time: float | None = None
    labels: list[SavedLabel] = []
    diagnoses: list[tuple[bytes, bytes]] = []
    """The saved one, if there is one, after its basis."""
    opinions: list[tuple[object, ...]] = []

    def read(self, options: ReadOptions) -> Run | InputError:
        try:
            return finished(self.run.open(), options, trusted=True)
        except InputError as error:
            return error


class StorePart(Struct, frozen=True):
    source: str
    """The store."""
    runs: list[StoredRun]
    errors: list[InputError] = []
    redaction: RedactionSettings | None = None


def parts_of(path: str, settings: Settings) -> Iterator[StorePart]:
    from rootstep.store.assembly import SOURCE, assemble, replaced_runs, waiting_traces

    with Store(path, settings) as store:
        with store.database.reading():
            # What the receiver has acknowledged and not yet made into runs is made here, in memory.
            assembly = assemble(store, waiting_traces(store))
            replaced = replaced_runs(store, assembly)
            keys = [key for key in store.summaries.keys() if key not in replaced]  # noqa: SIM118
        for some in batched(keys, _RUNS_A_PART):
            with store.database.reading():
                part = StorePart(path, [run for key in some for run in _stored(store, key)])
            yield part
    records = (draft.record for draft in assembly.drafts)
    drafts = (
        StoredRun(PackedRun(path, record.id, record.source, record.content), SOURCE) for record in records
    )
    yield from (StorePart(path, some) for some in batched(drafts, _RUNS_A_PART))
    yield StorePart(path, [], [InputError(path, error.cause) for error in assembly.errors])


def _stored(store: Store, key: int) -> Iterator[StoredRun]:
    rows = store.database.rows
    with suppress(NoSuchRun):  # It was deleted after the list was made.
        packed = store.packed(key)
        [(origin, time, content)] = rows("SELECT origin, time, content FROM runs WHERE key = ?", key)
        diagnoses = rows("SELECT basis, diagnosis FROM diagnoses WHERE key = ?", key)
        opinions = rows("SELECT * FROM opinions WHERE content = ? ORDER BY rowid", content)
        yield StoredRun(packed, origin, time, store.labels(key), diagnoses, opinions)
