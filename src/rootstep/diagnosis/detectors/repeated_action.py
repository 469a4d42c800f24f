"""An action that cannot be undone is done a second time.

Why it matters: the customer is charged, or the order is placed, twice. A time-out does not mean that
the first try had no effect.

Example: `charge_card` times out, and the agent calls it again without looking whether the first
charge went through.

When it is wrong: the first try may really have failed, or the tool may ignore a repeat. A call with
an idempotency key, or with anything but a wait since the first, is passed over.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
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


class RepeatedPayment(Detector):
    """Money is moved a second time, to or for the same record.

    Why it matters: the second payment cannot be taken back.

    Example: `refund(invoice_id="INV-7")` succeeds, and a few steps later it is called for INV-7 again.

    When it is wrong: two payments may both be meant.
    """

    NAME = "repeated-payment"
    CONFLICT = "self"
    HINT = RepeatedAction.HINT
    TRAITS = Traits(holds="afresh", repair="retry")

    def on_write(self, action: Action) -> Findings:
        pays = (
            "amount" in action.arguments
            or action.is_named(tool_names.PAYS)
            or action.tool.lower().endswith("payment")
        )
        whom = action.arguments | {"amount": None}
        if not (pays and action.may_be_irreversible and len(whom) > 1) or action.command:
            return
        for done in self.links.answered_before(action):
            if done.tool == action.tool and not done.failed and done.arguments | {"amount": None} == whom:
                quotes = self.cite.call(done, "the earlier call"), self.cite.result(done, "its result")
                headline = f"`{action.tool}` pays for what was already paid once"
                yield self.finding(action, headline, self.cite.call(action, "the call"), *quotes)
                return
