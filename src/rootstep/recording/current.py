"""Finds the run that a decorated tool's call belongs to, and the gates that must check it."""

import functools
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from rootstep.errors import RootstepError
from rootstep.recording.calls import Caller
from rootstep.recording.journal import Journal
from rootstep.recording.steps import Watcher

_REMEDY = "Use `@run.tool`, or give the thread or task of each job its run's `contextvars.copy_context()`"

_blocks: ContextVar[tuple[Caller, ...]] = ContextVar("rootstep_blocks", default=())
"""The `with` blocks around the running code, innermost first."""
_open_runs: set[Journal] = set()
"""Each run whose `with` block is open."""
_guarded: WeakValueDictionary[int, Caller] = WeakValueDictionary()
"""Each unfinished run whose gate may hold a call up, by its journal's `id`."""
_supervisor: Caller | None = None


def begin(caller: Caller) -> None:
    if caller.is_guarded:
        _guarded[id(caller.journal)] = caller


def finish(journal: Journal) -> None:
    _guarded.pop(id(journal), None)


def enter(caller: Caller) -> None:
    _follow_thread_pools()
    _blocks.set((caller, *_blocks.get()))
    caller.opener = _task()
    if caller.agent is None:
        _open_runs.add(caller.journal)


def leave(caller: Caller) -> None:
    if caller.agent is None:
        _open_runs.discard(caller.journal)
    _blocks.set(tuple(other for other in _blocks.get() if other is not caller))


def supervise(caller: Caller) -> None:
    """Give this process to one run: its gate checks every call, and it takes those of no other run."""
    global _supervisor
    _supervisor = caller
    _blocks.set(())
    _open_runs.clear()
    _guarded.clear()


def place(tool: str, bound: Caller | None) -> tuple[Caller | None, list[Watcher]]:
    """Return the caller to record a call under, and the gates to ask. `bound` is that of `@run.tool`."""
    inherited = _blocks.get()
    blocks = [block for block in inherited if block.journal in _open_runs or block.journal.outcome is None]
    caller = bound or (inherited[0] if inherited and inherited[0] in blocks else None)
    if caller is None:
        _report_stray(tool, inherited)
    elif bound is None and (len(_open_runs) > 1 or _guarded):
        _report_worker(tool, blocks)
    watchers = [_supervisor.watcher] if _supervisor and _supervisor.watcher else []
    # A recording with no gate of its own is no way round the gate of the run that it is made in.
    for nearest in (caller, *blocks):
        if nearest and nearest.watcher:
            watchers.append(nearest.watcher)
            break
    return caller or _supervisor, watchers


def _report_stray(tool: str, inherited: tuple[Caller, ...]) -> None:
    """Refuse a call from outside every block if it may be a guarded run's, or note it as a gap."""
    if _guarded or any(block.is_guarded for block in inherited):
        raise _refusal(tool, "it comes from outside that run's `with` block, or after its end")
    for journal in _open_runs.copy():
        journal.count_error()
        journal.faults.warn("thread", f"`{tool}` ran in a thread or task of no run, unrecorded. {_REMEDY}")


def _report_worker(tool: str, blocks: list[Caller]) -> None:
    """Refuse or warn of a call from a task that nothing awaits, which may be serving another run."""
    task = _task()
    # Whatever awaits a task leaves a callback on it, and asyncio has no public way to ask.
    if task is blocks[0].opener or getattr(task, "_callbacks", True):
        return
    if _guarded and not any(block.is_guarded for block in blocks):
        raise _refusal(tool, "it comes from a task that nothing awaits, which runs may share")
    if not _open_runs <= {block.journal for block in blocks}:
        doubt = f"`{tool}` ran in a task that nothing awaits, and is filed under the run that started it"
        blocks[0].journal.faults.warn("task", f"{doubt}. If runs share that task, this is wrong. {_REMEDY}")


def _refusal(tool: str, cause: str) -> RootstepError:
    return RootstepError(
        f"`{tool}` was not run: it may be a guarded run's call, and cannot be checked, as {cause}. {_REMEDY}"
    )


def _task() -> object:
    """Return the running asyncio task, if any, without importing asyncio."""
    try:
        return sys.modules["asyncio"].current_task()
    except (AttributeError, KeyError, RuntimeError):
        return None


@functools.cache
def _follow_thread_pools() -> None:
    """Keep work that a run gives to a thread pool in that run. No other context variable is passed on."""
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_in_run(pool: Any, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters pickles its work.
        if (blocks := _blocks.get()) and type(pool).__name__ != "InterpreterPoolExecutor":
            work = functools.partial(_run_within, blocks, work)
        return submit(pool, work, *args, **kwargs)

    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign]


def _run_within(blocks: tuple[Caller, ...], work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = _blocks.set(blocks)
    try:
        return work(*args, **kwargs)
    finally:
        _blocks.reset(token)
