"""Sums over a batch. Each names its unit, and says in how many runs it was met."""

from collections import Counter
from collections.abc import Iterator

from rootstep.coverage.content import is_whole
from rootstep.coverage.protocol import lacks_stage
from rootstep.model import Gap
from rootstep.model.coverage import CoverageReport, Total

_Amount = tuple[str, str, int]
"""A subject, its unit in the singular, and a count."""

RESULTS = {
    "agree": "trace and owner agree",
    "owner_only": "only the owner has it",
    "differ": "trace and owner differ",
    "cannot_confirm": "cannot confirm",
}


class CoverageTotals:
    """Takes reports one by one, and keeps none of them."""

    def __init__(self) -> None:
        self.runs = 0
        self.states: dict[str, Counter[str]] = {}
        """For each layer, how many runs are in each state."""
        self._counts: Counter[tuple[str, str]] = Counter()
        self._runs_with: Counter[tuple[str, str]] = Counter()

    def add(self, report: CoverageReport) -> None:
        self.runs += 1
        for layer in report.layers:
            self.states.setdefault(layer.name, Counter())[layer.state] += 1
        counts: Counter[tuple[str, str]] = Counter()
        for subject, unit, number in _amounts(report):
            counts[subject, unit] += number
        self._counts += counts
        self._runs_with.update((+counts).keys())

    def sums(self) -> list[Total]:
        """The totals, those that touch the most runs first."""
        return [
            Total(subject, self._counts[subject, unit], unit, runs)
            for (subject, unit), runs in self._runs_with.most_common()
        ]


def _amounts(report: CoverageReport) -> Iterator[_Amount]:
    yield "lacking input or output", "model turn", len(report.turns) - sum(map(is_whole, report.turns))
    yield "lacking a recorded stage", "call", sum(map(lacks_stage, report.calls))
    yield from ((RESULTS[delivery.result], "item", 1) for delivery in report.deliveries if delivery.result)
    for gap in report.gaps:
        subject = gap.kind if gap.hides else f"{gap.kind}, hiding nothing"
        if gap.omitted_events is not None:
            yield subject, "gap", 1
            yield from _omitted(gap)
        elif gap.size and gap.unit:
            yield subject, gap.unit.removesuffix("s"), gap.size
        else:
            yield subject, "gap", 1


def _omitted(gap: Gap) -> Iterator[_Amount]:
    """The omitted events as the observer counted them. An old receipt's are neither fragment nor other."""
    total, fragments, others = gap.omitted_events or 0, gap.omitted_fragment_events, gap.omitted_other_events
    if gap.kind == "capture_error":
        yield "reported lost to capture errors", "event", total
        return
    yield "reported omitted: fragment", "event", fragments or 0
    yield "reported omitted: other", "event", others or 0
    yield "reported omitted: split unknown", "event", max(0, total - (fragments or 0) - (others or 0))
