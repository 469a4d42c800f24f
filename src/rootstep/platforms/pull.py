"""Follows a platform's pages, and saves its traces as runs.

A page holds spans of many traces, and a run may be many traces. So all is fetched first, and only then made
into runs. A pull that stops early saves what it has, with a gap on each run that the rest might belong to.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Set
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.errors import InputError
from rootstep.model import Gap, Run
from rootstep.platforms.destinations import Destination
from rootstep.platforms.platform import Page, Platform
from rootstep.platforms.server import PlatformError
from rootstep.platforms.spool import Spool
from rootstep.readers.document import as_input_error
from rootstep.readers.reading import ReadOptions, finished
from rootstep.readers.spans.build import build_run, is_agent_work
from rootstep.readers.spans.grouping import group
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.span import Scores
from rootstep.readers.tally import Tally
from rootstep.store.store import Arrival

_CUT = Gap(
    "incomplete_pagination",
    reason="the pull stopped before its last page, which may hold more of this run",
    remedy="run `rootstep pull` again",
)


@dataclass(frozen=True)
class Selection:
    """Which traces to pull. It chooses among them, and never cuts one."""

    since: datetime | None = None
    limit: int | None = None
    traces: tuple[str, ...] = ()
    score_name: str = "outcome"


@dataclass
class Pulled:
    """What a pull came to."""

    changes: Counter[Arrival] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    traces: int = 0
    without_agent: int = 0
    """Traces with no model request, tool call or agent, which make no run."""
    cut: int = 0
    """Runs that were saved with a gap for the pages not read."""
    stopped_by: PlatformError | KeyboardInterrupt | None = None


def pull(
    platform: Platform,
    selection: Selection,
    destination: Destination,
    options: ReadOptions,
    tally: Tally,
    on_progress: Callable[[int], None],
) -> Pulled:
    """Fetches the selected traces and saves their runs. `on_progress` is told how many were met."""
    pulled = Pulled()
    earlier = (
        _SavedRun(run.id, _traces(run), len(run.steps), _is_cut(run))
        for run in destination.runs(platform.source)
    )
    saved = {trace: part for part in earlier for trace in part.traces}
    with closing(Spool()) as spool:
        fetcher = _Fetcher(platform, selection, spool, tally, on_progress)
        try:
            fetcher.fetch(saved)
        except (PlatformError, KeyboardInterrupt) as stop:
            pulled.stopped_by = stop
        pulled.traces = len(spool.starts)
        for run in tally.sift(_runs(fetcher, options, pulled), options.outcomes):
            pulled.outcomes[run.outcome] += 1
            parts = sorted({saved[trace] for trace in _traces(run) if trace in saved})
            if any(_is_fuller(part, run, spool.starts.keys()) for part in parts):
                pulled.changes["unchanged"] += 1
            else:
                replaced = [part.id for part in parts if part.id in _traces(run)]
                pulled.changes[destination.put(run, replaced)] += 1
                pulled.cut += _is_cut(run)
    return pulled


class _SavedRun(NamedTuple):
    """A run that an earlier pull saved."""

    id: str
    traces: frozenset[str]
    steps: int
    cut: bool


def _traces(run: Run) -> frozenset[str]:
    return frozenset({run.id, *(step.trace_id for step in run.steps if step.trace_id)})


def _is_cut(run: Run) -> bool:
    return any(gap.kind == _CUT.kind for gap in run.gaps)


def _is_fuller(part: _SavedRun, run: Run, pulled: Set[str]) -> bool:
    """Whether replacing it would lose something."""
    if not part.traces <= pulled:
        return True
    return _is_cut(run) and (not part.cut or part.steps > len(run.steps))


@dataclass
class _Fetcher:
    """Fills the spool with the selected traces, and notes which of them are whole."""

    platform: Platform
    selection: Selection
    spool: Spool
    tally: Tally
    on_progress: Callable[[int], None]
    whole: set[str] = field(default_factory=set)
    scores: Scores = field(default_factory=dict)
    _oldest_ns: float = math.inf
    """When the earliest span so far started."""
    _newest_first: bool = True

    def fetch(self, saved: dict[str, _SavedRun]) -> None:
        """Fetches the selection, then the rest of its traces and of the saved runs that they are in."""
        for trace in self.selection.traces:
            if not self._fetch_trace(trace):
                self._report(f"it has no trace `{trace}`, or none with spans")
        if not self.selection.traces:
            self._fetch_listed()
        met = self.spool.starts.keys()
        partial = [trace for trace in met if trace not in self.whole]
        parts = {saved[trace] for trace in met if trace in saved}
        for trace in partial + sorted({trace for part in parts for trace in part.traces} - met):
            self._fetch_trace(trace)

    def _fetch_listed(self) -> None:
        since, limit, spool = self.selection.since, self.selection.limit, self.spool
        try:
            for page in self.platform.pages(since, self.selection.score_name):
                self._add(page, limit)
                self._note_order(page)
                if len(spool.starts) == limit:
                    return
            # A trace that began before the window lacks its root.
            self.whole.update(spool.rooted_after(-math.inf) if since else spool.starts)
        finally:
            # With the newest first, the pages not read hold only what started earlier than a root did.
            if self._newest_first:
                self.whole |= spool.rooted_after(self._oldest_ns)

    def _fetch_trace(self, trace: str) -> bool:
        found: set[str] = set()
        for page in self.platform.trace(trace, self.selection.score_name):
            self._add(page)
            found.update(span.trace_id for span in page.found.spans)
        self.whole |= {trace, *found}
        return bool(found)

    def _note_order(self, page: Page) -> None:
        for span in page.found.spans:
            # Langfuse orders by the millisecond, whatever the precision that it gives.
            self._newest_first &= span.start_ns <= self._oldest_ns + 10**6
            self._oldest_ns = min(self._oldest_ns, span.start_ns)

    def _add(self, page: Page, limit: int | None = None) -> None:
        if page.lost:
            self._report(f"it lists the trace `{page.lost}`, and cannot give its spans")
        met, name = self.spool.starts, self.selection.score_name
        for span in page.found.spans:
            if span.trace_id in met or len(met) != limit:
                self.spool.add(span)
        if page.whole:
            self.whole.update(span.trace_id for span in page.found.spans)
        self.scores |= {
            trace: {name: found[name]} for trace, found in page.found.scores.items() if name in found
        }
        self.on_progress(len(met))

    def _report(self, cause: str) -> None:
        self.tally.add_error(InputError(self.platform.source, cause))


def _runs(fetched: _Fetcher, options: ReadOptions, pulled: Pulled) -> Iterator[Run | InputError]:
    source = fetched.platform.source
    for operations in chain.from_iterable(map(group, fetched.spool.families())):
        traces = {operation.span.trace_id for operation in operations}
        if not is_agent_work(operations):
            pulled.without_agent += len(traces & fetched.whole)
            continue
        try:
            run = build_run(operations, source, fetched.scores, fetched.selection.score_name)
            if pulled.stopped_by and (traces - fetched.whole or _may_have_more_traces(operations)):
                run = replace(run, gaps=(*run.gaps, _CUT))
            else:
                run = replace(run, capture=replace(run.capture, query="all pages of its traces"))
            yield finished(replace(run, format=fetched.platform.NAME), options)
        except Exception as error:
            yield InputError(source, f"trace `{min(traces)}`: {as_input_error(error, source).cause}")


def _may_have_more_traces(operations: list[Operation]) -> bool:
    """Returns whether it is part of a conversation, or its first request already has a history."""
    shown = next((operation.shown for operation in operations if operation.kind == "model"), ())
    continues = any(step.role == "agent" for step in shown)
    return continues or any(operation.conversation for operation in operations)
