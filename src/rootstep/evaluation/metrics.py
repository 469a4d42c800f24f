"""How often rankings and verdicts are right. The field names are the JSON of `rootstep eval`."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from rootstep.evaluation.labels import Label
from rootstep.insights.intervals import wilson_interval
from rootstep.model import Diagnosis

_NEAR_STEPS = 3
_BINS = 5


class Rate(Struct, frozen=True):
    """A share of runs, with its 95% Wilson interval."""

    share: float
    low: float
    high: float
    runs: int


class Accuracy(Struct, frozen=True):
    exact: Rate
    top3: Rate
    step_or_also: Rate
    within3: Rate


class Verdicts(Struct, frozen=True):
    located: Rate
    located_right: Rate | None
    """Of the located runs, those at the labelled step or another defensible one."""
    calibration_error: float | None
    """The mean gap between confidence and the share that was right, over five bins of equal size."""
    median_distance: float | None
    """Steps from the critical step to the surface."""


class Alarms(Struct, frozen=True):
    """Verdicts on runs that have no fault, with their outcome hidden."""

    located: Rate
    located_or_suspected: Rate


class Guess(NamedTuple):
    """One method's ranking of one labelled run. Repeated cross-validation gives a run several."""

    label: Label
    ranked: Sequence[int]


def accuracy(guesses: Sequence[Guess]) -> Accuracy:
    def rate_of(is_right: Callable[[Label, Sequence[int]], bool]) -> Rate:
        return rate((label, bool(ranked) and is_right(label, ranked)) for label, ranked in guesses)

    return Accuracy(
        rate_of(lambda label, ranked: ranked[0] == label.step),
        rate_of(lambda label, ranked: label.step in ranked[:3]),
        rate_of(lambda label, ranked: ranked[0] in (label.step, *label.also)),
        rate_of(lambda label, ranked: abs(ranked[0] - (label.step or 0)) <= _NEAR_STEPS),
    )


def verdicts(diagnosed: Sequence[tuple[Label, Diagnosis]]) -> Verdicts:
    located = [(label, diagnosis) for label, diagnosis in diagnosed if diagnosis.verdict == "located"]
    hits = [(label, diagnosis.critical_step in (label.step, *label.also)) for label, diagnosis in located]
    distances = [
        max(0, diagnosis.surface_step - diagnosis.critical_step)
        for _, diagnosis in diagnosed
        if diagnosis.surface_step is not None and diagnosis.critical_step is not None
    ]
    return Verdicts(
        rate((label, diagnosis.verdict == "located") for label, diagnosis in diagnosed),
        rate(hits) if hits else None,
        _calibration_error(diagnosed),
        median(distances) if distances else None,
    )


def alarms(diagnosed: Sequence[tuple[Label, Diagnosis]]) -> Alarms:
    return Alarms(
        rate((label, diagnosis.verdict == "located") for label, diagnosis in diagnosed),
        rate((label, diagnosis.verdict in ("located", "suspected")) for label, diagnosis in diagnosed),
    )


def rate(outcomes: Iterable[tuple[Label, bool]]) -> Rate:
    """The interval counts each run once, however often it was tried."""
    tried = list(outcomes)
    return wilson(sum(hit for _, hit in tried) / len(tried), len({label for label, _ in tried}))


def wilson(share: float, runs: int) -> Rate:
    interval = wilson_interval(share, runs)
    return Rate(round(share, 4), round(interval.low, 4), round(interval.high, 4), runs)


def _calibration_error(diagnosed: Sequence[tuple[Label, Diagnosis]]) -> float | None:
    stated = [
        (d.confidence, d.critical_step == label.step) for label, d in diagnosed if d.confidence is not None
    ]
    stated.sort(key=lambda pair: pair[0])
    bins = (stated[len(stated) * i // _BINS : len(stated) * (i + 1) // _BINS] for i in range(_BINS))
    gaps = (abs(sum(confidence - hit for confidence, hit in pairs)) for pairs in bins)
    return round(sum(gaps) / len(stated), 3) if stated else None
