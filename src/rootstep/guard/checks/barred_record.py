"""The policy puts some records out of bounds, by their kind or because their date has passed.

Example: "Archived projects cannot be modified", and the project has `"state": "archived"`. Or "A course
cannot be cancelled if it has already started", and its `date` lies before the time that the prompt states.

When it is wrong: an exception in another sentence is not read.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check, arguments_by_name, differs
from rootstep.guard.context import moment_of
from rootstep.guard.policy import Clause, stems_of
from rootstep.guard.records import Record
from rootstep.links import Action, leaves
from rootstep.model import Evidence

_SCHEDULES = stems_of("date start starts due")


class BarredRecord(Check):
    CONFLICT = "task"

    def on_call(self, action: Action) -> Findings:
        if (record := self.record_of(action)) is None:
            return
        for position, clause in self.context.clauses:
            if clause.shape == "any of" or not clause.governs(action.tool):
                continue
            if clause.shape == "too late" and not action.may_be_irreversible:
                continue  # One past date says too little of which part an edit touches.
            fact = self._of_kind(clause, action, record) if clause.shape == "barred" else self._past(record)
            if fact and _touches(action, record, stems_of(clause.conditions[0])):
                yield self.finding(
                    action.position,
                    "a rule forbids this for a record in that state",
                    self.cite.call(action, "the call"),
                    self.cite.text(position, clause.quote, "the rule"),
                    fact,
                )

    def _of_kind(self, clause: Clause, action: Action, record: Record) -> Evidence | None:
        kind = stems_of(clause.conditions[0].strip().rpartition(" ")[0])
        # A call that takes the record out of that kind is the way round the rule, not a breach of it.
        after = record.fields | arguments_by_name(action)
        fields = ((k, v) for k, v in record.fields.items() if isinstance(v, str) and after[k] == v)
        return next((self.cite_field(record, k, v) for k, v in fields if kind and stems_of(v) == kind), None)

    def _past(self, record: Record) -> Evidence | None:
        now = self.context.now
        for key, value in leaves(record.fields) if now else ():
            moment, name = moment_of(value), stems_of(key)
            if now and moment and moment.date() < now.date() and name and name <= _SCHEDULES:
                return self.cite_field(record, key, value, "a date that has passed")
        return None


def _touches(action: Action, record: Record, subject: frozenset[str]) -> bool:
    """A rule about one field is broken only by changing it. Any other must name what the tool does."""
    named = [key for key in record.fields if (name := stems_of(key)) and name <= subject]
    arguments = arguments_by_name(action)
    if named:
        return any(key in arguments and differs(arguments[key], record.fields[key]) for key in named)
    return not subject or not subject.isdisjoint(stems_of(action.tool))
