"""The rows of a run's transcript: its steps, its gaps, and the stretches that a page leaves out."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import NamedTuple

from rootstep.model import Diagnosis, Error, Evidence, Gap, Run, Step
from rootstep.reports.html.passages import Passage, Piece, Span, clipped, find_marks, passages, pieces
from rootstep.reports.html.timeline import contenders

_GIST_CHARS = 200
_TELLING = 100
_OPENED_MATCHES = 20
_HITS_A_STEP = 100


class Window(NamedTuple):
    """How much of a run one page holds. The steps that tell the story are always there."""

    steps: int | None = None
    """None is all of them."""
    chars: int | None = None
    """Of one part of a step."""
    focus: Step | None = None
    search: str = ""
    words: str = ""
    """A quote to mark in the focused step, or with none in the task and the instructions."""


class StepRow(NamedTuple):
    step: Step
    speaker: str
    gist: str
    passages: list[Passage]
    phase: str | None
    telling: bool
    """It is on the path, ranked or quoted, so it stays when the transcript is folded."""
    open: bool
    failed: bool
    irreversible: bool
    errors: list[Error]
    notes: list[str]
    gaps: list[Gap]


class LeftOut(NamedTuple):
    steps: list[Step]


class Lost(NamedTuple):
    number: int
    gaps: list[Gap]


class Transcript:
    def __init__(self, run: Run, diagnosis: Diagnosis, quoted: Iterable[Evidence], window: Window) -> None:
        self._run, self._window = run, window
        self._speakers = speakers(run)
        self._failed, self._irreversible = set(diagnosis.failed_steps), set(diagnosis.irreversible_steps)
        self._phases = {mark.step: mark.phase for mark in diagnosis.phases}
        self._errors: dict[int, list[Error]] = defaultdict(list)
        self._quotes: dict[int | str | None, list[Evidence]] = defaultdict(list)
        self._gaps: dict[int, list[Gap]] = defaultdict(list)
        quoted = list(quoted)
        for error in diagnosis.errors:
            self._errors[error.origin].append(error)
        # In a step that the verdict quotes, lesser errors' marks would drown its own.
        claimed = {quote.step for quote in quoted}
        lesser = (q for error in diagnosis.errors for q in error.evidence if q.step not in claimed)
        for quote in (*quoted, *lesser):
            self._quotes[quote.part if quote.step is None else quote.step].append(quote)
        for gap in diagnosis.coverage.gaps:
            if gap.step is not None:
                self._gaps[gap.step].append(gap)
        self._named = claimed | contenders(diagnosis)
        self._search = re.compile(re.escape(window.search), re.IGNORECASE) if window.search else None
        steps = run.steps
        self.matches = [step for step in steps if self._search.search(step.text)] if self._search else None
        self._shown = self._choose(diagnosis)
        last = max(self._shown, default=0)
        self.further = next((step for step in self.matches or () if step.number > last), None)
        """The first match that is past this page."""
        is_cut = window.chars and any(len(step.text) > window.chars for step in steps)
        self.whole = self.matches is None and len(self._shown) == len(steps) and not is_cut
        """The page holds all of the text, so it can be searched without the server."""

    def rows(self) -> Iterator[StepRow | LeftOut | Lost]:
        by_number = self._run.by_number
        numbers = sorted({*by_number, *self._gaps})
        lost = set(sorted(self._gaps.keys() - by_number)[: self._window.steps and _TELLING])
        for shown, group in groupby(numbers, lambda number: number in self._shown or number in lost):
            if shown:
                yield from (
                    self._row(by_number[n]) if n in by_number else Lost(n, self._gaps[n]) for n in group
                )
            elif self.matches is None and (
                steps := [by_number[number] for number in group if number in by_number]
            ):
                yield LeftOut(steps)

    def outside(self) -> Iterator[tuple[str, list[Piece]]]:
        """The task and the instructions, which are quotable but have no number."""
        run = self._run
        for part, text in (("task", run.task), ("instructions", run.instructions)):
            if text and (not self._search or self._search.search(text)):
                yield part, pieces(text, self._marks(text, part, not self._window.focus), None)

    def _marks(self, text: str, place: int | str, is_focus: bool) -> list[Span]:
        if self._search:
            return [hit.span() for hit in islice(self._search.finditer(text), _HITS_A_STEP)]
        quotes = (quote.quote for quote in self._quotes.get(place, ()))
        return find_marks(text, (*quotes, self._window.words * is_focus))

    def _choose(self, diagnosis: Diagnosis) -> set[int]:
        steps, (most, _, focus, *_) = self._run.steps, self._window
        if self.matches is not None:
            later = [step.number for step in self.matches if focus is None or step.number >= focus.number]
            return set(later[:most])
        if most is None or len(steps) <= most:
            return set(self._run.by_number)
        number = focus.number if focus else diagnosis.critical_step
        centre = 0 if number is None else bisect_left(steps, number, key=lambda step: step.number)
        first = max(0, min(centre - most // 4, len(steps) - most))
        path = diagnosis.path
        telling = {
            *path[: _TELLING // 2],
            *path[-_TELLING // 2 :],
            *(n for n in self._named if n is not None),
        }
        return telling.union(step.number for step in steps[first : first + most])

    def _row(self, step: Step) -> StepRow:
        quotes = self._quotes.get(step.number, [])
        marked = self._marks(step.text, step.number, step is self._window.focus)
        return StepRow(
            step,
            self._speakers[step.number],
            gist(step),
            list(passages(step, marked, self._window.chars)),
            self._phases.get(step.number),
            step.number in self._phases or step.number in self._named,
            step.number in self._named or 0 < len(self.matches or ()) <= _OPENED_MATCHES,
            step.number in self._failed,
            step.number in self._irreversible,
            self._errors.get(step.number, []),
            list(dict.fromkeys(quote.note for quote in quotes if quote.note)),
            self._gaps.get(step.number, []),
        )


def speakers(run: Run) -> dict[int, str]:
    """Who speaks in each step: an agent by its name, and in a result the tool."""
    tools: dict[str | None, str] = {call.id: call.name for step in run.steps for call in step.calls}
    return {
        step.number: (
            (step.role == "tool" and step.results and tools.get(step.results[0].call))
            or (step.role != "user" and step.agent)
            or step.role
        )
        for step in run.steps
    }


def gist(step: Step) -> str:
    """A line that tells a step from its neighbours: what it does, or else what it says."""
    acts = step.calls or (step.results if step.role == "tool" else ())
    text = acts[0].text if acts else step.message or step.text
    if step.calls and step.calls[0].written is not None:
        text = (
            text.strip().partition("\n")[2].removesuffix("```") if text.lstrip().startswith("```") else text
        )
    return clipped(text[: 4 * _GIST_CHARS], _GIST_CHARS)
