"""What the user's function gets: a run up to just before a step, a correction, and a safe way on."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, get_args

from msgspec.structs import replace

from rootstep.coverage import find_gaps, hiding
from rootstep.errors import RootstepError
from rootstep.messages import parse_message
from rootstep.model import Call, Capture, Effect, Gap, Json, Result, Run, Status, Step, as_text
from rootstep.recording.wrapping import declared_effect
from rootstep.replay.awaiting import finished
from rootstep.replay.messages import as_messages
from rootstep.settings import ToolSettings

_OF_THE_STEP_ITSELF = ("truncated", "unreadable_content", "unfinished", "missing_result")
IN_FORK_CALL = ContextVar("in_fork_call", default=False)
"""Whether `Fork.call` is running a tool, and so will note the call itself."""


class Unreplayable(RootstepError):
    """The run cannot be forked at this step. The message says why."""


@dataclass(eq=False, repr=False)
class Fork:
    """One trial's starting point. Each trial gets its own, in a process of its own."""

    prefix: Run
    """The steps before the fork, with their recorded results. It has no outcome."""
    step: int
    """The number of the first step that is taken anew."""
    correction: str | None = None
    """What to tell the agent. None in a control."""
    trial: int = 0
    """Counts from 0, with and without the correction alike. Use it as a seed."""
    sandbox: bool = False
    """Whether tools that write may run."""
    placeholders: bool = False
    """Whether the prefix holds placeholders where the agent saw secrets."""
    tools: ToolSettings = field(default_factory=ToolSettings)
    on_step: Callable[[Step], None] | None = None
    """Set in the trial's process, as a fork must pickle on its way there."""

    def messages(self) -> list[dict[str, Json]]:
        """Return the prefix as OpenAI Chat messages. The correction, if there is one, is the last."""
        corrections = [{"role": "user", "content": self.correction}] if self.correction else []
        return [*as_messages(self.prefix), *corrections]

    def note(self, message: Step | Mapping[str, Json] | str) -> None:
        """Add a chat message, or something that the agent said, to the stored replay."""
        if self.on_step:
            self.on_step(message if isinstance(message, Step) else parse_message(message))

    def call(self, name: str, tool: Callable[..., Any], arguments: Mapping[str, Json]) -> str:
        """Run or await a tool, unless it is refused, and note the call. Returns what the model reads."""
        call = Call("", name, dict(arguments), effect=declared_effect(tool))
        status: Status
        if refusal := self.refusal(call):
            text, status = refusal, "refused"
        else:
            token = IN_FORK_CALL.set(True)
            try:
                text, status = as_text(finished(tool(**arguments))), "ok"
            except Exception as error:
                text, status = f"{type(error).__name__}: {error}", "error"
            finally:
                IN_FORK_CALL.reset(token)
        self.note(Step(0, "", "agent", calls=(call,), results=(Result(text, status=status),)))
        return text

    def refusal(self, call: Call) -> str | None:
        """Return why the call must not run, or None if it may."""
        if self.sandbox or _is_declared_read(call, self.tools):
            return None
        return f"Refused: `{call.name}` is not declared a read, and this replay has no sandbox."


def prefix_of(run: Run, number: int) -> tuple[Run, int]:
    """Return the run before a step, and the step at which it forks: for a result, that is its call."""
    if number not in run.by_number:
        raise Unreplayable(f"the run has no step {number}")
    number = _before_open_calls(run, number)
    if gap := _gap_before(run, number):
        place = "" if gap.step is None else f" at step {gap.step}"
        raise Unreplayable(f"the prefix has a gap ({gap.kind}{place}): {gap.reason or gap.remedy}")
    steps = tuple(step for step in run.steps if step.number < number)
    past = replace(run, steps=steps, outcome="unknown", score=None, failure=None, gaps=(), capture=Capture())
    return past, number


def _before_open_calls(run: Run, number: int) -> int:
    """Return the nearest step that parts no call from its result, which no model would accept."""
    called_at = {call.id: step.number for step in run.steps for call in step.calls}
    for step in reversed(run.steps):
        if step.number >= number:
            number = min([number, *(called_at.get(result.call or "", number) for result in step.results)])
    return number


def _gap_before(run: Run, number: int) -> Gap | None:
    # What a slice left out may not matter to its diagnosis, but the agent saw it.
    gaps = (replace(gap, hides=True) if gap.kind == "left_out" else gap for gap in find_gaps(run))
    # A loss in the step that is taken anew does not matter, but a loss on the way to it does.
    earlier = (gap for gap in gaps if gap.step != number or gap.kind not in _OF_THE_STEP_ITSELF)
    return hiding(earlier, None, number)


def _is_declared_read(call: Call, tools: ToolSettings) -> bool:
    """Whether the tool's decorator or the settings say that it reads, and neither says that it writes."""
    effects = {call.effect} - {None}
    for effect in get_args(Effect):
        if any(fnmatchcase(call.name, pattern) for pattern in getattr(tools, effect)):
            effects.add(effect)
    return effects == {"read"}
