"""The user asked about part of a record, and the call acts on all of it for good.

Why it matters: the rest of the record is lost with it.

Example: the user says "yes, delete the March report", and the call is `delete_folder(folder_id="F-2")`, a
folder that holds that report and four others.

When it is wrong: people also name a whole by one of its parts. It is passed over where the user's reply names
the record before the part, or says that all of it is meant.
"""

from collections.abc import Iterator

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import field_names, places, terms_of, user_says, words_of
from rootstep.links import Action, Node
from rootstep.links.records import Record, id_of, spelt
from rootstep.model import Json


class WiderThanAsked(Detector):
    HINT = "have the agent say that the call acts on the whole record, and wait for a yes"
    TRAITS = Traits(locates="always", holds="afresh", repair="retry")
    CONFLICT = "task"

    def on_write(self, action: Action) -> Findings:
        record, exchange = self.links.records.get(action.target), self.links.dialogue.exchange
        if record is None or exchange is None or not action.may_be_irreversible:
            return
        proposal, reply = exchange
        talk = proposal.prose_terms | reply.prose_terms
        for key, parts in _named_parts(record, action):
            nouns = {part[key]: part[key].split()[-1].lower() for part in parts}
            asked = [name for name, noun in nouns.items() if noun in reply.prose_terms]
            others = [name for name in nouns if name not in asked]
            if not asked or not others:
                continue
            noun = nouns[asked[0]]
            means_all = not user_says.WHOLE.isdisjoint(talk) or _names_the_whole_first(
                reply, action, record, noun
            )
            if not means_all or _is_singled_out(reply, noun):
                yield self.finding(
                    action,
                    f"the user spoke of {asked[0]}, and `{action.tool}` acts on the whole record",
                    self.cite.call(action, "the call"),
                    self.cite.term(reply.position, noun, "the user"),
                    self.cite.field(record, key, others[0], "also in the record"),
                )


def _named_parts(record: Record, action: Action) -> Iterator[tuple[str, list[dict[str, Json]]]]:
    """Each list of named things in the record that the call picks none from, with the key of their names."""
    for parts in record.fields.values():
        for key in field_names.TITLES if isinstance(parts, list) and len(parts) > 1 else ():
            if all(isinstance(p, dict) and isinstance(p.get(key), str) and p[key].strip() for p in parts):
                picked = (terms_of(id_of(part) or part[key]) & action.terms for part in parts)
                yield from () if any(picked) else [(key, parts)]


def _names_the_whole_first(reply: Node, action: Action, record: Record, noun: str) -> bool:
    keys = (key for key, value in action.arguments.items() if spelt(value) == record.id)
    wholes = {
        record.id,
        *(word + ending for key in keys for word in words_of(key)[:1] for ending in ("", "s")),
    }
    text = reply.step.prose
    part_at = next(places(text, noun), (0, 0))
    return any(place < part_at for whole in wholes for place in places(text, whole))


def _is_singled_out(reply: Node, noun: str) -> bool:
    text = reply.step.prose
    return any(
        user_says.ONLY.search(text[max(0, start - 40) : start].lower()) for start, _ in places(text, noun)
    )
