"""Turns what a live agent reports into steps. It may tell of one call up to three times."""

from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.guard.watch import Watch
from rootstep.links import Action
from rootstep.model import Call, Result, Step
from rootstep.readers.recorded.new_messages import NewMessages
from rootstep.settings import Settings

_OPEN_CALLS = 256


class Feed:
    """Gives a watch each call once, joined to its result, however often the agent reports it."""

    def __init__(self, task: str | None, instructions: str | None, settings: Settings) -> None:
        self.next_number = 0
        self._task, self._instructions, self._settings = task, instructions, settings
        self._opening: list[Step] = []
        """The system messages that came before the task."""
        self._watch: Watch | None = None
        self._open: dict[Action, str] = {}
        """The calls that await a result, each with the agent's own id for it."""
        self._checked: set[Action] = set()
        self._refusals: dict[str, str] = {}
        """By the agent's id, what it was told in place of a result."""
        self._new_messages = NewMessages()

    @property
    def watch(self) -> Watch:
        """The run's watch. It is made late, as the task may arrive as a message."""
        if self._watch is None:
            self._watch = Watch(self._task, self._instructions, self._settings)
            for step in self._opening:
                self._watch.add(step)
        return self._watch

    def add(self, step: Step) -> None:
        self._new_messages.add_known(step)
        self._take(step)

    def add_input(self, messages: Sequence[Step]) -> None:
        """Add what a request shows the model for the first time, unless the agent has reported it."""
        for step in self._new_messages.new_in(messages):
            if step.role == "system" and self._watch is None and self._instructions is None:
                self._instructions = step.message
            elif step.role == "user" and self._watch is None and self._task in (None, step.message):
                self._task = step.message
            else:
                self._take(replace(step, role="agent") if step.calls else step)

    def _take(self, step: Step) -> None:
        if step.number < 0:  # The recorder's way to give the instructions and the task.
            self._instructions = self._instructions or (step.message if step.role == "system" else None)
            self._task = self._task or (step.message if step.role == "user" else None)
        elif self._watch is None and step.role == "system":
            self._opening.append(self._numbered(step))
        else:
            self._task = self._task or (step.message if step.role == "user" else None)
            self._add(step)

    def action_for(self, call: Call) -> Action:
        """The call as it was observed in the agent's message, or else as a new step."""
        waiting = (action for action in self._open if action not in self._checked and _is(action, call))
        action = next(waiting, None) or self._start(Step(0, "", "agent", calls=(call,)))[0]
        self._open[action] = call.id or self._open[action]
        self._checked.add(action)
        return action

    def refuse(self, action: Action, message: str) -> None:
        """Answer a call as refused. The message stays out, as its quotes would pass for a source."""
        self._refusals[self._open.get(action, "")] = message
        self._answer(action, Result("", status="refused"))

    def _add(self, step: Step) -> None:
        known = {*self._open.values(), *self._refusals} if step.results else set()
        calls = tuple(call for call in step.calls if not (call.id and call.id in known))
        if calls or step.message or step.reasoning:
            self._start(replace(step, calls=calls, results=()))
        for result in step.results:
            refusal = self._refusals.pop(result.call or "", None)
            if refusal is None or (result.status != "refused" and refusal not in result.text):
                self._answer(self._answered_by(result), result)

    def _start(self, step: Step) -> list[Action]:
        step = self._numbered(step)
        ours = tuple(replace(call, id=f"{step.number}.{at}") for at, call in enumerate(step.calls))
        actions = self.watch.add(replace(step, calls=ours)).actions
        self._open.update(zip(actions, (call.id for call in step.calls), strict=True))
        while len(self._open) > _OPEN_CALLS:
            self._close(next(iter(self._open)))
        return actions

    def _answer(self, action: Action | None, result: Result) -> None:
        """Add a result under the latest step's number, so that the recorder's numbers stay the guard's."""
        if action:
            self._close(action)
        result = replace(result, call=action.call.id if action else None)
        self.watch.add(Step(max(0, self.next_number - 1), "", "tool", results=(result,)))

    def _answered_by(self, result: Result) -> Action | None:
        """The call that a result answers. With no id, it is the first open call of the latest step."""
        named = [action for action, id in self._open.items() if result.call in (None, id)]
        return max(named, key=lambda action: action.position, default=None)

    def _numbered(self, step: Step) -> Step:
        number = max(step.number, self.next_number)
        self.next_number = number + 1
        return replace(step, number=number)

    def _close(self, action: Action) -> None:
        self._open.pop(action, None)
        self._checked.discard(action)


def _is(action: Action, call: Call) -> bool:
    """Whether an action has a call's content. A decorator lacks the model's id, and callers edit calls."""
    same = (action.call.name, action.call.arguments) == (call.name, call.arguments)
    return same and call.effect in (None, action.effect)
