"""A job's tasks on Dask distributed. The scheduler runs again whatever a lost worker had."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from rootstep.errors import InputError, RootstepError, needs_extra
from rootstep.readers.discovery import Input
from rootstep.store.files import FileRecord
from rootstep.workspace.job import Job
from rootstep.workspace.workers import Task, Wait, WorkerDied

_CONNECT_S = 10
_FIRST_WORKER_S = 60


class VersionMismatch(Exception):
    """A worker would diagnose differently."""


class Cluster:
    idle = False

    def __init__(self, job: Job, address: str) -> None:
        with needs_extra("cluster"):
            import distributed
            from distributed.comm.addressing import get_address_host_port

        self._address = address
        self._client: Any = None
        # Dask logs tracebacks for what it also raises.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            # A client that is given a malformed address takes 20 seconds to give up.
            get_address_host_port(address)
            self._client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except (OSError, ValueError) as error:
            cause = "has no workers" if self._client else f"cannot be reached ({error})"
            self.close()
            raise RootstepError(f"the Dask scheduler at {address} {cause}") from error
        self.count: int = sum(self._client.nthreads().values())
        # As a task's result, unlike scattered data, the job is sent once and survives the loss of a worker.
        self._job = self._client.submit(_arrive, job, job.engine, pure=False)
        self._folder = os.path.join(os.getcwd(), "")  # noqa: PTH109, PTH118
        try:
            self._job.result()
        except Exception as error:  # Whatever a worker or the scheduler raised as it unpacked the job.
            self.close()
            raise RootstepError(
                f"the cluster at {address} cannot run this ({type(error).__name__}). Its scheduler and"
                " workers need this version of Rootstep, with the same plugins"
            ) from error

    def submit(self, task: Task, items: list[Any]) -> Wait:
        with self._noticing_losses():
            future = self._client.submit(_run, self._job, _Order(task, items, self._folder), pure=False)
        wait: Wait = self._noticing_losses()(future.result)
        return wait

    @contextmanager
    def _noticing_losses(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except KilledWorker as error:
            raise WorkerDied from error
        except (CancelledError, ClosedClientError, OSError) as error:
            raise RootstepError(f"lost the Dask scheduler at {self._address}") from error

    def close(self) -> None:
        if self._client:
            self._client.close()


class _Order:
    """Dask searches plain containers for tasks and keys. It leaves this alone."""

    def __init__(self, task: Task, items: list[Any], folder: str) -> None:
        self.task = task
        self.items = items
        self.folder = folder
        """The client's working folder, with its final separator."""


def _arrive(job: Job, engine: str) -> Job:
    if job.engine != engine:
        raise VersionMismatch
    return job


def _run(job: Job, order: _Order) -> list[Any]:
    """A relative path is the client's, and the results name it as the client did."""
    results, folder = [], order.folder
    for item in order.items:
        if isinstance(item, Input) and item.data is None and not os.path.isabs(item.source):  # noqa: PTH117
            located = replace(item, source=folder + item.source, root=item.root and folder + item.root)
            results += [_relative(record, folder) for record in order.task(job, [located])]
        else:
            results += order.task(job, [item])
    return results


def _relative(record: FileRecord, folder: str) -> FileRecord:
    runs = [replace(run, source=run.source.removeprefix(folder)) for run in record.runs]
    others = [
        InputError(e.source.removeprefix(folder), e.cause, e.line) if isinstance(e, InputError) else e
        for e in record.others
    ]
    return replace(record, source=record.source.removeprefix(folder), runs=runs, others=others)
