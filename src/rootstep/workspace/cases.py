"""A run with all that its diagnosis rests on, and the tasks that any process can do with one."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import Twin, as_twin, contained, examine
from rootstep.errors import InputError
from rootstep.insights.causes import pattern_key, searchable
from rootstep.model import Diagnosis, Opinion, Run
from rootstep.store.packing import StoreError, pack, unpack
from rootstep.store.records import PackedRun
from rootstep.store.store import Head
from rootstep.store.summaries import DIAGNOSED, diagnosis_columns
from rootstep.workspace.job import Job

T = TypeVar("T")


class StoredCase(Struct, frozen=True):
    head: Head
    run: PackedRun
    basis: bytes | None = None
    """A digest of all that the diagnosis depends on. None if the run is wanted only as a twin."""
    twins: list[bytes] = []
    """Packed, which is quicker to send, and leaves the unpacking to the worker."""
    opinion: Opinion | None = None
    saved: bytes | None = None
    """The diagnosis, if one of this basis was saved."""
    blind: bool = False
    """The run succeeded, and is diagnosed as if its outcome were unknown."""

    @property
    def source(self) -> str:
        return self.head.source

    def examine(self, job: Job, run: Run, *, as_twin: bool = False) -> tuple[Diagnosis, Twin | None]:
        if self.saved and not as_twin:
            return unpack(self.saved, Diagnosis, self.run.store), None
        return examine(
            replace(run, outcome="unknown") if self.blind else run,
            twins=opened_twins(self.twins),
            settings=job.settings,
            weights=job.weights,
            opinion=self.opinion,
            as_twin=as_twin,
        )


class Worked(Struct, frozen=True):
    """What a store is to keep of a case."""

    head: Head
    basis: bytes | None
    diagnosis: bytes | None = None
    twin: bytes | None = None
    columns: dict[str, object] = {}
    error: InputError | None = None
    """Why there is no diagnosis. The same engine does not try again."""


def keep_each(keep: Callable[[Run, Diagnosis], T], job: Job, cases: list[StoredCase]) -> list[T | InputError]:
    """What `keep` makes of each diagnosed run."""

    def kept(case: StoredCase) -> T | InputError:
        try:
            diagnosis, _ = case.examine(job, run := case.run.open())
        except InputError as error:
            return error
        return keep(run, diagnosis)

    return list(map(kept, cases))


def work_out(job: Job, cases: list[StoredCase]) -> list[Worked]:
    """Each case's diagnosis and, of a successful run, its twin."""
    return [_worked(job, case) for case in cases]


def packed_twin(job: Job, run: Run) -> bytes:
    with contained(run):
        return pack(as_twin(run, job.settings))


def opened_twins(packed: list[bytes]) -> list[Twin]:
    """A damaged one is left out."""
    twins = []
    for twin in packed:
        with suppress(StoreError):
            twins.append(unpack(twin, Twin, ""))
    return twins


def _worked(job: Job, case: StoredCase) -> Worked:
    try:
        run = case.run.open()
        if case.basis is None:
            return Worked(case.head, None, twin=packed_twin(job, run))
        diagnosis, twin = case.examine(job, run, as_twin=run.outcome == "succeeded")
    except InputError as error:
        columns = dict.fromkeys(DIAGNOSED) | {"headline": error.cause.removeprefix(f"run {case.head.id} ")}
        return Worked(case.head, case.basis, columns=dict(columns), error=error)
    columns = diagnosis_columns(diagnosis) | {
        "pattern": pattern_key(diagnosis),
        "terms": searchable(run, diagnosis),
    }
    return Worked(case.head, case.basis, pack(diagnosis), pack(twin) if twin else None, dict(columns))
