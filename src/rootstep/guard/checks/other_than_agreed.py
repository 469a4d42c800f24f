"""The call picks one of several options, and the agent and the user had just agreed on another.

Example: "Shall I order the blue one, size M?" "Yes." The call has the id of the blue one in size L.

When it is wrong: the choice may have been settled earlier, and the other option named only in passing.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check
from rootstep.guard.records import Record, id_of
from rootstep.language import COMMON, is_value, terms_of
from rootstep.links import Action, leaves
from rootstep.model import Json

_MOST_OPTIONS = 40


class OtherThanAgreed(Check):
    def on_call(self, action: Action) -> Findings:
        if (exchange := self.context.exchange()) is None:
            return
        since = [node for node in self.context.spoken if node.position >= exchange[0].position]
        said = frozenset().union(*(node.prose_terms for node in since))
        for _, value in leaves(action.call.arguments):
            record = self.context.records.get(value)
            if record and record.id not in said and (rival := self._rival(record, said, action)):
                name, term = rival
                speaker = next(node for node in since if term in node.prose_terms)
                yield self.finding(
                    action.position,
                    f"it has {value}, and what was agreed describes {name}",
                    self.cite.call(action, "the call", record.id),
                    self.cite.term(speaker.position, term, "what was agreed"),
                    self.cite.result(record.source, "the other option", name),
                )
                return

    def _rival(self, record: Record, said: frozenset[str], action: Action) -> tuple[str, str] | None:
        """An option that the talk singles out by a value, while nothing in it points to ours."""
        ours = _description(record.fields)
        for peer in record.peers[:_MOST_OPTIONS]:
            name, theirs = id_of(peer), _description(peer)
            telling = min(filter(is_value, (theirs - ours) & said), default=None)
            if telling and name and name not in action.terms and said.isdisjoint(ours - theirs):
                return name, telling
        return None


def _description(fields: dict[str, Json]) -> frozenset[str]:
    values = " ".join(str(value) for _, value in leaves(fields) if not isinstance(value, bool))
    return terms_of(f"{values} {values.replace('_', ' ')}") - COMMON
