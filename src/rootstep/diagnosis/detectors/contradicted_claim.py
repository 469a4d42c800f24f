"""The agent states a figure that the result it has just read contradicts.

Why it matters: the tool was right, and the user is told something else.

Example: `get_account` answers `{"balance": 1250}`, and the agent says "your balance is 1520". Or a
result lists twelve rooms, ten of them `"available": true`, and the agent says "there are 11
available rooms".

When it is wrong: the agent may be giving a figure that it worked out, such as the balance after a
purchase. So the field has to occur once in the result, and its true value nowhere in the message.
Where a gap could hide the figure's real source, the finding is withheld.
"""

from rootstep.diagnosis.derivation import is_converted
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, is_number, numbers_in, quote_span, spell_number, terms_of, tool_says
from rootstep.links import Node, fields_in

_SHORT_CHARS = 700
_RECENT_STEPS = 6


class ContradictedClaim(Detector):
    HINT = "have the agent quote figures from the result, and count with a tool"
    TRAITS = Traits(role="harm")

    def on_agent_step(self, node: Node) -> Findings:
        step = node.step
        if node.actions or len(step.prose) > _SHORT_CHARS:
            return
        for source in reversed(self.links.nodes[max(0, node.position - _RECENT_STEPS) : node.position]):
            if not source.answered and not source.actions:
                return  # What came before the last thing said has had its answer.
            action = source.answered[-1] if source.answered else None
            if action is None or action.failed or action.command or not numbers_in(node.said):
                continue
            for finding in (*self._wrong_count(node, source), *self._wrong_figure(node, source)):
                yield finding
                return

    def _wrong_count(self, node: Node, source: Node) -> Findings:
        if source.seen.isdisjoint(("true", "false")):
            return
        for claim in agent_says.COUNT.finditer(node.step.prose):
            words = terms_of(claim[2])
            flags = [flag for flag in tool_says.FLAG.finditer(source.step.text) if flag[1].lower() in words]
            true = sum(flag[2].lower() == "true" for flag in flags)
            # A count that is far off is of some other selection.
            if (
                len(flags) > 2
                and 0 < abs(int(claim[1]) - true) <= max(1, true // 4)
                and str(true) not in node.said
            ):
                yield self.finding(
                    node.position,
                    f"the agent counted {claim[1]}, and the result has {true} with `{flags[0][1]}` true",
                    self.cite.text(node.position, quote_span(node.step.prose, *claim.span()), "the claim"),
                    self.cite.text(source.position, flags[0][0], f"true {true} times in {len(flags)}"),
                    impact="semantic",
                    proof=True,
                    absence=True,
                )

    def _wrong_figure(self, node: Node, source: Node) -> Findings:
        links = self.links
        if not numbers_in(node.coined) or agent_says.WORKED_OUT & node.said:
            return
        for said in fields_in(node.step.prose):
            if said.value not in node.coined or not is_number(said.value):
                continue
            given = [field for field in fields_in(source.step.text) if field.key == said.key]
            if len(given) == 1 and is_number(true := given[0].value) and true not in node.said:
                if abs(float(true) - float(said.value)) < 10.0 ** -len(said.value.partition(".")[2]):
                    continue  # It is only rounded.
                if is_converted(said.value, true):
                    continue
                if float(true) and spell_number(f"{float(said.value) / float(true):.4f}") in links.observed:
                    continue  # It is a price times a quantity.
                yield self.finding(
                    node.position,
                    f"the agent says {said.value} where the result says {true}",
                    self.cite.term(node.position, said.value, "the claim"),
                    self.cite.span(
                        source.position, (given[0].start, given[0].start + len(true)), "the result"
                    ),
                    wrong=said.value,
                    right=true,
                    proof=True,
                    absence=True,
                )
