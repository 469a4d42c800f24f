"""One call of a decorated tool. Its step is written before the tool runs, so that a crash shows the call."""

import inspect
import time
from contextlib import AbstractContextManager

import msgspec

from rootstep.errors import RootstepError
from rootstep.model import Effect, Json, Status
from rootstep.recording.format import ResultRecord, StepRecord, encode
from rootstep.recording.gate import Substitute
from rootstep.recording.journal import Journal
from rootstep.recording.steps import Watcher, as_call, joined, unpacked
from rootstep.recording.values import describe

_REMEMBERED_FAILURES = 1000


class Caller:
    """One agent of one run, as the maker of tool calls."""

    def __init__(self, journal: Journal, watcher: Watcher | None, agent: str | None) -> None:
        self.journal = journal
        self.watcher = watcher
        self.agent = agent
        self.is_guarded = watcher is not None and not getattr(watcher.gate, "shadow", False)
        self.opener: object = None
        """The asyncio task that opened its `with` block."""
        self.failures: dict[int, int] = {}
        """How often in a row each call has failed. The same call after a failure is a retry."""


class ToolCall(AbstractContextManager["ToolCall", None]):
    """Records one call, and as a context manager the exception that ends it. Only a gate may raise here."""

    def __init__(
        self, caller: Caller, watchers: list[Watcher], name: str, effect: Effect | None, arguments: object
    ) -> None:
        self._failures = caller.failures
        self._journal = caller.journal
        self._watchers = watchers
        self._record = StepRecord(0, "tool_call", time.time(), name, agent=caller.agent, open=True)
        self._record.effect = effect
        self._items: list[Json] = []
        self._items_bytes = 0
        self._result = ResultRecord(0)
        self._is_open = self._is_allowed = False
        try:
            self._record.input = self._journal.copier.copy(arguments, self._record)
            self._identity = hash((name, encode(self._record.input)))
            self._record.retry_count = self._failures.get(self._identity)
            self._journal.add_step(self._record)
            self._is_open = True
        except Exception as error:
            self._journal.fail("a tool call", error)
        self._started = time.perf_counter()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and not isinstance(error, GeneratorExit):
            output = [*self._items, describe(error)] if self._items else describe(error)
            self.end(output, "error" if self._is_allowed else "refused", type(error).__name__)
        elif self._is_open:
            self.end(self._items)

    def check(self) -> Substitute | None:
        """Ask the gates, and return what stands in for the result if one holds the call up."""
        for watcher in self._watchers:
            answer = watcher.gate.check(as_call(unpacked(self._record)))
            if inspect.isawaitable(answer):
                raise RootstepError("a gate cannot answer with an awaitable for a tool that is not async")
            if answer is not None:
                self.end(*answer)
                return answer
        self._is_allowed = True
        return None

    async def check_async(self) -> Substitute | None:
        for watcher in self._watchers:
            given = watcher.gate.check(as_call(unpacked(self._record)))
            if (answer := await given if inspect.isawaitable(given) else given) is not None:
                self.end(*answer)
                return answer
        self._is_allowed = True
        return None

    def yielded(self, item: object) -> None:
        try:
            encoded = encode(self._journal.copier.copy(item, self._result))
        except Exception as error:
            self._journal.fail("what a tool yielded", error)
            return
        if self._items_bytes > self._journal.limits.content_chars:
            self._result.cut += len(encoded)
        else:
            self._items.append(msgspec.json.decode(encoded))
            self._items_bytes += len(encoded) + 1

    def end(self, output: object, status: Status = "ok", error_code: str | None = None) -> None:
        if not self._is_open:
            return
        self._is_open = False
        try:
            result = self._result
            result.step, result.status, result.error_code = self._record.step, status, error_code
            result.duration_s = round(time.perf_counter() - self._started, 6)
            result.output = self._journal.copier.copy(output, result)
            self._journal.add_result(result)
            failures = self._failures.pop(self._identity, 0)
            if status == "error":
                if len(self._failures) > _REMEMBERED_FAILURES:
                    self._failures.clear()
                self._failures[self._identity] = failures + 1
            for watcher in self._watchers:
                watcher.show_record(joined(self._record, result))
        except Exception as error:
            self._journal.fail("a tool's result", error)
