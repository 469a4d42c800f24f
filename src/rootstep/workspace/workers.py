"""Where a job's tasks run: in this process, or in one process a core."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from rootstep.garbage import collect_rarely
from rootstep.readers.registry import built_in
from rootstep.workspace.job import Job

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

Task: TypeAlias = Callable[[Job, list[Any]], list[Any]]
Wait: TypeAlias = Callable[[], list[Any]]

_MOST_ON_WINDOWS = 61


class WorkerDied(Exception):
    """A task was lost with the process that had it."""


class Workers(Protocol):
    count: int
    """How many tasks run at once."""

    @property
    def idle(self) -> bool:
        """No worker has been started, so a last small task is quicker done here."""

    def submit(self, task: Task, items: list[Any]) -> Wait:
        """Start `task(job, items)`. Calling the result waits for it."""

    def close(self) -> None: ...


def all_cores() -> int:
    """Those that this process may use, which in a container can be fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def open_workers(job: Job, count: int | None, cluster: str | None = None) -> Workers:
    if cluster is None:
        return Processes(job, count or all_cores())
    from rootstep.workspace.cluster import Cluster

    return Cluster(job, cluster)


class Processes:
    """Local workers, started by the first task. With a count of one there are none."""

    def __init__(self, job: Job, count: int) -> None:
        self.count = min(count, _MOST_ON_WINDOWS) if sys.platform == "win32" else count
        self._job = job
        self._pool: ProcessPoolExecutor | None = None

    @property
    def idle(self) -> bool:
        return self._pool is None

    def submit(self, task: Task, items: list[Any]) -> Wait:
        if self.count == 1:
            return lambda: task(self._job, items)
        self._pool = self._pool or _start_pool(self._job, self.count)
        with _noticing_deaths(), _interrupts_held():
            future = self._pool.submit(_Worker.run, task, items)
        return _noticing_deaths()(future.result)

    def close(self) -> None:
        if self._pool:
            # An interrupted shutdown leaves workers that Python then waits for, for ever, as it exits.
            with _interrupts_held():
                self._pool.shutdown(cancel_futures=True)


def _start_pool(job: Job, count: int) -> "ProcessPoolExecutor":
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # A fork shares the imports, which are most of a start. It is safe only on Linux, and with one thread.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    if can_fork:
        _ = job.engine, built_in()  # Loads the detectors and the readers once for all workers.
    return ProcessPoolExecutor(count, get_context("fork" if can_fork else "spawn"), _Worker.start, (job,))


@contextmanager
def _noticing_deaths() -> Iterator[None]:
    from concurrent.futures import BrokenExecutor

    try:
        yield
    except BrokenExecutor as error:
        raise WorkerDied from error


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C waits. A worker that starts meanwhile inherits this, until it has set its own handler."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    """The state of a worker process."""

    job: Job
    busy = False
    interrupted = False

    @classmethod
    def start(cls, job: Job) -> None:
        cls.job = job
        signal.signal(signal.SIGINT, cls._interrupt)
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
        threading.Thread(target=cls._end_with_parent, daemon=True).start()
        gc.freeze()
        collect_rarely()

    @classmethod
    def run(cls, task: Task, items: list[Any]) -> list[Any]:
        try:
            cls.busy = True
            if cls.interrupted:
                raise KeyboardInterrupt
            return task(cls.job, items)
        finally:
            cls.busy = False

    @classmethod
    def _interrupt(cls, *_: object) -> None:
        """Only a task is stopped. A worker stopped halfway through a message would hang the pool."""
        cls.interrupted = True
        if cls.busy:
            raise KeyboardInterrupt

    @staticmethod
    def _end_with_parent() -> None:
        from multiprocessing import parent_process

        if parent := parent_process():
            parent.join()
            os._exit(1)
