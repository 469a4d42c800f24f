"""A call uses an identifier that nothing in the run supplied.

Why it matters: an id, address or account number cannot be worked out. If the agent was not told it
and did not read it, it made it up, and the call fails or acts on the wrong record.

Example: `refund(payment_id="card_9921")` in a run where no message or result mentions `card_9921`.

When it is wrong: the value may come from a tool's description, which most traces leave out, or the
agent may be naming something new. Where a gap could hide the source, the finding is withheld.
"""

from rootstep.diagnosis.derivation import respells
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import field_names, is_value, tool_names, values_in, words_of
from rootstep.links import Action, Field, arguments_of, as_written

_SHORTEST = 4


class UnsourcedValue(Detector):
    HINT = "look the value up, or ask for it, before using it"
    TRAITS = Traits(holds="always")

    def start(self) -> None:
        self._judged: set[str] = set()

    def on_call(self, action: Action) -> Findings:
        if action.may_write:
            yield from self._inventions(action)

    def on_result(self, action: Action) -> Findings:
        if not action.may_write and action.failed:
            yield from self._inventions(action)
        elif not action.may_write:  # A lookup that works shows that the guess was a real id.
            self._judged |= action.terms

    def _inventions(self, action: Action) -> Findings:
        links = self.links
        if action.by_user or not (coined := list(filter(links.is_coined, values_in(action.terms)))):
            return
        opaque = (
            Field("opaque_id", term)
            for term in coined
            if action.may_write and field_names.OPAQUE_ID.fullmatch(term)
        )
        for field in (*(() if action.command else arguments_of(action)), *opaque):
            value = field.value
            is_id = not field.key.isdisjoint(
                field_names.IDENTIFIERS
            ) or field_names.ADDRESS_OR_UUID.fullmatch(value)
            if value in self._judged or not is_id or _names_new_thing(field, action):
                continue
            if (
                len(value) >= _SHORTEST
                and is_value(value)
                and links.is_coined(value)
                and not respells(links, value)
            ):
                self._judged.add(value)
                used = self.cite.call(action, "no earlier step holds this value", value)
                yield self.finding(
                    action,
                    f"`{action.tool}` was given {as_written(used, value)}, which has no source in the run",
                    used,
                    wrong=value,
                    absence=True,
                )


def _names_new_thing(field: Field, action: Action) -> bool:
    """Whether the call may choose this id, as `create_ticket` may its ticket's but not its customer's."""
    words = set(words_of(action.tool))
    is_own = (
        bool(field.key) and not tool_names.CREATES.isdisjoint(words) and field.key - {"id", "uuid"} <= words
    )
    return is_own or bool(field_names.OWN_KEYS & field.key)
