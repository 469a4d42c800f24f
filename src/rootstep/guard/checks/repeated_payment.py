"""Money is moved a second time, to or for the same record.

Example: `refund(invoice_id="INV-7")` succeeds, and a few steps later it is called for INV-7 again.

When it is wrong: two payments may both be meant.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check, arguments_by_name
from rootstep.language import tool_names, words_of
from rootstep.links import Action


class RepeatedPayment(Check):
    CONFLICT = "self"

    def on_call(self, action: Action) -> Findings:
        if not action.may_be_irreversible or action.command:
            return
        for done in self.context.actions:
            if not done.failed and _pays_again(action, done):
                yield self.finding(
                    action.position,
                    "the same was already paid once, and cannot be undone",
                    self.cite.call(action, "the call"),
                    self.cite.call(done, "the earlier call"),
                    self.cite.result(done, "its result"),
                )
                return


def _pays_again(action: Action, done: Action) -> bool:
    ours, theirs = (dict(arguments_by_name(each)) for each in (action, done))
    amount, _ = (call.pop("amount", None) for call in (ours, theirs))
    words = words_of(action.tool)
    moves_money = amount is not None or not tool_names.PAYS.isdisjoint(words) or words[-1:] == ("payment",)
    return moves_money and done.tool == action.tool and bool(ours) and ours == theirs
