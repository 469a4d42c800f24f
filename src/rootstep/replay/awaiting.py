"""Lets a replay's plain calls run async tools and models to their end."""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

_AGENT_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("agent_loop", default=None)
_WRONG_LOOP = ("different loop", "different event loop")


class HarnessFault(BaseException):
    """A tool could not be run. No `Exception`, so that nothing hands it to the model as the tool's answer."""


def run_agent(outcome: Awaitable[object]) -> object:
    """Await the user's async function, and lend its loop to the threads that it starts."""

    async def lending() -> object:
        _AGENT_LOOP.set(asyncio.get_running_loop())
        return await outcome

    return asyncio.run(lending())


def finished(value: Any) -> Any:
    """Return a function's value once its work is done: an awaitable's result, or a generator's items."""
    if inspect.isasyncgen(value):
        value = _drained(value)
    while inspect.isawaitable(value):
        try:
            value = asyncio.run_coroutine_threadsafe(_awaited(value), _free_loop()).result()
        except RuntimeError as error:
            if any(words in str(error) for words in _WRONG_LOOP):
                remedy = "call `continue_chat` or `fork.call` through `await asyncio.to_thread(...)`"
                raise HarnessFault(f"async code needs your function's own event loop: {remedy}") from error
            raise
    return list(value) if inspect.isgenerator(value) else value


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


async def _drained(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]


def _free_loop() -> asyncio.AbstractEventLoop:
    """Return the agent's loop, or a spare one if it has none or this very call holds it up."""
    own, blocked = _AGENT_LOOP.get(), None
    with suppress(RuntimeError):
        blocked = asyncio.get_running_loop()
    return own if own is not None and blocked is None else _spare_loop(os.getpid(), blocked)


@cache
def _spare_loop(process: int, blocked: asyncio.AbstractEventLoop | None) -> asyncio.AbstractEventLoop:
    """Return a running loop. It is kept, as a client's connections belong to the loop that opened them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
