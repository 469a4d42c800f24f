"""The steps that resemble an owner's record, in time or in text."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from rootstep.language import COMMON, terms_of
from rootstep.model import Run
from rootstep.model.coverage import Lead, OwnerRecord

CLOSE_S = 30
_ALIKE = 0.8
"""The share of a record's terms that a step must hold."""
_STEPS_A_TERM = 16
"""Only a term's latest steps are kept, so that a word in every step costs no more than a rare one."""


class Likeness:
    def __init__(self, run: Run) -> None:
        self._steps = [step for step in run.steps if step.role == "agent"]

    def leads(self, record: OwnerRecord) -> Iterator[Lead]:
        if record.text and (lead := self._by_text(record.text)):
            yield lead
        if record.time is not None and (lead := self._by_time(record.time)):
            yield lead

    def _by_text(self, text: str) -> Lead | None:
        terms = terms_of(text) - COMMON
        shared = Counter(step for term in terms for step in self._steps_of.get(term, ())[-_STEPS_A_TERM:])
        held, step = max(((held, step) for step, held in shared.items()), default=(0, None))
        return Lead("its text is alike", step) if held and held >= _ALIKE * len(terms) else None

    def _by_time(self, time: float) -> Lead | None:
        after = bisect_left(self._times, (time,))
        around = self._times[max(0, after - 1) : after + 1]
        apart, step = min(((abs(at - time), step) for at, step in around), default=(CLOSE_S + 1, None))
        return Lead(f"its time is {apart:.3g} s away", step) if apart <= CLOSE_S else None

    @cached_property
    def _steps_of(self) -> dict[str, list[int]]:
        steps: dict[str, list[int]] = {}
        for step in self._steps:
            for term in terms_of(step.text):
                steps.setdefault(term, []).append(step.number)
        return steps

    @cached_property
    def _times(self) -> list[tuple[float, int]]:
        return sorted((step.time, step.number) for step in self._steps if step.time is not None)
