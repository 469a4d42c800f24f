"""The policy makes an action depend on its record's state, and the agent never read that record.

Example: "A plan can only be refunded if it has a warranty", and `refund(plan_id="P-31")` follows a result
that only lists the ids P-30 and P-31.

When it is wrong: the tool may check the rule itself. Where a gap could hide the read, it is withheld.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check
from rootstep.links import OUTSIDE, Action


class UnreadRecord(Check):
    CONFLICT = "task"

    def on_call(self, action: Action) -> Findings:
        if action.target is None or self._may_be_known(action.target):
            return
        for position, clause in self.context.clauses:
            if clause.shape == "any of" and clause.is_about_record and clause.governs(action.tool):
                yield self.finding(
                    action.position,
                    "a rule depends on the state of this record, which was never read",
                    self.cite.call(action, "the call"),
                    self.cite.text(position, clause.quote, "the rule"),
                    absence=True,
                )

    def _may_be_known(self, target: str) -> bool:
        records, source = self.context.records, self.links.observed.get(target, OUTSIDE)
        answers = self.links.nodes[source].answered if source != OUTSIDE else ()
        # A result in prose may well describe it.
        in_prose = any(a.result and a.result.text[:1] not in ("{", "[") for a in answers)
        return in_prose or bool(records.get(target) or records.answer_about(target))
