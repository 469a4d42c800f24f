"""A result says that there is more, the task needs all of it, and the agent never fetches the rest.

Why it matters: nothing fails. A total comes out too low, or some records are silently left out.

Example: asked to remind every overdue customer, the agent gets `"has_more": true` from
`list_invoices`, mails the first page, and finishes.

When it is wrong: the first page may be all that the task needs. So the task has to ask for all, a
count or a total, and the agent must not say that it saw only a part. Where a gap could hide a later
page, the finding is withheld.
"""

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import agent_says, field_names, tool_says, user_says
from rootstep.links import Action, Field, Node, arguments_of, fields_in

_END_CHARS = 300


class PartialResult(Detector):
    CONFLICT = "task"
    HINT = "fetch every page before using the result, or have the tool do the paging or the sum itself"

    def on_end(self) -> Findings:
        links = self.links
        asked = user_says.ASKS_FOR_ALL & links.task_terms
        agents = links.agent_nodes()
        if not asked or not agents or agent_says.ADMITS_A_PART & agents[-1].prose_terms:
            return
        # The agent may have gone on with any later call of the same tool.
        own = (action for action in links.actions if action.position >= agents[0].position)
        latest = {action.tool: action for action in own if not action.failed}
        for action in latest.values():
            at = action.result_position
            if at is None or action.effect != "read" or not (more := _says_more(links.text_at(at))):
                continue
            if _is_enough(action, agents[-1]):
                continue
            if user := next((n for n in agents if n.position > at and _builds_on(n, action)), None):
                yield self.finding(
                    user.position,
                    f"`{action.tool}` returned only a part, and the agent took it for the whole",
                    self.cite.span(at, more, "there is more"),
                    self.cite.call(user.actions[0], "goes on without the rest")
                    if user.actions
                    else self.cite.term(user.position, "", "goes on without the rest"),
                    self.cite.term(links.first[min(asked)], min(asked), "the task"),
                    tool=action.tool,
                    impact="semantic",
                    proof=True,
                    absence=True,
                )
                return


def _says_more(text: str) -> tuple[int, int] | None:
    """Where the start or the end of a result says that there is more."""
    for start in {0, max(0, len(text) - _END_CHARS)}:
        for mark in tool_says.MORE.finditer(text, start, start + _END_CHARS):
            if tool_says.is_a_part(mark):
                return mark.span()
    return None


def _is_enough(listing: Action, answer: Node) -> bool:
    """Whether the agent asked for the top one alone, or answers with a count that the result gave."""
    counts = (f.value for f in fields_in(listing.output) if f.key in field_names.COUNTS)
    return Field("limit", "1") in arguments_of(listing) or not answer.said.isdisjoint(counts)


def _builds_on(node: Node, listing: Action) -> bool:
    """Whether a step changes something, answers, or takes several of the listed values."""
    taken = (node.said & listing.result_terms) - listing.terms
    acts = any(action.effect != "read" for action in node.actions)
    return acts or not node.actions or sum(not term.isalpha() for term in taken) > 1
