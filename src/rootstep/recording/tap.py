"""Stands in for a model's stream: the same objects, one at a time, and nothing read ahead."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from rootstep.recording.replies import has_stopped
from rootstep.recording.turns import ModelTurn


class Tap:
    """A stream that shows each of its parts to a model turn."""

    def __init__(self, stream: Any, turn: ModelTurn) -> None:
        self._manager = self._stream = stream
        self._turn = turn
        turn.reply.is_streamed = True
        self._iterator: Any = None
        self._started = time.perf_counter()

    def __getattr__(self, name: str) -> Any:
        stream = object.__getattribute__(self, "_stream")
        member = getattr(stream, name)
        if name not in ("get_final_response", "until_done") or not hasattr(stream, "get_final_response"):
            return member

        # These read to the end past the tap, and that stream shows no snapshot, so the tap reads first.
        def drained() -> Any:
            deque(self, maxlen=0)
            return member()

        async def drained_async() -> Any:
            async for _ in self:
                pass
            return await member()

        return drained_async if hasattr(stream, "__aiter__") else drained

    def __iter__(self) -> "Tap":
        if self._iterator is None:
            self._iterator = iter(self._stream)
        return self

    def __next__(self) -> Any:
        try:
            part = next(self.__iter__()._iterator)
        except BaseException as error:
            self._end(error)
            raise
        self._turn.absorb(part)
        return part

    def __aiter__(self) -> "Tap":
        if self._iterator is None:
            self._iterator = aiter(self._stream)
        return self

    async def __anext__(self) -> Any:
        try:
            part = await anext(self.__aiter__()._iterator)
        except BaseException as error:
            self._end(error)
            raise
        self._turn.absorb(part)
        return part

    def __enter__(self) -> "Tap":
        try:
            self._stream = self._manager.__enter__()
        except BaseException as error:
            self._end(error)
            raise
        return self

    def __exit__(self, *error: Any) -> Any:
        self._end()
        return self._manager.__exit__(*error)

    async def __aenter__(self) -> "Tap":
        try:
            self._stream = await self._manager.__aenter__()
        except BaseException as error:
            self._end(error)
            raise
        return self

    async def __aexit__(self, *error: Any) -> Any:
        self._end()
        return await self._manager.__aexit__(*error)

    def close(self) -> Any:
        self._end()
        return self._stream.close()

    def __del__(self) -> None:
        self._end()

    def _end(self, error: BaseException | None = None) -> None:
        failed = error is not None and not isinstance(error, StopIteration | StopAsyncIteration)
        if not failed and not self._turn.reply.is_whole:
            self._catch_up()
        self._turn.end(
            type(error).__name__ if failed else None, round(time.perf_counter() - self._started, 6)
        )

    def _catch_up(self) -> None:
        """Take the reply from the SDK's snapshot, since helpers such as `text_stream` read past the tap."""
        for name in ("current_message_snapshot", "current_completion_snapshot"):
            with suppress(Exception):
                snapshot = getattr(self._stream, name)
                # A snapshot closes the braces of half a call, which would then pass for whole.
                if has_stopped(snapshot) or not self._turn.reply.calls:
                    self._turn.replace_reply(snapshot)
