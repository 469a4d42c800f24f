"""The guard that an agent holds: it is told what happens, and asked before each call."""

import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.guard.decision import Decision
from rootstep.guard.feed import Feed
from rootstep.guard.watch import demands_confirmation
from rootstep.links.actions import Action, classify
from rootstep.messages import parse_call, split_message
from rootstep.model import Call, Json, Result, Step, as_text
from rootstep.settings import Settings, load_settings

Approve: TypeAlias = Callable[[Call, Decision], bool | Awaitable[bool]]
AnyCall: TypeAlias = Call | Mapping[str, Json]

_log = logging.getLogger("rootstep.guard")


class Guard:
    """Watches one run. Any thread may use it, and a fault of its own never reaches the agent."""

    def __init__(
        self,
        task: str | None = None,
        instructions: str | None = None,
        *,
        approve: Approve | None = None,
        shadow: bool = False,
        settings: Settings | None = None,
    ) -> None:
        """
        Args:
            task: By default, the first user message that it observes.
            approve: Asked about each `confirm`. Only True lets the call run.
            shadow: Allow everything, and only keep in `decisions` what it would have done.
            settings: By default, those of the nearest `rootstep.toml`.
        """
        self.decisions: list[Decision] = []
        """Each call that was held up, or in shadow mode would have been. The quotes are not redacted."""
        self._settings = settings or load_settings()
        self._feed = Feed(task, instructions, self._settings)
        self._approve = approve
        self.shadow = shadow
        self._fault: str | None = None
        self._lock = threading.Lock()

    def observe(self, message: object) -> None:
        """Take the next chat message: the system's, the user's, the agent's or a tool's."""
        with self._lock, self._containing_faults():
            for step in [message] if isinstance(message, Step) else self._steps([message]):
                self._feed.add(step)

    def observe_input(self, messages: Sequence[object]) -> None:
        """For wiring: take a request's whole input, of which only what is new counts."""
        with self._lock, self._containing_faults():
            self._feed.add_input(list(self._steps(messages)))

    def _steps(self, messages: Sequence[object]) -> Iterator[Step]:
        for step, gaps in (parsed for message in messages for parsed in split_message(message)):
            if step.text or not any(gap.kind == "unknown_record" for gap in gaps):
                yield step
            elif self._fault is None:
                self._fault = "the guard could not read a message, and cannot vouch for this call"

    def result(self, call: AnyCall, output: object, *, failed: bool = False) -> None:
        """Take a tool's result, where you do not observe it as a message."""
        result = Result(as_text(output), as_call(call).id or None, "error" if failed else None)
        self.observe(Step(0, "", "tool", results=(result,)))

    def check(self, call: AnyCall) -> Decision:
        """Whether to run the call. Where it is not allowed, give the agent the decision's message."""
        decision = self.check_maybe_async(call)
        if not isinstance(decision, Decision):
            decision.close()
            raise RootstepError("the approval callback is async, so use `await guard.check_async(call)`")
        return decision

    async def check_async(self, call: AnyCall) -> Decision:
        decision = self.check_maybe_async(call)
        return decision if isinstance(decision, Decision) else await decision

    def check_maybe_async(self, call: AnyCall) -> Decision | Coroutine[None, None, Decision]:
        """Like `check`, for wiring: the answer needs awaiting only while an async callback is asked."""
        call = as_call(call)
        decision, action = self._judge(call)
        if self.shadow:
            return Decision(decision.step, "allow", call.name, call.id)
        if decision.action != "confirm" or self._approve is None:
            return self._settle(decision, action)
        try:
            answer = self._approve(call, decision)
        except Exception as error:
            _unanswered(error)
            return self._settle(decision, action)
        if inspect.isawaitable(answer):
            return self._settle_later(decision, action, answer)
        return self._settle(decision, action, answer)

    def _judge(self, call: Call) -> tuple[Decision, Action | None]:
        with self._lock:
            decision, action = Decision(self._feed.next_number, "allow"), None
            with self._containing_faults():
                action = self._feed.action_for(call)
                decision = self._feed.watch.decide(action)
            decision = replace(decision, tool=call.name, call=call.id)
            if decision.allowed and self._fault and _is_grave(call, self._settings):
                decision = replace(decision, action="confirm", kind="guard-failure", reason=self._fault)
            if not decision.allowed:
                self.decisions.append(decision)
                mode = "would answer" if self.shadow else "answers"
                _log.info("step %s: %s %s (%s)", decision.step, mode, decision.action, decision.kind)
            return decision, action

    async def _settle_later(
        self, decision: Decision, action: Action | None, answer: Awaitable[bool]
    ) -> Decision:
        try:
            approved: bool | None = await answer
        except Exception as error:
            _unanswered(error)
            approved = None
        return self._settle(decision, action, approved)

    def _settle(self, decision: Decision, action: Action | None, approved: bool | None = None) -> Decision:
        if approved is True:
            decision = replace(decision, action="allow")
        elif approved is False:
            decision = replace(decision, action="replan", reason=f"approval was declined ({decision.reason})")
        with self._lock, self._containing_faults():
            if action and approved is True:
                self._feed.watch.waive(action)
            elif action and not decision.allowed:
                self._feed.refuse(action, decision.message)
        return decision

    @contextmanager
    def _containing_faults(self) -> Iterator[None]:
        """What it has missed stays missed, so it is wary for the rest of the run."""
        try:
            yield
        except Exception as error:
            if self._fault is None:
                name = type(error).__name__
                self._fault = f"the guard failed with {name}, and cannot vouch for this call"
                _log.warning("the guard failed with %s; irreversible calls now need approval", name)


def as_call(call: AnyCall) -> Call:
    """A tool call as OpenAI, Anthropic or LangChain give it, or just its `name` and `arguments`."""
    parsed = call if isinstance(call, Call) else parse_call(call)
    if parsed is None:
        raise RootstepError("a tool call needs a `name`, and its `arguments`")
    return parsed


def _unanswered(error: Exception) -> None:
    _log.warning("the approval callback raised %s, so the call is not approved", type(error).__name__)


def _is_grave(call: Call, settings: Settings) -> bool:
    """Whether a guard that has failed must still hold the call up."""
    try:
        action = Action(call, 0, 0, False, frozenset())
        classify(action, settings.tools)
    except Exception:
        return True
    return action.may_be_irreversible or demands_confirmation(call, settings)
