"""Finds the run that a decorated tool's call belongs to, and the gates that must check it."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from rootstep.errors import RootstepError
from rootstep.recording.calls import Caller
from rootstep.recording.journal import Journal
from rootstep.recording.steps import Watcher

_REMEDY = "Use `@run.tool`, or start the thread with `contextvars.copy_context().run`"

_blocks: ContextVar[tuple[Caller, ...]] = ContextVar("rootstep_blocks", default=())
"""The `with` blocks around the running code, innermost first."""
_open_runs: dict[Caller, int] = {}
"""Each run whose `with` block is open, and the thread that opened it."""
_guarded: WeakValueDictionary[int, Caller] = WeakValueDictionary()
"""Each unfinished run whose gate may hold a call up, by its journal's `id`."""
_supervisor: Caller | None = None


def begin(caller: Caller) -> None:
    if caller.watcher and not getattr(caller.watcher.gate, "shadow", False):
        _guarded[id(caller.journal)] = caller


def finish(journal: Journal) -> None:
    _guarded.pop(id(journal), None)


def enter(caller: Caller) -> None:
    _follow_thread_pools()
    _blocks.set((caller, *_blocks.get()))
    if caller.agent is None:
        _open_runs[caller] = threading.get_ident()


def leave(caller: Caller) -> None:
    _open_runs.pop(caller, None)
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
    blocks = _blocks.get()
    caller = bound or (blocks[0] if blocks else None)
    if caller is None:
        _report_stray(tool)
    watchers = [_supervisor.watcher] if _supervisor and _supervisor.watcher else []
    # A recording with no gate of its own is no way round the gate of the run that it is made in.
    for nearest in (caller, *blocks):
        if nearest and nearest.watcher:
            watchers.append(nearest.watcher)
            break
    return caller or _supervisor, watchers


def _report_stray(tool: str) -> None:
    """Refuse a call from outside every block if it may be a guarded run's, or note it as a gap."""
    if _guarded:
        raise RootstepError(
            f"`{tool}` was not run: a guarded run is open, and this call comes from outside its `with` "
            f"block, so it cannot be checked. {_REMEDY}"
        )
    runs = _open_runs.copy()
    if threading.get_ident() not in runs.values():
        for run in runs:
            run.journal.count_error()
            run.journal.faults.warn("thread", f"`{tool}` ran on a thread of no run, unrecorded. {_REMEDY}")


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
