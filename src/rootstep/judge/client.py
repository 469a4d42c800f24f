"""Makes a batch's calls: a few at a time, within the cap, and no more once the server seems to be down."""

import asyncio
import threading
from typing import Any

from rootstep.errors import RootstepError
from rootstep.judge.endpoint import Completion, Send, Unanswered
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import Reply, parse
from rootstep.model import Usage

_FAILURES_IN_A_ROW = 3
_LEAST_REPLY_TOKENS = 1_000
_POLL_S = 0.02
_CUT_OFF = "its reply was cut off: lower --effort, or raise --max-tokens"
_ENDINGS: dict[str | None, str] = {"content_filter": "it refused to answer", "length": _CUT_OFF}


class Meter:
    """Counts what a judge spends, against its cap. Batches on several threads can share it."""

    def __init__(self, max_tokens: int | None) -> None:
        self.spent, self.cached_calls = Usage(), 0
        self.cap, self._reserved = max_tokens, 0
        self._lock = threading.Lock()

    async def reserve(self, wanted: int) -> int:
        """Set aside up to so many tokens. Wait for the calls under way, which may use less than theirs."""
        while True:
            with self._lock:
                used = self.spent.input_tokens + self.spent.output_tokens + self._reserved
                granted = wanted if self.cap is None else max(0, min(wanted, self.cap - used))
                if granted == wanted or not self._reserved:
                    self._reserved += granted
                    return granted
            await asyncio.sleep(_POLL_S)

    def settle(self, granted: int, usage: Usage) -> None:
        with self._lock:
            self._reserved -= granted
            self.spent += usage


class Client:
    """What the runs of one batch share. It lives on one event loop."""

    def __init__(self, send: Send, meter: Meter, concurrency: int, reply_tokens: int) -> None:
        self._send, self._meter, self._reply_tokens = send, meter, reply_tokens
        self._slots, self._queue = asyncio.Semaphore(concurrency), asyncio.Lock()
        self._failures = 0
        self._stopped: RootstepError | None = None

    async def complete(self, prompt: Prompt[Any]) -> Completion:
        async with self._slots:
            size, usage = prompt.size, Usage()
            async with self._queue:  # Near the cap, the earlier runs go first.
                granted = await self._meter.reserve(size + self._reply_tokens)
            try:
                if self._stopped:
                    raise type(self._stopped)(str(self._stopped))
                if granted - size < _LEAST_REPLY_TOKENS:
                    raise Unanswered("the cap of --max-tokens was reached")
                completion = await self._send(prompt, None if self._meter.cap is None else granted - size)
                self._failures, usage = 0, completion.usage
                return completion
            except RootstepError as error:
                reach = error.reach if isinstance(error, Unanswered) else "batch"
                self._failures += reach == "server"
                if reach == "batch" or self._failures >= _FAILURES_IN_A_ROW:
                    self._stopped = error
                raise
            finally:
                self._meter.settle(granted, usage)


class Asker:
    """Asks the questions about one run, and adds up their cost. A malformed reply gets a second try."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.usage = Usage()

    async def __call__(self, prompt: Prompt[Reply], /) -> Reply:
        for _ in range(2):
            text, usage, ending = await self._client.complete(prompt)
            self.usage += usage
            if ending in _ENDINGS:
                raise Unanswered(_ENDINGS[ending])
            try:
                return parse(text, prompt.form)
            except ValueError as error:
                prompt = prompt.again(str(error))
        raise Unanswered("its reply was not in the form asked for")
