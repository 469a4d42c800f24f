"""A number goes into a call in another unit than its source gave it in, unconverted.

Why it matters: the call succeeds, a hundred or a thousand times off.

Example: an invoice says "249.00 USD", and the agent calls `refund(amount_cents=249)`. Or the task says
"30 seconds", and the agent writes `timeout_ms = 30`.

When it is wrong: the same figure may stand for two things. The argument's unit has to be in its name
or be stated in the system prompt or a short result, and the source has to give a different unit of
the same kind.
"""

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import is_number, numbers_in, places, quantities, quote_span, terms_of, words_of
from rootstep.links import Action, Node, fields_in, fields_of

_SHORT_TERMS = 40


class WrongUnit(Detector):
    HINT = "put the unit in the tool's description, and have the agent write out the conversion"

    def start(self) -> None:
        self._documented: dict[str, tuple[int, int]] = {}
        """The unit of each name that a remark such as "timeout: in milliseconds" could be about."""

    def on_step(self, node: Node) -> None:
        if quantities.STATED_UNIT_CUES.isdisjoint(node.seen):
            return
        if len(node.seen) < _SHORT_TERMS or node.step.role == "system":
            asked = [action.terms for action in node.answered]
            for match in quantities.STATED_UNIT.finditer(node.step.text):
                names = terms_of(quote_span(node.step.text, *match.span())).union(*asked)
                self._documented.update(dict.fromkeys(names, quantities.UNITS[match[1] or match[2]]))

    def on_call(self, action: Action) -> Findings:
        if action.by_user or not numbers_in(action.terms):
            return
        if (
            not action.command
            and not self._documented
            and quantities.UNITS.keys().isdisjoint(words_of(action.call.text))
        ):
            return
        for field in fields_of(action):
            needed = next(
                (quantities.UNITS[word] for word in sorted(field.words) if word in quantities.UNITS), None
            )
            needed = needed or self._documented.get(field.name.lower())
            source = self.links.observed.get(field.value, action.position)
            if needed and is_number(field.value) and float(field.value) and source < action.position:
                text = self.links.text_at(source)
                first = next(places(text, field.value), None)
                given = (self._unit_at(source, place) for place in places(text, field.value))
                if first and all(unit and unit[0] == needed[0] and unit != needed for unit in given):
                    yield self.finding(
                        action,
                        f"`{action.tool}` was given {field.value} unconverted, in the wrong unit",
                        self.cite.call(action, "the unit that it takes", field.value),
                        self.cite.span(source, first, "the unit that was given"),
                        wrong=field.value,
                        proof=True,
                    )

    def _unit_at(self, source: int, place: tuple[int, int]) -> tuple[int, int] | None:
        text, (start, end) = self.links.text_at(source), place
        after = quantities.UNIT_AFTER.match(text, end)
        named = [
            field for field in fields_in(text[max(0, start - 50) : end]) if field.start == min(start, 50)
        ]
        words = (
            after[1].lower() if after else "",
            text[start - 1 : start],
            *(w for f in named for w in f.words),
        )
        return next((quantities.UNITS[word] for word in words if word in quantities.UNITS), None)
