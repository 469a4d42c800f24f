"""Counts over a whole batch: where in their lives errors were, how far they went, and what they cost."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from typing import get_args

from msgspec import Struct

from rootstep.insights.facts import RunFacts, RunFailure, Spend
from rootstep.model import Phase


class PhaseCount(Struct, frozen=True):
    phase: str
    runs: int
    steps: int


class Spread(Struct, frozen=True):
    """Of a number of steps, over the runs for which it is known."""

    runs: int
    median: int
    p90: int
    most: int


class SpentAfter(Struct, frozen=True):
    """Steps, tokens or cost after the critical step, over the failures that record it."""

    runs: int
    after: float
    total: float


class GapCount(Struct, frozen=True):
    kind: str
    runs: int
    gaps: int


class Totals(Struct, frozen=True):
    runs: int
    replays: int
    """They are left out of every other count."""
    failures: int
    """Runs that failed, and runs of unknown outcome in which an error stands unrepaired."""
    outcomes: dict[str, int]
    verdicts: dict[str, int]
    phases: tuple[PhaseCount, ...]
    kinds: dict[str, int]
    """Failures by the kind of their root cause, commonest first."""
    faults: dict[str, int]
    distance: Spread | None
    """From the critical step to where the failure surfaced."""
    spent: dict[str, SpentAfter | None]
    layers: dict[str, dict[str, int]]
    """For each coverage layer, the runs in each state."""
    gaps: tuple[GapCount, ...]


class Totalling:
    def __init__(self) -> None:
        self._replays = 0
        self._outcomes, self._verdicts = Counter[str](), Counter[str]()
        self._kinds, self._faults = Counter[str](), Counter[str]()
        self._phase_runs, self._phase_steps = Counter[str](), Counter[str]()
        self._gap_runs, self._gaps = Counter[str](), Counter[str]()
        self._distances = Counter[int]()
        self._layers: dict[str, Counter[str]] = {}
        self._spent: dict[str, SpentAfter | None] = dict.fromkeys(("steps", "tokens", "cost"))

    def add(self, facts: RunFacts) -> None:
        if facts.is_replay:
            self._replays += 1
            return
        self._outcomes[facts.outcome] += 1
        self._verdicts[facts.verdict] += 1
        self._gap_runs.update(facts.gaps.keys())
        self._gaps.update(facts.gaps)
        for layer, state in facts.layers:
            self._layers.setdefault(layer, Counter())[state] += 1
        if facts.failure:
            self._add_failure(facts.failure, facts.spent)

    def _add_failure(self, failure: RunFailure, spent: Spend) -> None:
        self._kinds[failure.cause.kind] += 1
        self._faults[failure.cause.fault or "unknown"] += 1
        self._phase_runs.update(failure.phases.keys())
        self._phase_steps.update(failure.phases)
        if failure.distance is not None:
            self._distances[failure.distance] += 1
        for measure, so_far in self._spent.items():
            if failure.spent_after and (after := getattr(failure.spent_after, measure)) is not None:
                so_far = so_far or SpentAfter(0, 0, 0)
                total = so_far.total + getattr(spent, measure)
                self._spent[measure] = SpentAfter(so_far.runs + 1, so_far.after + after, total)

    def totals(self) -> Totals:
        return Totals(
            runs=self._outcomes.total(),
            replays=self._replays,
            failures=self._kinds.total(),
            outcomes=commonest_first(self._outcomes),
            verdicts=commonest_first(self._verdicts),
            phases=tuple(PhaseCount(p, self._phase_runs[p], self._phase_steps[p]) for p in get_args(Phase)),
            kinds=commonest_first(self._kinds),
            faults=commonest_first(self._faults),
            distance=spread_of(self._distances),
            spent=dict(self._spent),
            layers={layer: commonest_first(states) for layer, states in self._layers.items()},
            gaps=tuple(
                GapCount(kind, runs, self._gaps[kind])
                for kind, runs in commonest_first(self._gap_runs).items()
            ),
        )


def commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def spread_of(counts: Counter[int]) -> Spread | None:
    if not counts:
        return None
    values, runs = sorted(counts), counts.total()
    up_to = list(accumulate(counts[value] for value in values))
    median, p90 = (values[bisect_left(up_to, runs * tenths / 10)] for tenths in (5, 9))
    return Spread(runs, median, p90, values[-1])
