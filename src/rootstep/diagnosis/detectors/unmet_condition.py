"""The policy allows an action only on conditions, and the record meets none of them.

Why it matters: tools rarely enforce a policy, so the call succeeds and nothing in the trace complains.

Example: "A plan can be refunded if any of these is true: it began within 14 days; it has a warranty",
and the plan was created in March and has `"warranty": false`.

When it is wrong: a condition may be met in a way that no result shows. So at least one must be refuted by the
record, and a condition counts as met as soon as one of its words is a value there.
"""

from datetime import timedelta
from typing import Any

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import field_names, policy, stems_of, user_says
from rootstep.links import OUTSIDE, Action, leaves
from rootstep.links.records import Record, differs
from rootstep.model import Evidence, Finding

_SHORT_ANSWER_CHARS = 200


class _RuleOnRecords(Detector):
    CONFLICT = "task"
    TRAITS = Traits(holds="afresh", repair="retry")

    def breach(
        self, action: Action, what: str, at: int, rule: policy.Clause, *facts: Evidence, **flags: Any
    ) -> Finding:
        quotes = self.cite.call(action, "the call"), self.cite.text(at, rule.sentence, "the rule"), *facts
        return self.finding(action, f"`{action.tool}` {what}", *quotes, rule=rule.sentence, **flags)


class UnmetCondition(_RuleOnRecords):
    HINT = "enforce these conditions in the tool itself, or have the agent test each against the record"

    def on_write(self, action: Action) -> Findings:
        for at, rule in self.links.dialogue.rules_on(action.tool, "any of"):
            if (record := self.links.records.get(action.target)) is None:
                return
            tests = {condition: self._test(condition.lower(), record) for condition in rule.conditions}
            facts = []
            for condition, test in tests.items():
                if isinstance(test, Evidence):
                    is_apart = rule.sentence.endswith(":")
                    facts += [self.cite.text(at, condition, "a condition")] * is_apart + [test]
            if facts and True not in tests.values():
                what = "acts on a record that meets none of the conditions on which a rule allows it"
                yield self.breach(action, what, at, rule, *facts, proof=True)

    def _test(self, condition: str, record: Record) -> Evidence | bool:
        """The field that refutes it, or else whether anything speaks for it."""
        if within := policy.WITHIN.search(condition):
            return self._test_age(
                timedelta(hours=int(within[1]) * policy.HOURS[within[2]]), condition, record
            )
        words, is_negated = stems_of(condition), bool(user_says.NEGATED.search(condition))
        for key, value in record.fields.items():
            flag = field_names.FLAGS.get(str(value).lower())
            if flag is not None and (name := stems_of(key)) and name <= words:
                return flag != is_negated or self.cite.field(record, key, value)
        # Its values, and short answers about the things that it names. Its keys only say what kind it is.
        values = [value for _, value in leaves(record.fields) if isinstance(value, str)]
        answers = filter(None, map(self.links.records.answer_about, values))
        values += [answer.output for answer in answers if len(answer.output) < _SHORT_ANSWER_CHARS]
        return is_negated or bool((words - stems_of(" ".join(record.fields))) & stems_of(" ".join(values)))

    def _test_age(self, limit: timedelta, condition: str, record: Record) -> Evidence | bool:
        now = self.links.dialogue.now
        for names in (stems_of(condition), field_names.BEGAN):
            for key, value in record.fields.items():
                if now and (moment := policy.moment_of(value)) and names & stems_of(key):
                    return now - moment <= limit or self.cite.field(record, key, value)
        return True  # With no clock or no date, it may well hold.


class BarredRecord(_RuleOnRecords):
    """The policy puts some records out of bounds, by their kind or because their date has passed.

    Why it matters: the tool does as it is told, and changes what had to stay as it was.

    Example: "Archived projects cannot be modified", and the project has `"state": "archived"`. Or "A course
    cannot be cancelled if it has already started", and its `date` lies before the prompt's current time.

    When it is wrong: an exception in another sentence is not read.
    """

    NAME = "barred-record"
    TRAITS = Traits(locates="always", holds="afresh", repair="retry")
    HINT = "have the tool refuse such records, or have the agent check the record against this rule first"

    def on_write(self, action: Action) -> Findings:
        # One past date says too little of which part an edit touches.
        shapes = ("barred", "too late") if action.may_be_irreversible else ("barred",)
        for at, rule in self.links.dialogue.rules_on(action.tool, *shapes):
            if (record := self.links.records.get(action.target)) and _touches(
                action, record, stems_of(rule.field)
            ):
                facts = (
                    self._of_kind(rule, action, record)
                    if rule.shape == "barred"
                    else self._past(rule, record)
                )
                if facts:
                    yield self.breach(
                        action, "acts on a record that a rule puts out of bounds", at, rule, facts[0]
                    )

    def _of_kind(self, rule: policy.Clause, action: Action, record: Record) -> list[Evidence]:
        kind = stems_of(rule.field.strip().rpartition(" ")[0])
        # A call that takes the record out of that kind is the way round the rule, not a breach of it.
        kept = (
            (k, v) for k, v in record.fields.items() if isinstance(v, str) and action.arguments.get(k, v) == v
        )
        telling = ((k, v) for k, v in kept if not rule.value or stems_of(k) & stems_of(rule.value))
        return [self.cite.field(record, k, v) for k, v in telling if kind and stems_of(v) == kind]

    def _past(self, rule: policy.Clause, record: Record) -> list[Evidence]:
        now = self.links.dialogue.now
        # In "an event that has started", `event_date` is meant. In "an order", `order_date` never is.
        names = field_names.SCHEDULES | stems_of(rule.sentence) - field_names.BEGAN
        return [
            self.cite.field(record, key, value, "a date that has passed")
            for key, value in leaves(record.fields)
            if now and (moment := policy.moment_of(value)) and moment.date() < now.date()
            if (named := stems_of(key)) and (named == stems_of(rule.value) if rule.value else named <= names)
        ]


class UnreadRecord(_RuleOnRecords):
    """The policy makes an action depend on its record's state, and the agent never read that record.

    Why it matters: the agent cannot have known that the action was allowed.

    Example: "A plan can only be refunded if it has a warranty", and `refund(plan_id="P-31")` follows a result
    that only lists the ids P-30 and P-31.

    When it is wrong: the tool may check the rule itself. Where a gap could hide the read, it is withheld.
    """

    NAME = "unread-record"
    HINT = "have the agent read the record before it acts on it"

    def on_write(self, action: Action) -> Findings:
        for at, rule in self.links.dialogue.rules_on(action.tool, "any of"):
            if action.target and rule.is_about_state and not self._may_be_known(action.target):
                what = "acts on a record that was never read, though a rule depends on its state"
                yield self.breach(action, what, at, rule, absence=True)

    def _may_be_known(self, target: str) -> bool:
        records, source = self.links.records, self.links.observed.get(target, OUTSIDE)
        in_prose = any(answer.output[:1] not in ("{", "[") for answer in self.links.answered_at(source))
        return in_prose or bool(records.get(target) or records.answer_about(target))


def _touches(action: Action, record: Record, subject: frozenset[str]) -> bool:
    """Whether a call changes the field that a rule names, or else does what the rule names."""
    named = [key for key in record.fields if frozenset() < stems_of(key) <= subject]
    if named and action.effect != "irreversible":
        return any(
            differs(action.arguments[key], record.fields[key]) for key in named if key in action.arguments
        )
    return not subject or bool(subject & stems_of(action.tool))
