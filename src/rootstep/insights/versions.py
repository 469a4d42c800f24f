"""Which of a store's runs are one version of an agent."""

from collections.abc import Sequence
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple, Protocol, TypeVar

from rootstep.errors import RootstepError


class Placed(Protocol):
    @property
    def agent(self) -> str | None: ...
    @property
    def source(self) -> str: ...


P = TypeVar("P", bound=Placed)
_LISTED = 5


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


def version_named(name: str, runs: Sequence[Placed], store: str) -> VersionFilter:
    """The version that a name means: an agent, or else a file or folder."""
    for version in (VersionFilter("agent", name), VersionFilter("path", name)):
        if any(map(version.holds, runs)):
            return version
    agents = dict.fromkeys(run.agent for run in runs if run.agent)
    folders = dict.fromkeys(str(PurePath(run.source).parent) for run in runs)
    known = ", ".join([*islice(agents, _LISTED), *islice(folders, _LISTED)]) or "no runs"
    raise RootstepError(f"{store} has no runs of an agent, a file or a folder `{name}`. It has {known}")


def sides(before: VersionFilter, after: VersionFilter, runs: Sequence[P]) -> tuple[list[P], list[P]]:
    """The runs of each version."""
    if any(before.holds(run) and after.holds(run) for run in runs):
        raise RootstepError("some runs are in both of these; choose two that do not overlap")
    return list(filter(before.holds, runs)), list(filter(after.holds, runs))
