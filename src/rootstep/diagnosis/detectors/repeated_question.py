"""The agent asks for a fact that the user has already given.

Why it matters: the fact has fallen out of the agent's context or attention, and other facts may
have too.

Example: the user opens with "my order is A-1042". Ten turns later the agent asks for the order
number, and the user answers "A-1042" again.

When it is wrong: a policy may require the agent to ask again. Asking after a failed lookup, or with
the value in the question, is passed over.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, values_in
from rootstep.links import Action, Node

_SHORT_ANSWER_CHARS = 160


class RepeatedQuestion(Detector):
    HINT = "keep the facts that the user gave in a note that survives summarising"
    TRAITS = Traits(role="habit", signal="lost-context")

    def start(self) -> None:
        self._given: dict[str, int] = {}

    def on_failure(self, action: Action) -> None:
        self._given.clear()

    def on_user_step(self, node: Node) -> Findings:
        if not (values := values_in(node.seen)):
            return
        question = self.links.nodes[node.position - 1]
        repeats = all(v in self._given and v not in question.said for v in values)
        if (
            repeats
            and len(node.step.text) < _SHORT_ANSWER_CHARS
            and (ask := agent_says.ASKS_FOR.search(question.step.text))
        ):
            yield self.finding(
                question.position,
                "the agent asked for a fact that it had been given",
                self.cite.span(question.position, ask.span(), "the question"),
                self.cite.term(self._given[values[0]], values[0], "given before"),
                self.cite.term(node.position, values[0], "given again"),
                impact="none",
            )
        self._given.update({value: node.position for value in values if value not in self._given})
