"""A store as a whole: its patterns, and the versions in it that can be compared."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from pathlib import PurePath

from rootstep.insights.comparison import Comparison, compare
from rootstep.insights.facts import RunFacts
from rootstep.insights.versions import VersionFilter, sides
from rootstep.reports.html.addresses import run_name
from rootstep.reports.html.overview import Overview
from rootstep.store import Summary
from rootstep.workspace.workspace import Workspace

_MOST_VERSIONS = 100


class Catalogue:
    """Diagnoses each run once, when a page first needs it, and again only if the result could differ."""

    def __init__(self, workspace: Workspace, paths: Iterable[str] = ()) -> None:
        # A page is about the whole store, whichever runs the command named.
        self._workspace = copy(workspace)
        self._workspace.inputs = replace(workspace.inputs, names=())
        self._summaries, self._paths = workspace.store.summaries, tuple(paths)
        self._lock = threading.Lock()
        self._memo: dict[bytes, RunFacts] = {}
        self._overview = Overview({})
        self._keys: dict[str, int] = {}

    def overview(self) -> Overview:
        with self._lock:
            names = {row.key: _name(row) for row in self._summaries.page()}
            batch = {names[key]: facts for key, facts in self._workspace.facts(self._memo) if key in names}
            if batch != self._overview.batch:
                self._keys |= {name: key for key, name in names.items()}
                self._overview = Overview(batch)
            return self._overview

    def compare(self, before: VersionFilter, after: VersionFilter) -> Comparison:
        earlier, later = ([row.key for row in rows] for rows in sides(before, after, self._summaries.page()))
        with self._lock:
            return compare(self._workspace.sides(earlier, later, self._memo))

    def versions(self) -> list[VersionFilter]:
        """The likeliest pair comes first: the paths as the user gave them, or else the two busiest agents."""
        batch = self.overview().batch.values()
        sources = dict.fromkeys(facts.source for facts in batch)
        choices = (
            ("path", self._paths),
            (
                "agent",
                [agent for agent, _ in Counter(facts.agent for facts in batch).most_common() if agent],
            ),
            ("path", (str(PurePath(source).parent) for source in sources)),
            ("path", sources),
        )
        groups = [[VersionFilter(sort, value) for value in dict.fromkeys(values)] for sort, values in choices]
        return list(dict.fromkeys(v for group in groups if 1 < len(group) <= _MOST_VERSIONS for v in group))

    def keys(self, facets: Mapping[str, str]) -> set[int]:
        """The runs that have all of the facets. `cause` is a pattern, or with a version a list of causes."""
        overview = self.overview()
        wanted = {(name, value) for name, value in facets.items() if name != "version"}
        batch = dict(overview.batch)
        if chosen := facets.get("version"):
            version = VersionFilter(*chosen.partition(":")[::2])
            batch = {name: facts for name, facts in batch.items() if version.holds(facts)}
            if causes := facets.get("cause"):
                wanted.remove(("cause", causes))
                batch = {n: b for n, b in batch.items() if b.failure and b.failure.cause.key in causes}
        return {self._keys[name] for name in batch if wanted.issubset(overview.facets(name))}

    def describe(self, facet: str, value: str) -> str:
        if facet == "cause" and (pattern := self.overview().pattern_of(value.partition(",")[0])):
            return pattern.name
        return value.replace(":", " ", 1) if facet == "version" else f"{facet}: {value.replace('_', ' ')}"


def _name(row: Summary) -> str:
    return run_name(row.id, row.origin)
