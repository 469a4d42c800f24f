"""What a worker does: read files, or diagnose runs. All of it can be pickled."""

import pickle
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import Twin, Weights, as_twin, contained, engine_id, examine, twin_key
from rootstep.errors import InputError
from rootstep.model import Diagnosis, Run
from rootstep.readers.discovery import Input
from rootstep.readers.reading import PassedOver, ReadOptions, read_input
from rootstep.settings import Settings

T = TypeVar("T")


class Parcel:
    """A run that is packed when it first leaves its process, and passes through others unopened."""

    def __init__(self, content: Run | bytes) -> None:
        self._content = content

    def open(self) -> Run:
        return pickle.loads(self._content) if isinstance(self._content, bytes) else self._content

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._content if isinstance(self._content, bytes) else pickle.dumps(self._content),)


class Pending(Struct, frozen=True):
    """A run that has been read, with what it takes to schedule it."""

    parcel: Parcel
    source: str
    steps: int
    is_twin: bool
    """It succeeded, and has yet to be noted among the twins of its task."""
    task: str | None
    """Its `twin_key`, if twins are wanted."""
    agent: str | None
    outcome_line: int | None
    twins: tuple[Twin, ...] | None
    """None until all the successful runs of the input are known."""
    later: bool = False


class Done(Struct, Generic[T], frozen=True):
    """What the job made of one run."""

    value: T
    id: str
    source: str
    outcome_line: int | None = None
    """The row of the outcomes file that named the run."""
    later: bool = False
    """It is from the later of two inputs."""


class Unwanted(Struct, frozen=True):
    """A run that was read, and served at most as a twin."""

    outcome_line: int | None


Entry: TypeAlias = Pending | Done[T] | Unwanted | InputError | PassedOver
Made: TypeAlias = tuple[Done[T] | Unwanted | InputError | None, Twin | None]
"""A run's result, unless it must wait for its twins, and the run as a twin, if it is one."""


class Job(Struct, Generic[T], frozen=True, dict=True):
    """How to read and diagnose runs, and what to keep of each."""

    keep: Callable[[Run, Diagnosis], T]
    """It runs in the worker, so that only what it returns crosses processes."""
    options: ReadOptions = ReadOptions()
    settings: Settings = Settings()
    weights: Weights | None = None
    twins: bool = True
    blind: bool = False
    """Diagnose successful runs as if their outcome were unknown, so that they too are contrasted."""
    wanted: Callable[[str], bool] | None = None
    """Says by its id whether a run is to be diagnosed. The others still serve as twins."""

    @cached_property
    def engine(self) -> str:
        return engine_id(self.settings, self.weights)


def read_lazily(job: Job[T], files: list[Input]) -> Iterator[Entry[T]]:
    for file in files:
        for item in read_input(file, job.options):
            yield _pending(job, item) if isinstance(item, Run) else item


def read_files(job: Job[T], files: list[Input]) -> list[Entry[T]]:
    return list(read_lazily(job, files))


def diagnose_runs(job: Job[T], runs: list[Pending]) -> list[Made[T]]:
    return [_diagnose(job, pending) for pending in runs]


def _pending(job: Job[T], run: Run) -> Pending:
    task = twin_key(run) if job.twins else None
    is_twin = task is not None and run.outcome == "succeeded" and run.replay_of is None
    waits = task is not None and (job.blind or run.outcome != "succeeded")
    row = job.options.outcomes.row_for(run)
    line = row.line if row else None
    return Pending(
        Parcel(run), run.source, len(run.steps), is_twin, task, run.agent, line, None if waits else ()
    )


def _diagnose(job: Job[T], pending: Pending) -> Made[T]:
    run = pending.parcel.open()
    try:
        with contained(run):
            if job.wanted and not job.wanted(run.id):
                return Unwanted(pending.outcome_line), as_twin(run, job.settings) if pending.is_twin else None
            if pending.twins is None:
                return None, as_twin(run, job.settings)
        seen = replace(run, outcome="unknown") if job.blind and run.outcome == "succeeded" else run
        diagnosis, twin = examine(
            seen, twins=pending.twins, settings=job.settings, weights=job.weights, as_twin=pending.is_twin
        )
    except InputError as error:
        return error, None
    return Done(job.keep(run, diagnosis), run.id, run.source, pending.outcome_line, pending.later), twin
