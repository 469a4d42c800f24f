"""Runs and diagnoses made ready to store. The costly part is here, so that other processes can do it."""

from collections.abc import Callable
from typing import TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import Twin, Weights, examine, twin_key
from rootstep.errors import InputError
from rootstep.model import Diagnosis, Run
from rootstep.settings import Settings
from rootstep.store.packing import compress, digest, pack, unpack
from rootstep.store.summaries import DIAGNOSED, diagnosis_columns, run_columns

Pattern: TypeAlias = Callable[[Diagnosis], str | None]
"""Gives the key under which lists group a diagnosis."""


class RunRecord(Struct, frozen=True):
    id: str
    source: str
    time: float | None
    content: bytes
    """The run without its id and source, so that it is the same whatever it is called."""
    columns: dict[str, object]


class DiagnosisRecord(Struct, frozen=True):
    key: int
    basis: list[bytes]
    """The digests of the run and its twins when it was diagnosed."""
    content: bytes | None
    twin: bytes | None
    """What a successful run is to the others of its task."""
    columns: dict[str, object]
    error: InputError | None = None
    """Why there is no diagnosis. The same engine does not try again."""


class PackedRun(Struct, frozen=True):
    store: str
    id: str
    source: str
    content: bytes

    def open(self) -> Run:
        return replace(unpack(self.content, Run, self.store), id=self.id, source=self.source)


class Case(Struct, frozen=True):
    """A stored run and its twins, as they were at one moment."""

    key: int
    basis: list[bytes]
    engine: str
    run: PackedRun
    twins: list[Twin]

    @property
    def source(self) -> str:
        return self.run.source

    def examine(
        self, settings: Settings, weights: Weights | None, pattern: Pattern | None
    ) -> DiagnosisRecord:
        run, engine = self.run.open(), self.engine
        try:
            diagnosis, twin = examine(
                run, twins=self.twins, settings=settings, weights=weights, as_twin=run.outcome == "succeeded"
            )
        except InputError as error:
            cause = error.cause.removeprefix(f"run {run.id} ")
            columns = dict.fromkeys(DIAGNOSED) | {"engine": engine, "headline": cause}
            return DiagnosisRecord(self.key, self.basis, None, None, columns, error)
        columns = diagnosis_columns(diagnosis) | {"pattern": pattern and pattern(diagnosis)}
        return DiagnosisRecord(self.key, self.basis, pack(diagnosis), pack(twin) if twin else None, columns)


def run_record(run: Run) -> RunRecord:
    encoded = msgspec.json.encode(replace(run, id="", source=""))
    started = next((step.time for step in run.steps if step.time is not None and not step.history), None)
    columns = run_columns(run) | {"digest": digest(encoded), "twin_key": task_digest(run)}
    return RunRecord(run.id, run.source, started, compress(encoded), columns)


def task_digest(run: Run) -> bytes | None:
    """A twin key can be a whole task's text."""
    key = twin_key(run)
    return None if key is None else digest(key.encode())
