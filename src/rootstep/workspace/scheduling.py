"""Cuts work into tasks, and takes their results back in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

from rootstep.errors import RootstepError
from rootstep.readers.discovery import Input
from rootstep.store.slices import StorePart
from rootstep.workspace.job import Job
from rootstep.workspace.workers import Task, Wait, WorkerDied, Workers

Item = TypeVar("Item")

# A task is about a tenth of a second of work: long beside sending it, and short beside the whole.
_TASK_BYTES = 1 << 19
_TASK_STEPS = 1000
_TASK_ITEMS = 64
_TASKS_AHEAD = 3
"""For each worker."""


def in_order(
    workers: Workers,
    job: Job,
    task: Task,
    work: Iterable[list[Item]],
    work_in: Callable[[list[Item]], list[Any]] = list,
) -> Iterator[tuple[list[Item], list[tuple[Any, Any]]]]:
    """Each chunk, with each item of its work and what the task made of that. A few chunks are taken ahead."""
    started: deque[tuple[list[Item], list[Any], Wait]] = deque()
    items: list[Any] = []
    try:
        for chunk, following in pairwise(chain(filter(None, work), [[]])):
            items = work_in(chunk)
            here = not items or (not following and workers.idle)
            started.append((chunk, items, partial(task, job, items) if here else workers.submit(task, items)))
            while started and (not following or len(started) >= _TASKS_AHEAD * workers.count):
                chunk, items, wait = started.popleft()
                yield chunk, list(zip(items, wait(), strict=True))
    except WorkerDied as error:
        near = f" at or near {items[0].source}" if items else ""
        raise RootstepError(
            f"a worker process died{near}. If it ran out of memory, use fewer --jobs or smaller files"
        ) from error


def file_groups(files: Iterable[Input | StorePart]) -> Iterator[list[Input | StorePart]]:
    return _chunks(files, _size, _TASK_BYTES)


def run_groups(runs: Iterable[Item], steps: Callable[[Item], int]) -> Iterator[list[Item]]:
    return _chunks(runs, steps, _TASK_STEPS)


def _size(file: Input | StorePart) -> int:
    if isinstance(file, StorePart):
        return _TASK_BYTES
    try:
        return 0 if file.passed_over else len(file.data or b"") or Path(file.source).stat().st_size
    except (OSError, ValueError):  # Reading it will say why.
        return 0


def _chunks(items: Iterable[Item], weigh: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    weight = 0
    for item in items:
        chunk.append(item)
        weight += weigh(item)
        if weight >= limit or len(chunk) == _TASK_ITEMS:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk
