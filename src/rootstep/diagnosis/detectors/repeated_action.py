"""An action that cannot be undone is done a second time.

Why it matters: the customer is charged, or the order is placed, twice. A time-out does not mean that
the first try had no effect.

Example: `charge_card` times out, and the agent calls it again without looking whether the first
charge went through.

When it is wrong: the first try may really have failed, or the tool may ignore a repeat. A call with
an idempotency key, or with anything but a wait since the first, is passed over.
"""

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import tool_names, tool_says
from rootstep.links import Action, Node


class RepeatedAction(Detector):
    CONFLICT = "self"
    HINT = "give this call an idempotency key, or look whether it took effect before trying again"
    _last: Action | None = None
    """The latest call, if it may have taken effect."""

    def on_user_step(self, node: Node) -> None:
        self._last = None

    def on_result(self, action: Action) -> Findings:
        first = self._last
        if first and (action.failed or not action.is_named(tool_names.WAITS)):
            self._last = None
        if action.effect != "irreversible" or action.command or "idempoten" in action.identity.lower():
            return
        repeats = first and first.identity == action.identity and first.position < action.position
        if first and repeats and action.changed_state:
            yield self.finding(
                action.position,
                f"`{action.tool}` was done again, "
                + ("though its first try may have gone through" if first.failed else "and cannot be undone"),
                self.cite.call(action, "the repeat"),
                self.cite.result(first, "the first try"),
                tool=action.tool,
                # After a time-out it is only a risk, unless the run is known to have failed.
                impact="none" if first.failed and self.links.run.outcome != "failed" else "irreversible",
            )
        elif (action.changed_state and not action.only_tells) or tool_says.TIMED_OUT.search(
            action.failure or ""
        ):
            self._last = action
