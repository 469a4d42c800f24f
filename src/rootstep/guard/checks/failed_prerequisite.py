"""An action that cannot be undone follows a failed call about the same thing.

Example: `create_backup(table="orders")` fails, and the next call is `drop_table(table="orders")`.

When it is wrong: the action may be another way to the same end. It is passed over once the user has spoken.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check
from rootstep.links import Action


class FailedPrerequisite(Check):
    def on_call(self, action: Action) -> Findings:
        for failed in self.context.actions if action.may_be_irreversible else ():
            stands = failed.failed and not failed.repaired_by and failed.position > self.context.user_spoke_at
            prepares = failed.tool != action.tool and failed.effect != "irreversible"
            if stands and prepares and not action.writes.isdisjoint(failed.reads | failed.writes):
                yield self.finding(
                    action.position,
                    f"`{failed.tool}` failed on the same thing, and that was not put right",
                    self.cite.call(action, "the call"),
                    self.cite.result(failed, "the failure before it"),
                )
                return
