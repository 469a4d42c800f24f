"""A call departs from something that the task spells out.

Why it matters: the run can go smoothly from here on and still deliver the wrong thing.

Example: the task says to send "Urgent: the build is red", and the agent sends "The build is red".
Or it asks for a limit of 250, and the call says `limit=200`.

When it is wrong: a later message may have changed the request, or the tool may want another unit.
"""

from rootstep.diagnosis.derivation import Derivations, is_converted
from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import is_number, quantities, quote_term, spell_number, terms_of, tool_names, user_says
from rootstep.links import OUTSIDE, Action, Field, fields_in, fields_of, leaves

_SHORT_TASK_CHARS = 3000
_OVERLAP = 0.7
_FIRST_STEPS = 20


class MisreadTask(Detector):
    CONFLICT = "task"
    HINT = "have the agent restate the task's exact values before it acts, and compare each call with them"

    def on_write(self, action: Action) -> Findings:
        task = self.links.run.task or ""
        if action.command or action.is_named(tool_names.RUNS_CODE) or len(task) > _SHORT_TASK_CHARS:
            return
        yield from self._changed_numbers(action, task)
        yield from self._changed_texts(action, task)

    def _changed_numbers(self, action: Action, task: str) -> Findings:
        links = self.links
        for field in fields_of(action):
            if not (is_number(field.value) and links.first.get(field.value) == action.position):
                continue
            asked = [
                other for other in fields_in(task) if other.is_named_like(field) and is_number(other.value)
            ]
            asked = asked or self._only_sum(action, field, task)
            if (
                len(asked) == 1
                # Once a call has done as asked, a later one serves another purpose.
                and not any(
                    asked[0].value in a.terms for a in links.actions if a is action or a.changed_state
                )
                and not is_converted(asked[0].value, field.value)
            ):
                value = asked[0].value
                yield self.finding(
                    action,
                    f"the task says {value}, and `{action.tool}` was given {field.value}",
                    self.cite.call(action, "the call", field.value),
                    self.cite.text(OUTSIDE, quote_term(task, value), "the task"),
                    wrong=field.value,
                    right=value,
                    proof=True,
                    absence=True,
                )

    def _only_sum(self, action: Action, field: Field, task: str) -> list[Field]:
        """The task's sum of money, where the run holds nothing to work another out from."""
        if (
            "amount" not in field.key
            or action.position > _FIRST_STEPS
            or len(sums := quantities.PRICE.findall(task)) != 1
        ):
            return []
        heard = (node.seen for node in self.links.nodes[: action.position] if node.step.role != "system")
        numbers = {term for terms in heard for term in filter(is_number, terms)} - {spell_number(sums[0])}
        is_bare = not numbers and not Derivations(self.links).is_asked_for(field.value)
        return [Field("amount", spell_number(sums[0]))] if is_bare else []

    def _changed_texts(self, action: Action, task: str) -> Findings:
        texts = [
            value for _, value in leaves(action.call.arguments) if isinstance(value, str) and " " in value
        ]
        for match in user_says.QUOTED.finditer(task) if texts else ():
            asked = match[match.lastindex or 0]
            words = terms_of(asked)
            sent = (terms_of(text) for text in texts if len(text) < 2 * len(asked))
            kept = max((len(words & terms) for terms in sent), default=0)
            if len(words) > 2 and _OVERLAP <= kept / len(words) < 1:
                yield self.finding(
                    action,
                    f"`{action.tool}` changed the wording that the task gave",
                    self.cite.call(action, "the call", min(words & action.terms)),
                    self.cite.text(OUTSIDE, asked, "the task"),
                    proof=True,
                )
