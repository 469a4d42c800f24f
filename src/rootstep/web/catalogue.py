"""A store as a whole: its patterns, and the versions in it that can be compared."""

import threading
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from itertools import combinations
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

from rootstep.insights.comparison import NO_SUITE, Comparison, compare, counted_failures
from rootstep.insights.facts import Example, RunFacts
from rootstep.insights.versions import VersionFilter, sides
from rootstep.reports.html.addresses import run_name
from rootstep.reports.html.overview import Overview, worded_by_model
from rootstep.store import Summary
from rootstep.workspace.workspace import Workspace

T = TypeVar("T")
_Memo = dict[bytes, RunFacts]

_MOST_VERSIONS = 100


class Compared(NamedTuple):
    """A comparison, with the very runs that it counted."""

    versions: tuple[VersionFilter, VersionFilter]
    comparison: Comparison
    batch: list[tuple[bool, RunFacts]]
    rows: dict[tuple[str, str], Summary]
    by_model: set[str]

    def name_of(self, run: Example | RunFacts) -> str:
        return _name(self.rows[run.source, run.run])

    def failures(self, facets: Mapping[str, str]) -> tuple[set[int], str]:
        """One version's failures: of a `cause`, `among` a suite, or of the task of the run named `like`."""
        later, (cause, among, like) = facets["side"] == "after", map(facets.get, ("cause", "among", "like"))
        pattern = next((pattern for pattern in self.comparison.patterns if pattern.key == cause), None)
        alike = next((facts for _, facts in self.batch if like and self.name_of(facts) == like), None)
        keys = {
            self.rows[facts.source, facts.run].key
            for facts, found in counted_failures(self.batch, later)
            if (not cause or (pattern and found.key in pattern.keys))
            and among in (None, facts.suite or NO_SUITE)
            and (not like or (alike and facts.task_key == alike.task_key))
        }
        which = f"failures of {self.versions[later].title}, as compared with {self.versions[not later].title}"
        words = (which, pattern.name if pattern else None, among, alike.task if alike else None)
        return keys, ": ".join(filter(None, words))


class Catalogue:
    """Keeps what it has worked out until the store changes, and then diagnoses only what could differ."""

    def __init__(self, workspace: Workspace, paths: Iterable[str] = ()) -> None:
        # A page is about the whole store, whichever runs the command named.
        self._workspace = copy(workspace)
        self._workspace.inputs = replace(workspace.inputs, names=())
        self._store, self._paths = workspace.store, tuple(paths)
        self._lock = threading.Lock()
        self._kept: dict[str, tuple[object, Any]] = {}
        self._memos: dict[str, _Memo] = {}

    def overview(self) -> Overview:
        def make(rows: list[Summary]) -> Overview:
            names, batch = {row.key: _name(row) for row in rows}, self._recall("all", self._workspace.facts)
            return Overview({names[key]: facts for key, facts in batch if key in names})

        return self._once("overview", make)

    def compare(self, before: VersionFilter, after: VersionFilter) -> Compared:
        def make(rows: list[Summary]) -> Compared:
            earlier, later = ([row.key for row in side] for side in sides(before, after, rows))
            known = {(row.source, row.id): row for row in rows}
            found = self._recall("sides", lambda memo: self._workspace.sides(earlier, later, memo))
            batch = [(side, facts) for side, facts in found if (facts.source, facts.run) in known]
            return Compared(
                (before, after), compare(batch), batch, known, worded_by_model(f for _, f in batch)
            )

        return self._once("compared", make, before, after)

    def versions(self) -> list[VersionFilter]:
        """The likeliest pair comes first: the paths as given, or else the latest two that share a task."""

        def make(rows: list[Summary]) -> list[VersionFilter]:
            rows = sorted(rows, key=lambda row: row.time)
            folders = {source: str(PurePath(source).parent) for source in {row.source for row in rows}}
            groups = (
                [VersionFilter("path", path) for path in dict.fromkeys(self._paths)],
                _in_time("agent", ((row.agent, row) for row in rows)),
                _in_time("path", ((folders[row.source], row) for row in rows)),
                _in_time("path", ((row.source, row) for row in rows)),
            )
            return list(dict.fromkeys(version for group in groups if len(group) > 1 for version in group))

        return self._once("versions", make)

    def select(self, facets: Mapping[str, str]) -> tuple[set[int], str]:
        """The keys of the runs behind a count on Patterns or Compare, and what they are in words."""
        if "side" in facets:
            pair = (VersionFilter(*facets.get(name, "").partition(":")[::2]) for name in ("before", "after"))
            return self.compare(*pair).failures(facets)
        overview, wanted = self.overview(), set(facets.items())
        keys = self._once("keys", lambda rows: {_name(row): row.key for row in rows})
        chosen = (name for name in overview.batch if name in keys and wanted.issubset(overview.facets(name)))
        told = (
            pattern.name if (pattern := overview.pattern_of(value)) else f"{facet}: {value.replace('_', ' ')}"
            for facet, value in facets.items()
        )
        return set(map(keys.__getitem__, chosen)), "; ".join(told)

    def _once(self, name: str, make: Callable[[list[Summary]], T], *given: object) -> T:
        """The last result under this name, if it was made from the same store and arguments."""
        with self._lock:
            basis = self._workspace.stamp(), given
            if self._kept.get(name, (None,))[0] != basis:
                self._kept[name] = basis, make(self._store.summaries.page())
            made: T = self._kept[name][1]
            return made

    def _recall(
        self, name: str, work: Callable[[_Memo], Iterable[tuple[T, RunFacts]]]
    ) -> list[tuple[T, RunFacts]]:
        """Does the work with the facts of its last time at hand, and forgets those that it did not need."""
        batch = list(work(memo := self._memos.get(name, {})))
        used = {id(facts) for _, facts in batch}
        self._memos[name] = {basis: facts for basis, facts in memo.items() if id(facts) in used}
        return batch


def _in_time(sort: str, runs: Iterable[tuple[str | None, Summary]]) -> list[VersionFilter]:
    """The versions in the order in which they began, after the latest pair that can be compared."""
    tasks: dict[str, set[object]] = {}
    for value, row in runs:
        if value:
            tasks.setdefault(value, set()).add((row.suite, row.task_id or row.task or row.id))
    if len(tasks) > _MOST_VERSIONS:
        return []
    pairs = ((old, new) for new, old in combinations(reversed(tasks), 2) if tasks[old] & tasks[new])
    return [VersionFilter(sort, value) for value in dict.fromkeys([*next(pairs, ()), *tasks])]


def _name(row: Summary) -> str:
    return run_name(row.id, row.origin)
