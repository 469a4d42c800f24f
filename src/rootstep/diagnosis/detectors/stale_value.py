"""A write uses an old value after a newer one was seen.

Why it matters: the agent acts on an earlier turn of its context, and undoes or ignores the change.

Example: `get_price` answers 19.99, and later 24.50 for the same item; the agent then charges 19.99.
Or the user says "actually, ship it to 94110", and the order still goes to the first postcode.

When it is wrong: restoring an earlier value on purpose looks the same. A call that says so, such
as a rollback or a clean-up, is passed over, and so is a run whose user speaks of rolling back.
"""

import re
from collections import defaultdict
from functools import lru_cache

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.diagnosis.rivals import shape_of
from rootstep.language import is_number, is_value, places, tool_names, user_says, values_in, words_of
from rootstep.language.memo import memoised
from rootstep.links import OUTSIDE, Action, Field, Node, as_written, fields_in, fields_of

_IN_A_LIST = re.compile(r"""\[(?:"[^"]*", ?)*"#?$""")
_RECORD_TERMS = 40
_MANY_ANSWERS = 100
"""In a step with more results than this, only those that hold a value are followed up for it."""


class StaleValue(Detector):
    HINT = "read the current value right before the write, and drop superseded values from the context"
    TRAITS = Traits(holds="always", signal="lost-context")

    def start(self) -> None:
        self._latest: dict[str, Action] = {}
        """The latest answer to each question, and the latest change to each record."""
        self._last_seen: dict[str, int] = {}
        """The last user turn to mention each value."""
        self._corrections: dict[str, tuple[int, str]] = {}
        """By shape, the position and value of the user's latest correction."""
        self._heard_at = OUTSIDE
        self._may_go_back = bool(user_says.GOES_BACK.search(self.links.run.task or ""))
        self._answers_by_term: dict[int, dict[str, list[Action]]] = {}

    def on_user_step(self, node: Node) -> None:
        self._heard_at = node.position
        self._may_go_back |= bool(user_says.GOES_BACK.search(node.step.text))
        if not (values := values_in(node.seen)):
            return
        self._last_seen.update(dict.fromkeys(values, node.position))
        if user_says.CORRECTS & node.seen or user_says.MAKE_IT.search(node.step.text):
            new = (value for value in values if self.links.first[value] == node.position)
            self._corrections.update({_pattern(value): (node.position, value) for value in new})

    def on_result(self, action: Action) -> None:
        # A command's output differs from run to run. Only a short one is likely to be a record.
        if not action.failed and not (action.command and (action.is_check or _is_long(action.result_terms))):
            self._latest[action.identity] = action
            if action.changed_state and action.target:
                self._latest[action.target] = action

    def on_write(self, action: Action) -> Findings:
        verbs = action.terms if action.command else words_of(action.tool)
        if self._may_go_back or tool_names.MEANS_THE_OLD.intersection(verbs):
            return
        is_short_command = action.command and not _is_long(action.terms)
        words = (Field("", term) for term in sorted(action.terms) if is_short_command and not is_number(term))
        for field in (*fields_of(action), *words):
            newer = is_value(field.value) and (self._reread(field.value) or self._corrected(field, action))
            if newer and newer[1] not in action.terms:
                used = self.cite.call(action, "the old value", field.value)
                update = self.cite.term(*newer, "the newer value")
                yield self.finding(
                    action,
                    f"`{action.tool}` used {as_written(used, field.value)} after it had changed to "
                    f"{as_written(update, newer[1])}",
                    used,
                    update,
                    self.cite.term(self.links.first[field.value], field.value, "where the old one came from"),
                    wrong=field.value,
                    right=newer[1],
                    proof=bool(self.links.nodes[newer[0]].answered)
                    or self._is_last_word(newer[0], field.value),
                )
                return

    def _is_last_word(self, correction: int, old: str) -> bool:
        """Whether the user has corrected a value of their own, and said nothing since."""
        return correction == self._heard_at and (old in self._last_seen or old in self.links.task_terms)

    def _reread(self, value: str) -> tuple[int, str] | None:
        """What took the value's place in a later answer to the same question, or about the same record."""
        source = self.links.first.get(value, OUTSIDE)
        answers = self.links.answered_at(source)
        if len(answers) > _MANY_ANSWERS:
            if source not in self._answers_by_term:
                self._answers_by_term[source] = _by_term(answers)
            answers = self._answers_by_term[source].get(value, [])
        for first in answers:
            records = () if _is_long(first.result_terms) else values_in(first.result_terms)
            for key in (first.identity, *records):
                latest = self._latest.get(key, first)
                if latest.index <= first.index or value in latest.result_terms or value in latest.terms:
                    continue
                if _is_only_listed(key, first.output):
                    continue  # The value is of another record, which refers to this one.
                if (new := _novelty(first, latest).successor(value)) and latest.result_position:
                    return latest.result_position, new
        return None

    def _corrected(self, field: Field, action: Action) -> tuple[int, str] | None:
        correction = self._corrections.get(_pattern(field.value)) if self._corrections else None
        if correction is None or correction[1] == field.value or field.value in action.writes:
            return None
        return correction if self._last_seen.get(field.value, correction[0]) < correction[0] else None


class _Novelty:
    """What a later result holds that an earlier one did not."""

    def __init__(self, earlier: Action, later: Action) -> None:
        old, new = (fields_in(action.output) for action in (earlier, later))
        self._keys: defaultdict[str, set[frozenset[str]]] = defaultdict(set)
        self._new: defaultdict[frozenset[str] | str, set[str]] = defaultdict(set)
        """The new values by key, and by shape."""
        for field in old:
            self._keys[field.value].add(field.key)
        for field in new:
            if field.value not in earlier.result_terms:
                self._new[field.key].add(field.value)
        for term in later.result_terms - earlier.result_terms:
            self._new[shape_of(term)].add(term)

    def successor(self, value: str) -> str | None:
        """The one new value under the same name, or else of the same pattern."""
        found = {new for key in self._keys[value] for new in self._new[key]}
        if not found and not is_number(value):
            found = self._new[shape_of(value)]
        return min(found) if len(found) == 1 else None


_novelty = lru_cache(maxsize=16)(_Novelty)


def _is_only_listed(id: str, text: str) -> bool:
    """Whether an id stands in a list of bare ids, as an order's does in its customer's record."""
    return any(_IN_A_LIST.search(text, max(0, start - 200), start) for start, _ in places(text, id))


def _is_long(terms: frozenset[str]) -> bool:
    return len(terms) >= _RECORD_TERMS


def _by_term(answered: list[Action]) -> dict[str, list[Action]]:
    answers: dict[str, list[Action]] = {}
    for action in answered:
        for term in action.result_terms:
            answers.setdefault(term, []).append(action)
    return answers


@memoised
def _pattern(value: str) -> str:
    """A value's shape with its number of digits, which a user's correction keeps."""
    return re.sub(r"\d", "9", re.sub(r"[a-z]+", "a", value))
