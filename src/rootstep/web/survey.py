"""A store as a whole: its patterns, and the versions in it that can be compared."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from msgspec.structs import replace

from rootstep.insights.facts import RunFacts, facts_of
from rootstep.insights.versions import VersionFilter
from rootstep.reports.html.addresses import run_name
from rootstep.reports.html.overview import Overview
from rootstep.store import Store, Summary

_MOST_VERSIONS = 100


class Survey:
    """Reads each run once, when a page first needs it, and again only if the run changes."""

    def __init__(self, store: Store, paths: Iterable[str] = ()) -> None:
        self._store, self._paths = store, tuple(paths)
        self._lock = threading.Lock()
        self._batch: dict[Summary, RunFacts] = {}
        self._overview = Overview({})
        self._keys: dict[str, int] = {}

    def overview(self) -> Overview:
        store = self._store
        with self._lock, store.database.reading():
            diagnosed = (row for row in store.summaries.page() if row.verdict)
            rows = [replace(row, label=None, label_step_id=None) for row in diagnosed]
            if rows != list(self._batch):
                self._batch = {
                    row: self._batch.get(row) or facts_of(store.run(row.key), store.diagnosis(row.key))
                    for row in rows
                }
                self._keys |= {_name(row): row.key for row in rows}
                self._overview = Overview({_name(row): facts for row, facts in self._batch.items()})
            return self._overview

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
