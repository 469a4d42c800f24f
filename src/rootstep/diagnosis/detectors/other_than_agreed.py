"""The call is one that the user has just refused, or picks another option than the one agreed.

Why it matters: the call succeeds, and the user gets what they did not ask for.

Example: "Shall I order the blue one, size M?" "Yes." The call has the id of the blue one in size L. Or
"Shall I cancel it?" "No, please don't", and the agent cancels it.

When it is wrong: the choice may have been settled earlier, and the other option named only in passing.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import COMMON, is_number, is_value, stem, terms_of, tool_names, user_says, words_of
from rootstep.links import Action, Node, leaves
from rootstep.links.records import Record, id_of
from rootstep.model import Json

_MOST_OPTIONS = 40
_END_CHARS = 400


class OtherThanAgreed(Detector):
    HINT = "have the agent compare the call with what the user has just said"
    TRAITS = Traits(holds="afresh", repair="retry")

    def on_write(self, action: Action) -> Findings:
        if (exchange := self.links.dialogue.exchange) is None:
            return
        if not action.command and _is_refused(action, *exchange):
            refusal = self.cite.span(exchange[1].position, (0, 1), "the refusal")
            headline = f"`{action.tool}` went ahead although the user had said no"
            yield self.finding(action, headline, self.cite.call(action, "the call"), refusal, proof=True)
        named = ((value, self.links.records.get(value)) for _, value in leaves(action.call.arguments))
        options = [(value, record) for value, record in named if record and len(record.peers) > 1]
        if not options:
            return
        since = [node for node in self.links.dialogue.spoken if node.position >= exchange[0].position]
        said = frozenset().union(*(node.prose_terms for node in since))
        for value, record in options:
            if record.id not in said and (rival := self._rival(record, said, action)):
                name, term = rival
                speaker = next(node for node in since if term in node.prose_terms)
                yield self.finding(
                    action,
                    f"`{action.tool}` has {value}, and what was agreed describes {name}",
                    self.cite.call(action, "the call", record.id),
                    self.cite.term(speaker.position, term, "what was agreed"),
                    self.cite.result(record.source, "the other option", name),
                )
                return

    def _rival(self, record: Record, said: frozenset[str], action: Action) -> tuple[str, str] | None:
        """An option that the talk singles out by a value, while nothing in it points to ours."""
        ours = _description(record.fields)
        values = set(filter(is_value, said - ours))
        for peer in record.peers[:_MOST_OPTIONS] if values else ():
            telling = min(values & (theirs := _description(peer)), default=None)
            name = id_of(peer) if telling and said.isdisjoint(ours - theirs) else ""
            if telling and name and name not in action.terms:
                return name, telling
        return None


def _is_refused(action: Action, proposal: Node, reply: Node) -> bool:
    """Whether the reply turns down this very action, and asks for no other form of it."""
    answer = user_says.read_answer(reply.step.prose)
    verbs = {stem(word) for word in words_of(action.tool)[:2] if tool_names.effect_of([word])}
    # Whatever a reply opens with, it may end by forbidding this very verb.
    ban = answer.unwanted and user_says.FORBIDS.match(reply.step.prose[-_END_CHARS:])
    if not (answer.refuses or (ban and stem(ban[1].lower()) in verbs)):
        return False
    if user_says.KEEPS & answer.unwanted and verbs.isdisjoint(map(stem, answer.unwanted)):
        return False  # "No need to keep it" turns down the other course.
    before, _, question = proposal.step.prose.rpartition("?")[0].rpartition("\n")[2].rpartition(". ")
    if user_says.GOES_AHEAD.search(question):  # It asks about the sentence before it.
        question += " " + before.rpartition(". ")[2]
    is_named = verbs & set(map(stem, answer.unwanted | terms_of(question)))
    chosen = {word for term in action.terms for word in (term, *words_of(term))} - COMMON
    if not is_named or verbs & set(map(stem, answer.wanted)) or chosen & answer.wanted:
        return False
    ids = set(filter(is_value, action.terms))
    talked_of = set(filter(is_value, proposal.prose_terms | answer.unwanted))
    if action.target and not is_number(action.target):  # An age or a price names no other record.
        talked_of = {term for term in talked_of if not is_number(term)}
    return not (ids and talked_of) or (action.target in talked_of if action.target else bool(ids & talked_of))


def _description(fields: dict[str, Json]) -> frozenset[str]:
    values = " ".join([str(value) for _, value in leaves(fields) if not isinstance(value, bool)])
    return terms_of(f"{values} {values.replace('_', ' ')}") - COMMON
