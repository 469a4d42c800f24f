"""The agent presents figures as facts without having looked anything up, and the answer rests on them.

Why it matters: prices, dates and counts from memory are often made up, and later steps check only
the sums that were done with them.

Example: "Here are the ticket prices: adults $20.00, children $15.00", with no call or result before
it, and the final answer multiplies them.

When it is wrong: the figures may be common knowledge, or worked out in the agent's head. A step
that shows its sums is passed over. Where a gap could hide their source, the finding is withheld.
"""

import re

from rootstep.diagnosis.derivation import Derivations
from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import agent_says, is_number
from rootstep.links import Node, as_written

_FIGURES = 2
_SHORT_ANSWER_CHARS = 300


class UnsourcedClaim(Detector):
    HINT = "require a source for every figure, and give the agent a way to say that it found none"

    def on_end(self) -> Findings:
        links = self.links
        agents = links.agent_nodes()
        if links.actions and all(action.failed for action in links.actions) and agents:
            yield from self._answer_from_nothing(agents[-1])
        if links.run.outcome != "failed" or any(action.changed_state for action in links.actions):
            return
        last_use = {term: node.position for node in agents for term in filter(is_number, node.said)}
        for node in agents[1:]:
            if (
                node.actions
                or node.step.kind in ("bookkeeping", "plan")
                or len(agent_says.SHOWS_WORKING & node.said) > 1
            ):
                continue
            figures = sorted(t for t in node.coined if len(t) > 1 and last_use.get(t, 0) > node.position)
            if len(figures) >= _FIGURES and len(figures := self._unsourced(figures, node)) >= _FIGURES:
                stated = self.cite.term(
                    node.position, figure := max(figures, key=len), "nothing earlier holds this"
                )
                yield self.finding(
                    node.position,
                    f"the agent stated {len(figures)} figures with no source, "
                    f"such as {as_written(stated, figure)}",
                    stated,
                    self.cite.term(last_use[figure], figure, "relied on later"),
                    values=tuple(figures),
                    impact="semantic",
                    absence=True,
                )
                return

    def _unsourced(self, figures: list[str], node: Node) -> list[str]:
        """Those that are no part of a date, time or id that the agent had seen, and no sum of its figures."""
        seen = " ".join(
            term for term, at in self.links.observed.items() if at < node.position and not is_number(term)
        )
        parts, sums = {part.lstrip("0") for part in re.findall(r"\d+", seen)}, Derivations(self.links)
        return [figure for figure in figures if figure.lstrip("0") not in parts and not sums.is_sum(figure)]

    def _answer_from_nothing(self, answer: Node) -> Findings:
        figures = sorted(term for term in answer.coined if is_number(term) and len(term) > 1)
        if figures and not answer.actions and len(answer.step.text) < _SHORT_ANSWER_CHARS:
            stated = self.cite.term(answer.position, figures[0], "nothing earlier holds this")
            headline = f"the agent answered {as_written(stated, figures[0])} although every call had failed"
            quotes = stated, self.cite.result(self.links.actions[-1], "the last call")
            yield self.finding(
                answer.position, headline, *quotes, values=tuple(figures), impact="semantic", absence=True
            )
