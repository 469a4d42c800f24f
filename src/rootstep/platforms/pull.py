"""Follows a platform's pages, and saves its traces as runs.

A page holds spans of many traces, and a run may be many traces. So all is fetched first, and only then made
into runs. A pull that stops early saves what it has, with a gap on each run that the rest might belong to.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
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
from rootstep.readers.spans.build import build_run, is_agent_work, read_traces
from rootstep.readers.spans.grouping import group
from rootstep.readers.spans.operation import Operation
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
    saved = _SavedRuns(destination.runs(platform.source))
    with closing(Spool()) as spool:
        fetcher = _Fetcher(platform, selection, spool, tally, on_progress)
        try:
            fetcher.fetch(saved)
        except (PlatformError, KeyboardInterrupt) as stop:
            pulled.stopped_by = stop
        pulled.traces = len(spool.traces)
        runs = _runs(platform, selection, spool, options, pulled)
        for run in tally.sift(runs, options.outcomes):
            pulled.outcomes[run.outcome] += 1
            parts = saved.parts_of(run)
            if any(_is_fuller(part, run, spool.traces) for part in parts):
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


class _SavedRuns:
    """What the destination holds already, by trace."""

    def __init__(self, runs: Iterable[Run]) -> None:
        parts = (_SavedRun(run.id, _traces(run), len(run.steps), _is_cut(run)) for run in runs)
        self._parts = {trace: part for part in parts for trace in part.traces}

    def parts_of(self, run: Run) -> list[_SavedRun]:
        return sorted({self._parts[trace] for trace in _traces(run) if trace in self._parts})

    def rest_of(self, traces: set[str]) -> list[str]:
        """The other traces of the runs that these belong to."""
        parts = {self._parts[trace] for trace in traces if trace in self._parts}
        return sorted({trace for part in parts for trace in part.traces} - traces)


def _traces(run: Run) -> frozenset[str]:
    return frozenset({run.id, *(step.trace_id for step in run.steps if step.trace_id)})


def _is_cut(run: Run) -> bool:
    return any(gap.kind == _CUT.kind for gap in run.gaps)


def _is_fuller(part: _SavedRun, run: Run, pulled: set[str]) -> bool:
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
    _oldest: float = math.inf
    """When the earliest span so far started."""
    _newest_first: bool = True

    def fetch(self, saved: _SavedRuns) -> None:
        for trace in self.selection.traces:
            if not self._fetch_trace(trace):
                self._report(f"it has no trace `{trace}`, or none with spans")
        if not self.selection.traces:
            self._fetch_listed()
        for trace in (*self.spool.partial(), *saved.rest_of(self.spool.traces)):
            self._fetch_trace(trace)

    def _fetch_listed(self) -> None:
        since, spool = self.selection.since, self.spool
        try:
            for page in self.platform.pages(since, self.selection.score_name):
                self._add(self._within_limit(page))
                self._note_order(page)
                if len(spool.traces) == self.selection.limit:
                    return
            # A trace that began before the window lacks its root.
            spool.mark_whole(spool.rooted_after(-math.inf) if since else spool.traces)
        finally:
            # With the newest first, the pages not read hold only what started earlier than a root did.
            if self._newest_first:
                spool.mark_whole(spool.rooted_after(self._oldest))

    def _fetch_trace(self, trace: str) -> bool:
        found: set[str] = set()
        for page in self.platform.trace(trace, self.selection.score_name):
            self._add(page)
            found.update(span.trace_id for span in page.found.spans)
        self.spool.mark_whole({trace, *found})
        return bool(found)

    def _within_limit(self, page: Page) -> Page:
        limit, known = self.selection.limit, self.spool.traces
        if limit is None:
            return page
        new = list(dict.fromkeys(span.trace_id for span in page.found.spans if span.trace_id not in known))
        surplus = set(new[limit - len(known) :])
        kept = [span for span in page.found.spans if span.trace_id not in surplus]
        return replace(page, found=replace(page.found, spans=kept))

    def _note_order(self, page: Page) -> None:
        for span in page.found.spans:
            # Langfuse orders by the millisecond, whatever the precision that it gives.
            self._newest_first &= span.start_ns / 1e9 <= self._oldest + 1e-3
            self._oldest = min(self._oldest, span.start_ns / 1e9)

    def _add(self, page: Page) -> None:
        if page.lost:
            self._report(f"it lists the trace `{page.lost}`, and cannot give its spans")
        self.spool.add(page)
        self.on_progress(len(self.spool.traces))

    def _report(self, cause: str) -> None:
        self.tally.add_error(InputError(self.platform.source, cause))


def _runs(
    platform: Platform, selection: Selection, spool: Spool, options: ReadOptions, pulled: Pulled
) -> Iterator[Run | InputError]:
    partial = set(spool.partial())
    for family in spool.families():
        scores = spool.scores(family)
        for operations in group(read_traces(spool.spans(family), ())):
            traces = {operation.span.trace_id for operation in operations}
            if not is_agent_work(operations):
                pulled.without_agent += len(traces - partial)
                continue
            try:
                run = build_run(operations, platform.source, scores, selection.score_name)
                if pulled.stopped_by and (partial & traces or _may_have_more_traces(operations)):
                    run = replace(run, gaps=(*run.gaps, _CUT))
                else:
                    run = replace(run, capture=replace(run.capture, query="all pages of its traces"))
                yield finished(replace(run, format=platform.NAME), options)
            except Exception as error:
                cause = as_input_error(error, platform.source).cause
                yield InputError(platform.source, f"trace `{min(traces)}`: {cause}")


def _may_have_more_traces(operations: list[Operation]) -> bool:
    """Returns whether it is part of a conversation, or its first request already has a history."""
    prompt = next((operation.prompt for operation in operations if operation.kind == "model"), None)
    continues = prompt is not None and any(step.role == "agent" for step in prompt.steps)
    return continues or any(operation.conversation for operation in operations)
