"""The draft of a conversation: each message once, with the best of its copies."""

import math
from typing import TypeAlias

from msgspec import Struct, field

from rootstep.model import Call, Result
from rootstep.readers.spans.operation import Operation

Place: TypeAlias = tuple[int, ...]
"""Sorts the draft: the position of a model request, then one of the stages below, then any tie-breaks."""
BEFORE, SHOWN, REPLY = range(3)
"""What only tool spans tell of, what the request was the first to show, and its reply."""

CODE_RUNNERS = frozenset({"python_interpreter"})
"""Calls that a framework writes into the history for code that the model wrote as prose."""


class DraftStep(Struct, eq=False):
    """One step to be."""

    role: str
    place: Place
    source: Operation
    """The span that it was first read from."""
    text: str = ""
    reasoning: str = ""
    agent: str | None = None
    kind: str | None = None
    slots: "list[Slot]" = field(default_factory=list)
    """An agent's calls."""
    result: Result | None = None
    """A tool's answer."""
    answers: "Slot | None" = None
    request: Operation | None = None
    """The model request that it is the reply to, where that span arrived."""
    partial: bool = False
    """No whole copy has been seen, so it may lack words or calls."""
    repeated: bool = False
    """A later request's history holds it."""
    follower: "DraftStep | None" = None
    """What came next in the latest history that held it."""
    reply: "DraftStep | None" = None
    """The reply to the latest request whose history ended with it."""


class Slot(Struct, eq=False):
    """A call, and whatever is found to belong to it."""

    call: Call
    entry: DraftStep
    earliest_ns: int
    latest_ns: float = math.inf
    """When it can have run: after the request that made it began, and before its result was shown."""
    answer: DraftStep | None = None
    answer_is_guess: bool = False
    """The history's result has no call id, and may cover several calls."""
    runs: list[Operation] = field(default_factory=list)
    """Its tool spans: more than one where it was paused or retried."""
