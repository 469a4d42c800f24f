"""What has been said in a run so far: the prompt's rules and time, and the latest exchange with the user."""

from collections import deque
from datetime import datetime
from typing import TYPE_CHECKING

from rootstep.language import stem, user_says, words_of
from rootstep.language.policy import Clause, read_policy

if TYPE_CHECKING:
    from rootstep.links.graph import Node

_REMEMBERED = 12
_MOST_RULES = 200


class Dialogue:
    def __init__(self) -> None:
        self.rules: list[tuple[int, Clause]] = []
        """Each with the position of the prompt that holds it."""
        self.now: datetime | None = None
        self.spoken: deque[Node] = deque(maxlen=_REMEMBERED)
        """The latest things that the user and the agent said."""
        self.exchange: tuple[Node, Node] | None = None
        """What the agent last put to the user, and the user's reply."""
        self.user_spoke_at = -1

    @property
    def is_approved(self) -> bool:
        """Whether the user's latest words approve what the agent put to them."""
        return bool(self.exchange and user_says.read_answer(self.exchange[1].step.prose).approves)

    def rules_on(self, tool: str, *shapes: str) -> list[tuple[int, Clause]]:
        """The rules of these shapes whose verb is the tool's."""
        verbs = set(map(stem, words_of(tool)[:2]))
        return [(at, rule) for at, rule in self.rules if rule.shape in shapes and rule.words & verbs]

    def note_prompt(self, position: int, text: str) -> None:
        rules, now = read_policy(text)
        self.rules += ((position, rule) for rule in rules[: _MOST_RULES - len(self.rules)])
        self.now = now or self.now

    def note(self, node: "Node") -> None:
        role = node.step.role
        if role == "system":
            self.note_prompt(node.position, node.step.message)
        elif role in ("user", "agent") and node.prose_terms:
            if role == "user":
                answers = self.spoken and self.spoken[-1].step.role == "agent"
                self.exchange = (self.spoken[-1], node) if answers else None
                self.user_spoke_at = node.position
            self.spoken.append(node)
