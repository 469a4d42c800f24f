"""Right after a write, the user says that it was not what they wanted.

Why it matters: the person who asked is the best witness that the agent misread the request.

Example: the agent cancels a whole order, and the user answers "I only wanted to cancel one item".

When it is wrong: the user may have changed their mind, or may have been unclear. It is shown as
repaired if the same record is written again.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import is_value, stems_of, user_says
from rootstep.links import Action, Node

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
        if not writes or user_says.NO_BLAME.search(opening):
            return
        undo = user_says.COMPLAINS.search(opening) and user_says.UNDO.search(opening)
        if objection := user_says.OBJECTS.search(opening) or undo:
            write = max(writes, key=lambda write: _closeness(write, node))
            yield self.finding(
                write,
                f"the user objected to what `{write.tool}` did",
                self.cite.call(write, "the write"),
                self.cite.span(node.position, objection.span(), "the objection"),
                subject=f"objection:{write.call.id}",
                proof=True,
            )


def _closeness(write: Action, objection: Node) -> tuple[bool, int, int]:
    """The user means the work, not the message about it, and may name its values or its tool."""
    return (
        not write.only_tells,
        sum(map(is_value, objection.seen & (write.terms | write.result_terms))),
        len(stems_of(write.tool) & stems_of(objection.step.prose[:_OPENING_CHARS])),
    )
