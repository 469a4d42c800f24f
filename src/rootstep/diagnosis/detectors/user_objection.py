"""The user objects to what the agent has just done, or stops it.

Why it matters: the person who asked is the best witness that the agent misread the request.

Example: the agent cancels a whole order, and the user answers "I only wanted to cancel one item". In a
coding session the objection may open the next request.

When it is wrong: the user may have changed their mind, or may have been unclear. An interrupt with no words,
a bare "no", a request to undo beside talk of some trouble, or other words that the agent answers with "you
are right", is only a lead. It is shown as repaired if the same record is written again.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, is_value, stems_of, user_says
from rootstep.links import Action, Node
from rootstep.model import Finding

_OPENING_CHARS = 600
_COMMAND_CHARS = 200
_THANKS = {"thank", "thanks"}


class UserObjection(Detector):
    CONFLICT = "task"
    HINT = "put what the user says here into the agent's instructions, or have it ask before such a call"
    TRAITS = Traits(role="harm", repair="rewrite", feature="shows_harm")
    _interrupt: Node | None = None
    _answered: tuple[Node, list[Action]] | None = None
    """The user's answer to some writes, which is an objection if the agent takes it for one."""

    def start(self) -> None:
        self._done: list[Action] = []
        """Since the user last spoke."""

    def on_call(self, action: Action) -> None:
        if not action.by_user:
            self._done.append(action)

    def on_step(self, node: Node) -> Findings:
        step, answered = node.step, self._answered
        if step.kind == "interrupt" or step.role == "agent":
            self._interrupt, self._answered = node if step.kind == "interrupt" else None, None
        if answered and step.role == "agent" and agent_says.CONCEDES.match(step.prose):
            yield self._objected(*answered, [], (0, 1), is_plain=False)
        if step.role != "user" or not step.prose:
            return
        done, self._done = self._done, []
        stopped = done[-1:] if done and (self._interrupt or done[-1].refused) else []
        self._interrupt = self._answered = None
        writes = [a for a in done if a.changed_state or (a.may_write and not (a.failed or a.is_check))]
        unasked = bool(stopped) or step.kind == "correction"
        if (writes or stopped) and (words := user_says.objection(step.text, unasked=unasked)):
            is_plain = bool(stopped or user_says.objection(step.text, plain=True))
            yield self._objected(node, writes, stopped, words.span(), is_plain=is_plain)
        elif writes and not (user_says.NO_BLAME.search(step.text[:_OPENING_CHARS]) or node.seen & _THANKS):
            self._answered = node, writes

    def _objected(
        self, node: Node, writes: list[Action], stopped: list[Action], span: tuple[int, int], is_plain: bool
    ) -> Finding:
        call = max(writes + stopped, key=lambda call: self._closeness(call, node, call in stopped))
        is_pinned = call is (writes + stopped)[-1] or any(map(is_value, node.seen & call.terms))
        return self.finding(
            call.position if call.refused else call,  # The fault stands, although the call never ran.
            f"the user objected to what `{call.tool}` {'was about to do' if call.refused else 'did'}",
            self.cite.call(call, "the call"),
            self.cite.span(node.position, span, "the objection"),
            impact="semantic",
            subject=f"objection:{call.call.id}",
            proof=is_pinned and is_plain,
        )

    def on_end(self) -> Findings:
        if self._interrupt and self._done:
            call, stop = self._done[-1], self.cite.span(self._interrupt.position, (0, 0), "the interrupt")
            headline = f"the user stopped the agent at `{call.tool}`"
            yield self.finding(
                call.position, headline, self.cite.call(call, "the call"), stop, impact="semantic"
            )

    def _closeness(self, call: Action, objection: Node, is_stopped: bool) -> tuple[int, ...]:
        """Rank a call. The user means the work, not the message about it, and may name it."""
        words = stems_of(objection.step.prose[:_OPENING_CHARS])
        return (
            not call.only_tells,
            sum(map(is_value, objection.seen & (call.terms | call.result_terms))),
            is_stopped,
            len(words & stems_of(call.call.text[:_COMMAND_CHARS] if call.command else call.tool)),
            not call.command or call.command.runs.isdisjoint(self.links.writers),  # Or it tries its own code.
            call.index,
        )
