"""Which of a store's runs are one version of an agent."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol, TypeVar

from rootstep.errors import RootstepError


class Placed(Protocol):
    @property
    def agent(self) -> str | None: ...
    @property
    def source(self) -> str: ...


P = TypeVar("P", bound=Placed)


class VersionFilter(NamedTuple):
    """The runs of one agent, or from one file or folder."""

    sort: str
    value: str

    @property
    def name(self) -> str:
        return f"{self.sort}:{self.value}"

    @property
    def title(self) -> str:
        return f"{self.sort} {self.value}"

    def holds(self, run: Placed) -> bool:
        if self.sort == "agent":
            return run.agent == self.value
        return PurePath(run.source).is_relative_to(self.value)


def sides(before: VersionFilter, after: VersionFilter, runs: Sequence[P]) -> list[tuple[bool, P]]:
    """The runs of either version, each with whether it is the later one's."""
    if any(before.holds(run) and after.holds(run) for run in runs):
        raise RootstepError("some runs are in both of these; choose two that do not overlap")
    return [(after.holds(run), run) for run in runs if before.holds(run) or after.holds(run)]
