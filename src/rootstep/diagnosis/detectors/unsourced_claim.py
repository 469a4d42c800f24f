"""The agent presents figures as facts without having looked anything up, and the answer rests on them.

Why it matters: prices, dates and counts from memory are often made up, and later steps check only
the sums that were done with them.

Example: "Here are the ticket prices: adults $20.00, children $15.00", with no call or result before
it, and the final answer multiplies them.

When it is wrong: the figures may be common knowledge, or worked out in the agent's head. A step
that shows its sums is passed over. Where a gap could hide their source, the finding is withheld.
"""

import re
from math import inf

from rootstep.diagnosis.derivation import Derivations
from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import agent_says, is_number, is_value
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
        # A part of a date, a time or an id has a source, and so does a sum.
        seen = (
            (term, at)
            for term, at in reversed(links.observed.items())
            if is_value(term) and not is_number(term)
        )
        parts = {part: at for term, at in seen for part in re.findall(r"[1-9]\d*", term)}
        sums = Derivations(links)
        for node in agents[1:]:
            if (
                node.actions
                or node.step.kind in ("bookkeeping", "plan")
                or len(agent_says.SHOWS_WORKING & node.said) > 1
            ):
                continue
            figures = sorted(t for t in node.coined if len(t) > 1 and last_use.get(t, 0) > node.position)
            figures = [
                f for f in figures if parts.get(f.lstrip("0"), inf) > node.position and not sums.is_sum(f)
            ]
            if len(figures) >= _FIGURES:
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

    def _answer_from_nothing(self, answer: Node) -> Findings:
        figures = sorted(term for term in answer.coined if is_number(term) and len(term) > 1)
        if figures and not answer.actions and len(answer.step.text) < _SHORT_ANSWER_CHARS:
            stated = self.cite.term(answer.position, figures[0], "nothing earlier holds this")
            headline = f"the agent answered {as_written(stated, figures[0])} although every call had failed"
            quotes = stated, self.cite.result(self.links.actions[-1], "the last call")
            yield self.finding(
                answer.position, headline, *quotes, values=tuple(figures), impact="semantic", absence=True
            )
