"""The context shrank, and the agent then lost track of what it knew.

Why it matters: a compaction or a trimmed window drops facts silently. The mistakes that follow are
the framework's as much as the model's.

Example: `context_window_used` falls from 0.92 to 0.31, and the agent sends an email that it had
already sent.

When it is wrong: reading a file again after a compaction is sensible. So the finding needs a
repeated write, a made-up value in a failing call, or a call that fails where it used to work, soon
after the loss.
"""

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import first_line, is_value
from rootstep.links import Action, Node

_FALL = 0.6
"""The context was cut if it shrinks to this share of its size."""
_SOON = 12


class LostContext(Detector):
    CONFLICT = "environment"
    FAULT = "environment"
    HINT = "carry the task's constraints and the work already done across the compaction"

    def start(self) -> None:
        self._used: dict[str | None, float] = {}
        self._done: dict[str, Action] = {}
        self._loss: Node | None = None
        self._actions_at_loss = 0

    def on_step(self, node: Node) -> None:
        if shrinks(node, self._used):
            self._loss, self._actions_at_loss = node, len(self.links.actions)

    def on_result(self, action: Action) -> Findings:
        links, loss = self.links, self._loss
        before = self._done.get(action.identity)
        if not action.failed:
            self._done[action.identity] = action
        if loss is None or action.index - self._actions_at_loss > _SOON:
            return
        if before and before.position < loss.position and (action.changed_state or action.failed):
            symptom = f"`{action.tool}` was called again"
        elif action.failed and any(is_value(term) and links.is_coined(term) for term in action.terms):
            symptom, before = f"`{action.failing_tool}` failed on a value with no source", None
        elif action.failed and loss.step.context_used is not None:
            symptom, before = f"`{action.failing_tool}` failed", None
        else:
            return
        self._loss = None
        yield self.finding(
            loss.position,
            f"the context shrank here, and then {symptom}",
            self.cite.text(loss.position, first_line(loss.step.text), "the context shrinks"),
            self.cite.call(action, "soon after"),
            *([self.cite.call(before, "already done")] if before else []),
            tool=action.tool,
            impact="semantic",
        )


def shrinks(node: Node, used: dict[str | None, float]) -> bool:
    """Whether the step's agent has just lost context. `used` remembers each agent's last size."""
    step = node.step
    if step.context_used is None:
        return step.kind == "compaction"
    before, used[step.agent] = used.get(step.agent, 0), step.context_used
    return step.kind == "compaction" or 0 < step.context_used < _FALL * before
