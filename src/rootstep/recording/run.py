"""What an agent holds while it is recorded. None of it raises."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, cast

from msgspec import UNSET

from rootstep.model import Outcome
from rootstep.recording import current
from rootstep.recording.calls import Caller
from rootstep.recording.fields import EndDetails, ReceiptDetails, StepDetails, checked
from rootstep.recording.format import NO_STEP, EndRecord, EventRecord, ReceiptRecord, StepRecord
from rootstep.recording.journal import Journal
from rootstep.recording.steps import Watcher
from rootstep.recording.tap import Tap
from rootstep.recording.turns import ModelTurn
from rootstep.recording.values import describe
from rootstep.recording.wrapping import ToolDecorator

S = TypeVar("S")

_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(("failed", "failure", "error", "false"), "failed"),
    **dict.fromkeys(("succeeded", "success", "true"), "succeeded"),
    **dict.fromkeys(("unknown", "completed", "none"), "unknown"),
}


class Recording:
    """One run, or one subagent's view of it. Any thread, task or forked child may use it."""

    def __init__(self, journal: Journal, watcher: Watcher | None = None, agent: str | None = None) -> None:
        self._journal = journal
        self._watcher = watcher
        self._agent = agent
        self._caller = Caller(journal, watcher, agent)
        self.tool = ToolDecorator(self._caller)
        """Decorates a tool, so that each call of it is a step of this run."""
        if agent is None:
            current.begin(self._caller)

    @property
    def path(self) -> Path:
        """The run's file."""
        return self._journal.file.path

    def step(
        self,
        kind: str = "message",
        *,
        tool: str | None = None,
        input: object = UNSET,
        output: object = UNSET,
        error_code: str | int | None = None,
        depends_on: Iterable[int] = (),
        **details: Unpack[StepDetails],
    ) -> int:
        """Record a step that has happened, and return a handle that `depends_on` accepts."""
        journal = self._journal
        try:
            record = StepRecord(0, "", time.time())
            record.agent = self._agent
            record.input = journal.copier.copy(input, record)
            record.output = journal.copier.copy(output, record)
            # The usual call needs no conversion, which would be most of its cost.
            if _is_plain(kind) and (tool is None or _is_plain(tool)):
                record.kind, record.tool = kind, tool
            else:
                checked(record, {"kind": kind, "tool": tool}, journal)
            if depends_on != ():
                record.depends_on = _handles(depends_on)
            if error_code is not None:
                checked(record, {"error_code": error_code}, journal)
            if details:
                checked(record, details, journal)
            number = journal.add_step(record)
            if self._watcher is not None:
                self._watcher.show_record(record)
        except Exception as error:
            journal.fail("a step", error)
            return NO_STEP
        return number

    def turn(self, output: object = None, *, input: object = None, **details: Unpack[StepDetails]) -> int:
        """Record one model request: its messages, and its reply as text or as OpenAI or Anthropic gave it."""
        turn = ModelTurn(self._journal, self._watcher, input, {"agent": self._agent, **details})
        turn.absorb(output)
        turn.end()
        return turn.number

    def tap(self, stream: S, *, input: object = None, **details: Unpack[StepDetails]) -> S:
        """Record a streamed model request. Use what this returns exactly as you would use the stream."""
        turn = ModelTurn(self._journal, self._watcher, input, {"agent": self._agent, **details})
        return cast(S, Tap(stream, turn))

    def event(self, stage: str, call_id: str | None = None, **details: int | None) -> None:
        """Record a stage of a tool call. Only these events count against `Limits.events`."""
        try:
            fields = {"stage": stage, "call_id": call_id, **details}
            self._journal.add_event(checked(EventRecord("", time=time.time()), fields, self._journal))
        except Exception as error:
            self._journal.fail("an event", error)

    def receipt(self, action: str, **details: Unpack[ReceiptDetails]) -> None:
        """Record that the owner of an action, answer or file confirmed it, under the owner's own id."""
        try:
            fields = {"action": action, **details}
            self._journal.add_receipt(checked(ReceiptRecord("", time=time.time()), fields, self._journal))
        except Exception as error:
            self._journal.fail("a receipt", error)

    def subagent(self, name: str) -> "Recording":
        """Return the same run, for another agent's steps. Leaving its `with` block ends nothing."""
        return Recording(self._journal, self._watcher, str(self._journal.copier.plain(name)))

    def finish(
        self, outcome: str | bool = "unknown", *, message: object = None, **details: Unpack[EndDetails]
    ) -> None:
        """End the run as `failed`, `succeeded` or `unknown`. The first finish stands."""
        journal = self._journal
        try:
            word = str(outcome).strip().lower()
            if word not in _OUTCOMES:
                journal.faults.warn("field", "an outcome must be `failed`, `succeeded` or `unknown`")
            record = checked(EndRecord(_OUTCOMES.get(word, "unknown"), time.time()), details, journal)
            record.message = journal.copier.copy(message, record)
            current.finish(journal)
            journal.end(record)
        except Exception as error:
            journal.fail("the end of the run", error)

    def __enter__(self) -> Self:
        current.enter(self._caller)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        current.leave(self._caller)
        if self._agent is not None or self._journal.is_forked:
            return
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.finish()
        else:
            # An interrupt or a cancellation says nothing of whether the agent was right.
            outcome = "failed" if isinstance(error, Exception | SystemExit) else "unknown"
            self.finish(outcome, message=describe(error), error_code=type(error).__name__)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)


tool = ToolDecorator(None)


def _is_plain(name: object) -> bool:
    return type(name) is str and name.isascii()


def _handles(steps: Any) -> tuple[int, ...]:
    steps = [steps] if steps is None or type(steps) is int else steps
    return tuple([step for step in steps if type(step) is int and step >= 0])
