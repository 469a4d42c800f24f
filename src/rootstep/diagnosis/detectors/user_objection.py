"""Right after a write, the user says that it was not what they wanted.

Why it matters: the person who asked is the best witness that the agent misread the request.

Example: the agent cancels a whole order, and the user answers "I only wanted to cancel one item".

When it is wrong: the user may have changed their mind, or may have been unclear. It is shown as
repaired if the same record is written again.
"""

import re

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action, Node
from rootstep.links.terms import is_value

_OBJECTS = re.compile(
    r"\b(?:I only (?:wanted|meant|asked)|I (?:did not|didn.t|never) (?:want|mean|ask|say|agree)"
    r"|not what I (?:asked|wanted|said|meant)|(?:that|this)(?:.s| is| was) (?:the wrong|wrong|not right"
    r"|incorrect)"
    r"|you (?:made a mistake|shouldn.t have|\w+ the wrong)|(?:undo|revert|reverse) (?:that|this|it|the))"
    r"|不是我要的|搞错了|弄错了|我没有?让你",
    re.I,
)
_NO_BLAME = re.compile(
    r"^(?:thanks|thank you|great|perfect)[.!]"
    r"|\b(?:I (?:gave|told|sent|said|typed)|my (?:mistake|bad|fault))\b|我(?:说|给|写)错",
    re.I,
)
_OPENING_CHARS = 600


class UserObjection(Detector):
    CONFLICT = "task"
    HINT = "have the agent spell out what the write will do, and wait for a yes"
    TRAITS = Traits(role="harm", repair="rewrite")

    def start(self) -> None:
        self._writes: list[Action] = []
        """Since the user last spoke."""

    def on_result(self, action: Action) -> None:
        if action.changed_state and not action.by_user:
            self._writes.append(action)

    def on_user_step(self, node: Node) -> Findings:
        writes, self._writes = self._writes, []
        opening = node.step.text[:_OPENING_CHARS]
        if writes and (objection := _OBJECTS.search(opening)) and not _NO_BLAME.search(opening):
            write = max(reversed(writes), key=lambda write: _closeness(write, node))
            yield self.finding(
                write,
                f"the user objected to what `{write.tool}` did",
                self.cite.call(write, "the write"),
                self.cite.span(node.position, objection.span(), "the objection"),
                subject=f"objection:{write.call.id}",
                proof=True,
            )


def _closeness(write: Action, objection: Node) -> tuple[bool, int]:
    """The user means the work, not the message about it, and may name one of its values."""
    return not write.only_tells, sum(map(is_value, objection.seen & (write.terms | write.result_terms)))
