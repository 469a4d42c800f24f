"""Gives the diagnoses of a store's runs: saved ones where they still hold, and new ones from workers."""

import time
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeVar

from rootstep.diagnosis import Weights
from rootstep.errors import InputError, RootstepError
from rootstep.insights.facts import RunFacts, facts_of
from rootstep.model import Diagnosis, Run
from rootstep.store import NoSuchRun, Store
from rootstep.store.packing import StoreError, digest
from rootstep.store.store import Head
from rootstep.workspace.cases import StoredCase, keep_each, work_out
from rootstep.workspace.filling import Filled, fill
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.job import Job
from rootstep.workspace.naming import may_name
from rootstep.workspace.opinions import StoredOpinions
from rootstep.workspace.planning import WHOLE_STORE, Plan, Planner, Pools
from rootstep.workspace.scheduling import in_order, run_groups
from rootstep.workspace.workers import Workers, open_workers

T = TypeVar("T")

_CONTENTS = """SELECT (SELECT group_concat(key || id || hex(digest)) FROM runs),
    max(rowid), total(length(opinion)) FROM opinions"""


@dataclass(slots=True)
class Progress:
    """How far a batch has come, in runs."""

    read: int = 0
    diagnosed: int = 0
    all_read: bool = False


@dataclass(frozen=True)
class Manner:
    """How a workspace diagnoses. `jobs` and `cluster` change no result."""

    weights: Weights | None = None
    twins: bool = True
    jobs: int | None = None
    """The number of processes, by default one a core."""
    cluster: str | None = None
    """The address of a Dask scheduler."""
    on_progress: Callable[[Progress], None] = lambda _: None


class Workspace:
    """Some runs, with their twins, opinions and labels. Safe to share between threads."""

    def __init__(self, store: Store, inputs: Inputs | None = None, manner: Manner | None = None) -> None:
        self.store, self.manner = store, manner or Manner()
        self.inputs = inputs or Inputs.of(settings=store.settings)
        self.job = Job(self.inputs.options, self.inputs.settings, self.manner.weights)
        self.opinions = StoredOpinions(store)
        self.planner = Planner(store, self.job, self.opinions, self.manner.twins)
        self.opened = time.time()
        self.files: dict[int, str] = {}
        """The file that each run was read from, where this workspace read it."""

    @classmethod
    @contextmanager
    def open(cls, inputs: Inputs, manner: Manner | None = None, *, read: bool = True) -> Iterator[Self]:
        """Read the inputs into a scratch store, unless the caller is to `add` them in parts."""
        with Store(None, inputs.settings) as store:
            workspace = cls(store, inputs, manner)
            if read:
                workspace.add(inputs)
            yield workspace

    def add(self, inputs: Inputs) -> Filled:
        """Read more runs, with the opinions that the user's cache holds on them."""
        with self._workers() as workers:
            filled = fill(
                self.store, inputs, workers, self.job, lambda n: self.manner.on_progress(Progress(n))
            )
        self.files |= filled.files
        self.opinions.adopt_cached(filled.files if self.store.database.is_scratch else None)
        return filled

    def chosen(self) -> list[int]:
        """The keys of the runs that the inputs name, or else of all, in the order of their reading."""
        summaries, names = self.store.summaries, self.inputs.names
        if not names:
            return summaries.keys()
        rows = (row for id in summaries.counts("id") if may_name(names, id) for row in summaries.find(id))
        return [row.key for row in self.inputs.chosen(sorted(rows, key=lambda row: row.key))]

    def stamp(self) -> bytes:
        """A digest that changes whenever a run or an opinion does."""
        answered = [opinion.answered for opinion in list(self.opinions.asked.values())]
        return digest(repr((self.store.database.rows(_CONTENTS), answered)).encode(errors="replace"))

    def plan(self, key: int, pools: Pools = WHOLE_STORE) -> Plan:
        """What one run's diagnosis rests on: its twins and its opinion."""
        for plan in self.planner.plans([key], pools):
            return plan
        raise NoSuchRun(f"{self.store.database.name} holds no run with the key {key}")

    def diagnosed(self, key: int) -> tuple[Run, Diagnosis]:
        """One run with its diagnosis, which is always current. Nothing is written."""
        with self.store.database.reading():
            [case] = self.planner.cases([self.plan(key)])
        return (run := case.run.open()), case.examine(self.job, run)[0]

    def twins(self, key: int) -> list[Run]:
        """The successful runs that a run is contrasted with."""
        return [self.store.run(twin.key) for twin in self.plan(key).twins]

    def failures(self) -> list[tuple[Run, list[Run]]]:
        """The named runs, or else each that is neither a success nor a replay, with their twins."""
        runs = ((self.store.run(key), key) for key in self.chosen())
        wanted = [
            (run, self.twins(key))
            for run, key in runs
            if self.inputs.names or (run.outcome != "succeeded" and run.replay_of is None)
        ]
        if self.inputs.tally.runs and not wanted:
            raise RootstepError("every run succeeded or is a replay, so there is no failure to work on")
        return wanted

    def map(
        self,
        keep: Callable[[Run, Diagnosis], T],
        keys: Collection[int] | None = None,
        *,
        pools: Pools = WHOLE_STORE,
        blind: bool = False,
        memo: dict[bytes, T] | None = None,
    ) -> Iterator[tuple[int, T]]:
        """Each run's key with `keep(run, diagnosis)`, in order. A run that trips the engine is tallied.

        `keep` runs in a worker, so it and its result must be picklable. With `blind`, successful runs are
        diagnosed as if their outcome were unknown. `memo` saves the work for a caller that asks again.
        """
        keys = self.chosen() if keys is None else keys
        plans = partial(self.planner.plans, keys, pools, blind)
        progress, known = Progress(len(keys), all_read=True), {} if memo is None else memo

        def cases(group: list[Plan]) -> list[StoredCase]:
            return self.planner.cases(plan for plan in group if plan.basis not in known)

        with self._workers() as workers:
            self._make_twins(workers, plans(), () if blind else set(keys), progress)
            for group, made in in_order(workers, self.job, partial(keep_each, keep), _groups(plans()), cases):
                progress.diagnosed += len(group)
                self.manner.on_progress(progress)
                for case, result in made:
                    if isinstance(result, InputError):
                        self.inputs.tally.add_error(result)
                    elif case.basis:
                        known[case.basis] = result
                yield from ((plan.head.key, known[plan.basis]) for plan in group if plan.basis in known)
                if memo is None:
                    known.clear()

    def facts(
        self, memo: dict[bytes, RunFacts] | None = None, keys: Collection[int] | None = None
    ) -> Iterator[tuple[int, RunFacts]]:
        """What `find_patterns` takes. Successes are diagnosed blind, so that it can count a cause in them."""
        return self.map(facts_of, keys, blind=True, memo=memo)

    def sides(
        self, before: Iterable[int], after: Iterable[int], memo: dict[bytes, RunFacts] | None = None
    ) -> Iterator[tuple[bool, RunFacts]]:
        """What `compare` takes. A task's twins are the earlier version's wherever it has any."""
        pools = (set(before), set(after))
        wanted = [key for key in self.chosen() if key in pools[0] or key in pools[1]]
        for key, facts in self.map(facts_of, wanted, pools=pools, memo=memo):
            yield from ((later, facts) for later in (False, True) if key in pools[later])

    def refresh(self, keys: Sequence[int] | None = None, workers: Workers | None = None) -> None:
        """Save the diagnoses of these runs, or else of all that are stale, for lists and later readers."""
        keys = self.planner.stale() if keys is None else keys
        progress = Progress(len(keys), all_read=True)
        with nullcontext(workers) if workers else self._workers() as working:
            done = self._make_twins(working, self.planner.plans(keys), set(keys), progress)
            progress.diagnosed = len(done)
            groups = _groups(self.planner.plans(key for key in keys if key not in done))
            for _, made in in_order(working, self.job, work_out, groups, self.planner.cases):
                self.planner.save([worked for _, worked in made])
                for error in filter(None, (worked.error for _, worked in made)):
                    self.inputs.tally.add_error(error)
                progress.diagnosed += len(made)
                self.manner.on_progress(progress)

    def _make_twins(
        self, workers: Workers, plans: Iterable[Plan], wanted: Container[int], progress: Progress
    ) -> set[int]:
        """Work out the twins that the plans lack. Those that are `wanted` are diagnosed in the same pass."""

        def cases(twins: list[Head]) -> list[StoredCase]:
            found = self.planner.cases(self.planner.plans(twin.key for twin in twins if twin.key in wanted))
            with suppress(NoSuchRun):
                found += (StoredCase(t, self.store.packed(t.key)) for t in twins if t.key not in wanted)
            return found

        done: set[int] = set()
        groups = run_groups(self.planner.missing_twins(plans), lambda twin: twin.steps)
        with suppress(StoreError):  # Where they cannot be saved, each is made when it is needed.
            for _, made in in_order(workers, self.job, work_out, groups, cases):
                self.planner.save([worked for _, worked in made])
                done.update(worked.head.key for _, worked in made if worked.diagnosis)
                self.manner.on_progress(progress)
        return done

    def _workers(self) -> closing[Workers]:
        return closing(open_workers(self.job, self.manner.jobs, self.manner.cluster))


def _groups(plans: Iterable[Plan]) -> Iterator[list[Plan]]:
    return run_groups(plans, lambda plan: plan.head.steps)
