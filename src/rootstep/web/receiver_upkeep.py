"""What follows an acknowledgement: traces become runs, and runs get their diagnoses.

The store itself says what is left to do, so a server that starts takes up what the last one left. The work is
done in other processes, where it does not hold up requests.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from rootstep.errors import RootstepError
from rootstep.store import Store
from rootstep.store.assembly import Assembly, assemble, backlog, save_assembly, waiting_traces
from rootstep.store.inbox import Inbox
from rootstep.workspace.job import Job
from rootstep.workspace.workers import Processes, Wait, WorkerDied, all_cores
from rootstep.workspace.workspace import Workspace

_MOST_WORKERS = 4
_SMALLEST_SHARE = 8
_RECORDS_A_TASK = 2000
_RUNS_A_TASK = 64
_IDLE_S = 1
"""Other processes write to the store too, and wake nobody."""
_DIAGNOSE_EVERY_S = 1
"""Listing new runs comes first, but a flood of them must not stop all diagnosis."""
_SWEEP_EVERY_S = 0.5
_RETRY_S = 5
_COMPLAIN_EVERY_S = 60


class _Started(NamedTuple):
    traces: list[str]
    wait: Wait
    missed: list[Assembly]
    """Those that were saved since it began, which it may not have seen."""


class RunMaker:
    def __init__(self, workspace: Workspace, inbox: Inbox, warn: Callable[[str], None]) -> None:
        self.backlog = 0
        """Spans and log records that were in no run at the last look."""
        self._workspace, self._store = workspace, workspace.store
        self._inbox = inbox
        self._warn = warn
        self._thread = threading.Thread(target=self._run, name="upkeep")
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._last_complaint = ("", 0.0)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join()

    def complain(self, message: str) -> None:
        """Warns of a fault, but of a lasting one, such as a full disk, only now and then."""
        last, when = self._last_complaint
        if message != last or time.monotonic() > when + _COMPLAIN_EVERY_S:
            self._last_complaint = (message, time.monotonic())
            self._warn(message)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(Processes(self._workspace.job, min(all_cores(), _MOST_WORKERS))) as workers:
                    self._work(workers)
            except (Exception, KeyboardInterrupt) as error:
                # Ctrl-C reaches the worker too, a moment before this thread is told to stop.
                if not self._stopping.wait(_RETRY_S):
                    self.complain(f"spans are kept, but their runs are held up: {_cause(error)}")

    def _work(self, workers: Processes) -> None:
        diagnose_by = sweep_by = 0.0
        started: deque[_Started] = deque()
        while not self._stopping.is_set():
            self._woken.clear()
            if time.monotonic() > sweep_by:
                self._inbox.sweep()
                sweep_by = time.monotonic() + _SWEEP_EVERY_S
            busy = self._assemble(workers, started)
            if not busy or time.monotonic() > diagnose_by:
                busy = self._diagnose(workers, _SMALLEST_SHARE if busy else _RUNS_A_TASK) or busy
                diagnose_by = time.monotonic() + _DIAGNOSE_EVERY_S
            if not busy:
                self._woken.wait(_IDLE_S)

    def _assemble(self, workers: Processes, started: deque[_Started]) -> bool:
        """Saves the oldest task's runs. One task more than there are workers keeps them busy meanwhile."""
        self.backlog = backlog(self._store)
        task = partial(_assemble, str(self._store.database.path))
        while len(started) <= workers.count:
            taken = {trace for each in started for trace in each.traces}
            if not (traces := waiting_traces(self._store, _RECORDS_A_TASK, taken)):
                break
            started.append(_Started(traces, workers.submit(task, traces), []))
        if not started:
            return False
        oldest = started.popleft()
        [assembly] = oldest.wait()
        # One that is dropped leaves its traces waiting, and their next task sees what the others saved.
        if not any(map(assembly.overlaps, oldest.missed)):
            save_assembly(self._store, assembly)
            for later in started:
                later.missed.append(assembly)
            for error in assembly.errors:
                self.complain(str(error))
        return True

    def _diagnose(self, workers: Processes, runs_a_task: int) -> bool:
        stale = self._workspace.planner.stale(runs_a_task * workers.count)
        errors = self._workspace.inputs.tally.errors
        self._workspace.refresh(stale, workers)
        while errors:
            self.complain(str(errors.pop(0)))
        return bool(stale)


def _assemble(path: str, job: Job, traces: list[str]) -> list[Assembly]:
    """Makes runs in a worker, which may open the store because it was spawned and not forked."""
    with Store(path, job.settings) as store:
        return [assemble(store, traces)]


def _cause(error: BaseException) -> str:
    if isinstance(error, WorkerDied):
        return "the worker process died, perhaps for want of memory"
    # Any other exception's own text may quote a run.
    return str(error) if isinstance(error, RootstepError) else f"internal error ({type(error).__name__})"
