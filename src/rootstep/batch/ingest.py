"""Fills a store: first the runs of each new or changed file, then each diagnosis that is stale.

Both are saved as they come, so an ingestion that is killed goes on from where it was. Only this process
touches the store, because a forked worker cannot safely use SQLite on a file that its parent has open.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from msgspec.structs import replace

from rootstep.batch.job import Job
from rootstep.batch.pipeline import Progress
from rootstep.batch.scheduling import file_groups, in_order
from rootstep.batch.workers import Processes, Task, all_cores
from rootstep.errors import InputError
from rootstep.insights.causes import pattern_key
from rootstep.readers.discovery import Input
from rootstep.readers.reading import ReadOptions
from rootstep.readers.tally import Tally
from rootstep.store import Store
from rootstep.store.files import FileRecord, digest_options, put_file, read_file, unchanged
from rootstep.store.records import Case, DiagnosisRecord
from rootstep.store.store import Change, batched

_RUNS_A_TASK = 32


def ingest(
    store: Store,
    files: Iterable[Input],
    options: ReadOptions,
    tally: Tally,
    *,
    jobs: int | None = None,
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Counter[Change]:
    """Store and diagnose the files' runs, and count how many were new, changed and unchanged."""
    job = replace(store_job(store), options=options)
    with closing(Processes(job, jobs or all_cores())) as workers:
        ingestion = _Ingestion(store, workers, job, tally, on_progress)
        ingestion.read(files, digest_options(options))
        ingestion.diagnose()
    return ingestion.changes


class _Ingestion:
    def __init__(
        self,
        store: Store,
        workers: Processes,
        job: Job[None],
        tally: Tally,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.changes: Counter[Change] = Counter()
        self._store = store
        self._workers = workers
        self._job = job
        self._tally = tally
        self._on_progress = on_progress

    def read(self, files: Iterable[Input], options_digest: bytes) -> None:
        groups = file_groups(self._changed(files, options_digest))
        for records in self._map(partial(_read, options_digest), groups):
            with self._store.database.writing():
                for record in records:
                    self.changes.update(put_file(self._store, record))
            for record in records:
                self._account(record)
            self._on_progress(Progress(self._tally.runs))

    def diagnose(self) -> None:
        stale = self._store.stale()
        progress = Progress(len(stale), all_read=True)
        for records in self._map(examine_cases, map(self._store.cases, batched(stale, _RUNS_A_TASK))):
            progress.diagnosed += self._store.save(records)
            self._on_progress(progress)
            for error in filter(None, (record.error for record in records)):
                self._tally.add_error(error)

    def _changed(self, files: Iterable[Input], options_digest: bytes) -> Iterator[Input]:
        # Reading the store's own files and closing them would release SQLite's locks.
        own = {f"{self._store.database.path}{ending}" for ending in ("", "-wal", "-shm")}
        for file in files:
            if stamp := unchanged(self._store, file, options_digest):
                self.changes["unchanged"] += stamp.runs
                self._tally.runs += stamp.runs
                self._tally.matched_lines.update(stamp.outcome_lines)
            elif os.path.realpath(file.source) not in own:
                yield file

    def _account(self, record: FileRecord) -> None:
        self._tally.runs += len(record.runs)
        self._tally.matched_lines.update(record.outcome_lines)
        for other in record.others:
            if isinstance(other, InputError):
                self._tally.add_error(other)
            else:
                self._tally.passed_over += 1

    def _map(self, task: Task, groups: Iterable[list[Any]]) -> Iterator[list[Any]]:
        return (results for _, results in in_order(self._workers, self._job, task, groups))


def _read(options_digest: bytes, job: Job[None], files: list[Input]) -> list[FileRecord]:
    return [read_file(file, job.options, options_digest) for file in files]


def examine_cases(job: Job[None], cases: list[Case]) -> list[DiagnosisRecord]:
    return [case.examine(job.settings, job.weights, pattern_key) for case in cases]


def store_job(store: Store) -> Job[None]:
    return Job(_keep_nothing, settings=store.settings, weights=store.weights)


def _keep_nothing(*_: object) -> None:
    """The tasks here make their own results."""
