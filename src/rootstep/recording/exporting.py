"""Hands redacted lines to the user's exporter, on a thread of its own, where it holds up nothing."""

import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import NamedTuple, TypeAlias

from rootstep.recording.faults import Faults

Exporter: TypeAlias = Callable[[str, bytes], object]
"""Takes a run's id and some whole lines of its file. It may be async, and returns False to reject them."""
_Key: TypeAlias = tuple[int, int]


class _QueuedLines(NamedTuple):
    run: str
    chunks: list[bytes]
    faults: Faults


class _Queue(threading.Thread):
    """Sends one exporter's batches in order, and ends when none is left."""

    def __init__(self, exporter: Exporter, key: _Key) -> None:
        super().__init__(name="rootstep-export", daemon=True)
        self.batches: deque[_QueuedLines] = deque()
        self.size_bytes = 0
        self._exporter, self._key = exporter, key

    def run(self) -> None:
        while True:
            with _lock:
                if not self.batches:
                    del _queues[self._key]
                    return
            _send(self._exporter, self.batches[0])
            with _lock:
                self.size_bytes -= sum(map(len, self.batches.popleft().chunks))


_lock = threading.RLock()
_queues: dict[_Key, _Queue] = {}


def export(exporter: Exporter, run: str, chunks: list[bytes], faults: Faults, queue_bytes: int) -> None:
    """Queue the chunks for the exporter, unless it is more than `queue_bytes` behind."""
    # The same for each mention of `client.send`, although each makes a new bound method.
    key = id(getattr(exporter, "__self__", None)), id(getattr(exporter, "__func__", exporter))
    batch = _QueuedLines(run, chunks, faults)
    try:
        with _lock:
            if (queue := _queues.get(key)) is None:
                queue = _Queue(exporter, key)
                queue.start()
                _queues[key] = queue
            if queue.size_bytes <= queue_bytes:
                queue.batches.append(batch)
                queue.size_bytes += sum(map(len, chunks))
                return
        faults.warn("exporter", "the exporter does not keep up, so its copy of the run is incomplete")
    except RuntimeError:  # From 3.12 on, Python starts no thread while it exits.
        _send(exporter, batch)


def wait(timeout_s: float) -> None:
    """Give the exporters a last moment before the process exits."""
    deadline = time.monotonic() + timeout_s
    for queue in list(_queues.values()):
        queue.join(max(deadline - time.monotonic(), 0))
        for batch in list(queue.batches)[:1]:
            batch.faults.warn("exporter", "the exporter hangs, so its copy of the run is incomplete")


def forget() -> None:
    """Drop what is waiting, which after a fork is the parent's to send."""
    global _lock
    _lock = threading.RLock()
    _queues.clear()


def _send(exporter: Exporter, batch: _QueuedLines) -> None:
    for chunk in batch.chunks:
        try:
            accepted = exporter(batch.run, chunk)
            if isinstance(accepted, Coroutine):
                import asyncio

                accepted = asyncio.run(accepted)
            if accepted is False:
                batch.faults.warn("exporter", "the exporter rejected part of the run")
        except BaseException as error:
            batch.faults.warn("exporter", f"the exporter raised {type(error).__name__}, and misses lines")
