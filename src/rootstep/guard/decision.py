"""What the guard answers."""

from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.errors import RootstepError
from rootstep.model import Evidence

Answer: TypeAlias = Literal["allow", "replan", "confirm", "stop"]

_ADVICE = {
    "replan": "Check this against what you were given, and change the call or your plan.",
    "confirm": "It needs a person's approval.",
    "stop": "Do not try again. Say what is in the way, and end here.",
}


class Decision(Struct, frozen=True):
    step: int
    action: Answer
    tool: str = ""
    call: str = ""
    """The call's id."""
    kind: str | None = None
    """The detector behind it, or `policy`, or `guard-failure`. An open set."""
    reason: str = ""
    evidence: tuple[Evidence, ...] = ()

    @property
    def allowed(self) -> bool:
        return self.action == "allow"

    @property
    def message(self) -> str:
        """The text to give the agent in place of the tool's result."""
        if self.allowed:
            return ""
        quotes = (f"- {quote.note or 'evidence'}: {quote.quote}" for quote in self.evidence)
        return "\n".join((f"`{self.tool}` was not run: {self.reason}.", *quotes, _ADVICE[self.action]))


class GuardStop(RootstepError):
    """Raised through the agent where a guard that is wired to its tools answers `stop`."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        return self.decision.message
