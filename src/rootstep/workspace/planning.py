"""Says what each stored run's diagnosis rests on, and keeps diagnoses for as long as that stays the same."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import msgspec

from rootstep.diagnosis import Twin
from rootstep.errors import InputError
from rootstep.model import Diagnosis, Opinion
from rootstep.store import NoSuchRun, Store
from rootstep.store.packing import digest, unpack
from rootstep.store.store import Head, batched
from rootstep.workspace.cases import StoredCase, Worked, opened_twins, packed_twin
from rootstep.workspace.job import Job
from rootstep.workspace.opinions import StoredOpinions

Pools: TypeAlias = Sequence[Container[int] | None]
"""Where twins come from: the first of these that has any. None is the whole store."""
WHOLE_STORE: Pools = (None,)


class Plan(NamedTuple):
    head: Head
    twins: list[Head]
    opinion: Opinion | None
    blind: bool
    basis: bytes
    """A digest of the above, and of the engine."""


class Planner:
    def __init__(self, store: Store, job: Job, opinions: StoredOpinions, twins: bool) -> None:
        self._store, self._database, self._job = store, store.database, job
        self._opinions, self._twins = opinions, twins

    def plans(self, keys: Iterable[int], pools: Pools = WHOLE_STORE, blind: bool = False) -> Iterator[Plan]:
        """One for each run that has not been deleted."""
        for some in batched(keys):
            with self._database.reading():
                any_opinion = bool(self._opinions)
                heads = filter(None, map(self._store.head, some))
                plans = [self._plan(head, pools, blind, any_opinion) for head in heads]
            yield from plans

    def cases(self, plans: Iterable[Plan]) -> list[StoredCase]:
        """All that it takes to diagnose these runs elsewhere."""
        cases = []
        with self._database.reading():
            for plan in plans:
                saved = self._saved(plan)
                with suppress(NoSuchRun):
                    run, twins = self._store.packed(plan.head.key), [] if saved else self._packed_twins(plan)
                    cases.append(
                        StoredCase(plan.head, run, plan.basis, twins, plan.opinion, saved, plan.blind)
                    )
        return cases

    def twins(self, plan: Plan) -> list[Twin]:
        return opened_twins(self._packed_twins(plan))

    def missing_twins(self, plans: Iterable[Plan]) -> list[Head]:
        """Those that the plans need, and that nobody has worked out."""
        unsaved = (plan for plan in plans if plan.twins and not self._saved(plan))
        needed = dict.fromkeys(twin for plan in unsaved for twin in plan.twins)
        return [twin for twin in needed if not self._saved_twin(twin)]

    def stale(self, limit: int = -1) -> list[int]:
        """The runs whose listed diagnosis may be outdated. Successes come first, as the others need them."""
        return self._database.column(
            """SELECT key FROM runs INDEXED BY runs_by_engine
            WHERE engine IS NULL OR engine < ?1 OR engine > ?1
            ORDER BY outcome != 'succeeded', key LIMIT ?2""",
            self._job.engine,
            limit,
        )

    def listed(self, key: int) -> Diagnosis | None:
        """The diagnosis that a run's row in a list was filled from."""
        saved = self._database.column("SELECT diagnosis FROM diagnoses WHERE key = ?", key)
        return unpack(saved[0], Diagnosis, self._database.name) if saved else None

    def save(self, results: Sequence[Worked]) -> None:
        """Keep what was worked out, unless a run or its twins have changed meanwhile."""
        change, engine = self._database.change, self._job.engine
        with self._database.writing():
            current = {plan.head: plan.basis for plan in self.plans(worked.head.key for worked in results)}
            for worked in results:
                key = worked.head.key
                if worked.twin and worked.head in current:
                    change("REPLACE INTO writes VALUES (?, ?, ?)", key, engine, worked.twin)
                if worked.basis and worked.basis == current.get(worked.head):
                    self._store.update(key, worked.columns | {"engine": engine})
                    if worked.diagnosis:
                        change("REPLACE INTO diagnoses VALUES (?, ?, ?)", key, worked.basis, worked.diagnosis)

    def _plan(self, head: Head, pools: Pools, blind: bool, any_opinion: bool) -> Plan:
        blind = blind and head.outcome == "succeeded"
        twins: list[Head] = []
        if self._twins and head.twin_key and (blind or head.outcome != "succeeded"):
            twins = next(filter(None, (self._store.twins(head, pool) for pool in pools)), [])
        opinion = self._opinions.on(head.content) if any_opinion else None
        runs = [(run.id, run.source, run.digest) for run in (head, *twins)]
        basis = digest(msgspec.json.encode((self._job.engine, runs, opinion, blind)))
        return Plan(head, twins, opinion, blind, basis)

    def _packed_twins(self, plan: Plan) -> list[bytes]:
        twins = []
        for head in plan.twins:
            with suppress(InputError):  # A run that trips the engine is reported when its turn comes.
                twins.append(self._saved_twin(head) or packed_twin(self._job, self._store.run(head.key)))
        return twins

    def _saved(self, plan: Plan) -> bytes | None:
        sql = "SELECT diagnosis FROM diagnoses WHERE key = ? AND basis = ?"
        return next(iter(self._database.column(sql, plan.head.key, plan.basis)), None)

    def _saved_twin(self, head: Head) -> bytes | None:
        sql = "SELECT twin FROM writes WHERE key = ? AND engine = ?"
        return next(iter(self._database.column(sql, head.key, self._job.engine)), None)
