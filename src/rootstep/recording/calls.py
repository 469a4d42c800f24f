"""One call of a decorated tool. Its step is written before the tool runs, so that a crash shows the call."""

import time
from collections.abc import Awaitable

import msgspec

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
        self.failures: dict[int, int] = {}
        """How often in a row each call has failed. The same call after a failure is a retry."""


class ToolCall:
    """Records one call and its result. Nothing here raises, except what a gate does on purpose."""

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
        self._is_open = False
        try:
            self._record.input = self._journal.copier.copy(arguments, self._record)
            self._identity = hash((name, encode(self._record.input)))
            self._record.retry_count = self._failures.get(self._identity)
            self._journal.add_step(self._record)
            self._is_open = True
        except Exception as error:
            self._journal.fail("a tool call", error)
        self._started = time.perf_counter()

    def check(self) -> Substitute | Awaitable[Substitute | None] | None:
        """Return the first answer of a gate that does not simply let the call run."""
        for watcher in self._watchers:
            if (answer := watcher.gate.check(as_call(unpacked(self._record)))) is not None:
                return answer
        return None

    def returned(self, value: object, status: Status = "ok") -> None:
        self._end(value, status)

    def raised(self, error: BaseException, status: Status = "error") -> None:
        text = describe(error)
        self._end([*self._items, text] if self._items else text, status, type(error).__name__)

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

    def exhausted(self, value: object = None) -> None:
        if value is not None:
            self.yielded(value)
        self._end(self._items, "ok")

    def _end(self, output: object, status: Status, error_code: str | None = None) -> None:
        if not self._is_open:
            return
        self._is_open = False
        try:
            result = self._result
            result.step, result.status, result.error_code = self._record.step, status, error_code
            result.duration_s = round(time.perf_counter() - self._started, 6)
            result.output = self._journal.copier.copy(output, result)
            self._journal.add_result(result)
            self._count_failure(status)
            for watcher in self._watchers:
                watcher.show_record(joined(self._record, result))
        except Exception as error:
            self._journal.fail("a tool's result", error)

    def _count_failure(self, status: Status) -> None:
        failures = self._failures
        if len(failures) > _REMEMBERED_FAILURES:
            failures.clear()
        if status == "error":
            failures[self._identity] = failures.get(self._identity, 0) + 1
        else:
            failures.pop(self._identity, None)
