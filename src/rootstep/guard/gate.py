"""Wires a guard to the tools that the recorder's decorator wraps."""

from collections.abc import Awaitable, Mapping, Sequence

from rootstep.guard.decision import Decision, GuardStop
from rootstep.guard.live import Guard
from rootstep.model import Call, Json, Step
from rootstep.recording import Substitute


class GuardGate:
    """Puts a guard before the tools of `record(gate=...)`. A call that is held up returns its message."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.shadow = guard.shadow

    def observe(self, step: Step) -> None:
        self._guard.observe(step)

    def observe_input(self, messages: Sequence[Mapping[str, Json]]) -> None:
        self._guard.observe_input(messages)

    def check(self, call: Call) -> Substitute | Awaitable[Substitute | None] | None:
        decision = self._guard.check_maybe_async(call)
        return _substitute(decision) if isinstance(decision, Decision) else _substitute_later(decision)


def _substitute(decision: Decision) -> Substitute | None:
    if decision.action == "stop":
        raise GuardStop(decision)
    return None if decision.allowed else Substitute(decision.message)


async def _substitute_later(decision: Awaitable[Decision]) -> Substitute | None:
    return _substitute(await decision)
