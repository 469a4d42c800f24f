"""What a detector is, and the kind of finding that it reports."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple, TypeAlias

from rootstep.links import Action, Citations, Links, Node
from rootstep.model import Conflict, Evidence, Fault, Finding, Traits
from rootstep.model.cached import cached_property

__all__ = ["Detector", "Findings", "Kind", "Traits"]

Findings: TypeAlias = Iterator[Finding]


class Kind(NamedTuple):
    """A kind of finding, as data. A detector class declares one, and one can also be made at run time."""

    name: str
    page: str = ""
    """What `rootstep explain` prints. The first line says what is found."""
    hint: str = ""
    conflict: Conflict = "history"
    fault: Fault = "agent"
    traits: Traits = Traits()
    detector: "Callable[[Links], Detector] | None" = None
    """Makes the detector for one run."""

    def finding(self, step: int, headline: str, *evidence: Evidence, **fields: Any) -> Finding:
        """A finding of this kind at a step number. Its subject is its own unless one is given."""
        own = {"conflict": self.conflict, "fault": self.fault, "hint": self.hint, "traits": self.traits}
        fields = {**own, "subject": f"{self.name}:{step}", **fields}
        quotes = tuple(dict.fromkeys(quote for quote in evidence if quote.quote))
        return Finding(self.name, step, headline, quotes, **fields)


class Detector:
    """Watches one run as it unfolds, and sees only the past, so the same code serves the live guard.

    Override the hooks that you need: each yields findings, or nothing. The module's name and docstring
    are the kind's name and page. Where variants share a module, each has a `NAME` and a docstring of its own.
    """

    NAME: ClassVar[str] = ""
    CONFLICT: ClassVar[Conflict] = "history"
    FAULT: ClassVar[Fault] = "agent"
    HINT: ClassVar[str] = ""
    TRAITS: ClassVar[Traits] = Traits()
    kind: Kind

    def __init__(self, links: Links) -> None:
        self.links = links
        self.start()

    @cached_property
    def cite(self) -> Citations:
        return Citations(self.links)

    @classmethod
    def declared_kind(cls) -> Kind:
        module = sys.modules[cls.__module__]
        name = cls.NAME or module.__name__.rpartition(".")[2].replace("_", "-")
        page = inspect.cleandoc((cls.__doc__ if cls.NAME else module.__doc__) or name)
        return Kind(name, page, cls.HINT, cls.CONFLICT, cls.FAULT, cls.TRAITS, cls)

    def start(self) -> None:
        """Set up what it remembers of the run."""

    def on_step(self, node: Node) -> Iterable[Finding] | None:
        """Take a step of any role. Its calls and results follow."""

    def on_agent_step(self, node: Node) -> Iterable[Finding] | None:
        """Like `on_step`, for the agent's steps alone."""

    def on_user_step(self, node: Node) -> Iterable[Finding] | None:
        """Like `on_step`, for the user's steps alone."""

    def on_call(self, action: Action) -> Iterable[Finding] | None:
        """Take a call, before its result."""

    def on_write(self, action: Action) -> Iterable[Finding] | None:
        """Like `on_call`, for the agent's calls that are not known to be reads."""

    def on_result(self, action: Action) -> Iterable[Finding] | None:
        """Take a call whose result has arrived."""

    def on_failure(self, action: Action) -> Iterable[Finding] | None:
        """Like `on_result`, for failed calls alone."""

    def on_end(self) -> Iterable[Finding] | None:
        """Look back on the whole run. The guard never gets here."""

    def finding(
        self,
        at: int | Action,
        headline: str,
        *evidence: Evidence,
        wrong: str = "",
        right: str = "",
        **fields: Any,
    ) -> Finding:
        """A finding at a position or a call. Findings about one `wrong` value, a term, are one error."""
        if isinstance(at, Action):
            fields, at = {"tool": at.tool} | fields, at.position
        if wrong:
            fields |= {"subject": f"value:{wrong}", "values": (wrong,), "expected": (right,) if right else ()}
        return self.kind.finding(self.links.nodes[at].step.number, headline, *evidence, **fields)
