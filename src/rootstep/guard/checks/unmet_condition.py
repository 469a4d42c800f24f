"""The policy allows an action only on conditions, and the record meets none of them.

Example: "A plan can be refunded if any of these is true: it began within 14 days; it has a warranty",
and the plan was created in March and has `"warranty": false`.

When it is wrong: a condition may be met in a way that no result shows. So at least one must be refuted by the
record, and a condition counts as met as soon as one of its words is a value there.
"""

import re
from datetime import timedelta

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check
from rootstep.guard.context import moment_of
from rootstep.guard.policy import stems_of
from rootstep.guard.records import Record
from rootstep.links import Action, leaves
from rootstep.model import Evidence

_WITHIN = re.compile(r"\b(?:within|in) (?:the (?:last|past) )?(\d{1,4}) ?(h|day|week)")
_HOURS = {"h": 1, "day": 24, "week": 168}
_NEGATED = re.compile(r"\b(?:no|not|never|without)\b|n't\b")
_BEGAN = stems_of("created made placed opened started purchased issued")
_FLAGS = {"yes": True, "true": True, "no": False, "false": False}
_SHORT_ANSWER_CHARS = 200


class UnmetCondition(Check):
    CONFLICT = "task"

    def on_call(self, action: Action) -> Findings:
        if (record := self.record_of(action)) is None:
            return
        for position, clause in self.context.clauses:
            if clause.shape != "any of" or not clause.governs(action.tool):
                continue
            tests = {condition: self._test(condition.lower(), record) for condition in clause.conditions}
            refuted = {condition: test for condition, test in tests.items() if isinstance(test, Evidence)}
            if refuted and not any(test is True for test in tests.values()):
                quotes = [self.cite.text(position, clause.quote, "the rule")]
                for condition, fact in refuted.items():
                    if condition not in clause.quote.lower():
                        quotes.append(self.cite.text(position, condition, "a condition"))
                    quotes.append(fact)
                headline = "the record meets none of the conditions on which a rule allows this"
                yield self.finding(action.position, headline, self.cite.call(action, "the call"), *quotes)

    def _test(self, condition: str, record: Record) -> Evidence | bool:
        """The field that refutes it, or else whether anything speaks for it."""
        if within := _WITHIN.search(condition):
            return self._test_age(timedelta(hours=int(within[1]) * _HOURS[within[2]]), condition, record)
        words = stems_of(condition)
        for key, value in record.fields.items():
            flag = _FLAGS.get(str(value).lower())
            if flag is not None and (name := stems_of(key)) and name <= words:
                return flag != bool(_NEGATED.search(condition)) or self.cite_field(record, key, value)
        # The names of its fields say what kind of record it is, and nothing about this one.
        telling = words - stems_of(" ".join(record.fields))
        return bool(_NEGATED.search(condition)) or not telling.isdisjoint(self._known_of(record))

    def _test_age(self, limit: timedelta, condition: str, record: Record) -> Evidence | bool:
        now = self.context.now
        for names in (stems_of(condition), _BEGAN):
            for key, value in record.fields.items():
                if now and (moment := moment_of(value)) and not names.isdisjoint(stems_of(key)):
                    return now - moment <= limit or self.cite_field(record, key, value)
        return True  # With no clock or no date, it may well hold.

    def _known_of(self, record: Record) -> frozenset[str]:
        """The words among its values, and in short answers about the things that it names."""
        values = [value for _, value in leaves(record.fields) if isinstance(value, str)]
        answers = (self.context.records.answer_about(value) for value in values)
        texts = [
            a.result.text for a in answers if a and a.result and len(a.result.text) < _SHORT_ANSWER_CHARS
        ]
        return stems_of(" ".join(values + texts))
