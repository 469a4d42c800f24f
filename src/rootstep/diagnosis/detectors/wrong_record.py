"""A call picks one of several listed records, and another one fits the request better.

Why it matters: the id is real, so the call succeeds, on the wrong order, person or environment.

Example: the user asks to cancel the blue kettle. The list has a red kettle and a blue one, and the
agent cancels the red.

When it is wrong: the user's words may name what to avoid. So the chosen record must have none of
their words that the other lacks, the user must not have spoken since the list, and no call may
ever use the other record. It counts only in a run that changes something and did not succeed.
"""

from collections.abc import Iterator
from functools import cache

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.diagnosis.rivals import Rival, ValueSource, parts_in, shape_of
from rootstep.language import COMMON, DATE, is_number, is_value
from rootstep.links import OUTSIDE, Action, Node, arguments_of, as_written

_LAST_CHOICES = 30
_SHORTEST_NUMBER = 4
_SHORT_LIST_TERMS = 200


class WrongRecord(Detector):
    CONFLICT = "task"
    HINT = "have the agent read the chosen record back against the request, and ask when several could fit"

    def on_end(self) -> Findings:
        links = self.links
        if links.run.outcome == "succeeded" or not any(action.changed_state for action in links.actions):
            return
        tried = {term for action in links.actions for term in action.terms}
        source_at = cache(lambda position: ValueSource(links.text_at(position)))
        for value, (call, request) in list(self._choices().items())[-_LAST_CHOICES:]:
            others = links.nodes[links.first[value]].seen - tried
            if shape_of(value) in map(shape_of, others):
                offered = source_at(links.first[value]).rivals_of(value, frozenset())
                rivals = (rival for rival in offered if rival.value in others)
                if finding := next(self._better_fits(call, value, request, rivals), None):
                    yield finding
                    return

    def _choices(self) -> dict[str, tuple[Action, int]]:
        """The first call to take each id out of a short list, and where the user had last spoken."""
        links, request = self.links, OUTSIDE
        choices: dict[str, tuple[Action, int]] = {}
        for node in links.nodes:
            request = node.position if node.step.role == "user" else request
            for action in node.actions:
                if action.failed or action.command or action.by_user:
                    continue
                for field in arguments_of(action):
                    at = links.first.get(field.value, OUTSIDE)
                    if at > request and _is_id(field.value) and _could_be_a_list(links.nodes[at]):
                        choices.setdefault(field.value, (action, request))
        return choices

    def _better_fits(self, call: Action, value: str, request: int, rivals: Iterator[Rival]) -> Findings:
        links = self.links
        asked = set(
            filter(str.isalpha, links.task_terms if request == OUTSIDE else links.nodes[request].seen)
        )
        for rival in (rival for rival in rivals if shape_of(rival.value) == shape_of(value)):
            ours, theirs = (_named(asked, record) for record in rival.records)
            if ours and ours < theirs:
                word = max(sorted(theirs - ours), key=len)
                used = self.cite.call(call, "the record chosen", value)
                offered = self.cite.span(links.first[value], rival.span, "the one that fits")
                yield self.finding(
                    call,
                    f"`{call.tool}` took {as_written(used, value)}, "
                    f"but {as_written(offered, rival.value)} is the one with “{word}”",
                    used,
                    offered,
                    self.cite.term(request, word, "the request"),
                    wrong=value,
                    right=rival.value,
                )


def _could_be_a_list(node: Node) -> bool:
    return bool(node.answered) and len(node.seen) < _SHORT_LIST_TERMS


def _is_id(value: str) -> bool:
    is_amount = is_number(value) and ("." in value or len(value) < _SHORTEST_NUMBER)
    return is_value(value) and not is_amount and not DATE.match(value)


def _named(asked: set[str], record: frozenset[str]) -> set[str]:
    """The words of the request that the record holds, as `prod` does `production`."""
    parts = parts_in(term for term in record if not is_value(term))
    return {word for word in asked if word in record - COMMON or not parts.isdisjoint(parts_in([word]))}
