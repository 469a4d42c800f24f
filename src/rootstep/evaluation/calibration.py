"""Fits how far a language model's choice of step can be trusted, from its answers on labelled runs."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.counts import count
from rootstep.diagnosis.opinion import grounds_of
from rootstep.diagnosis.ranking import Calibration, Weights
from rootstep.errors import RootstepError
from rootstep.model import Diagnosis, Opinion

_START = {"base": -0.5, "sureness": 1.0, "quotes_failed": -0.5, "rules_agree": 0.5, "outcome_unknown": -0.5}
"""A few labels leave the weights near these."""
_STIFFNESS = 1.0
_ROUNDS = 200
_LEAST_ANSWERS = 20
_LEAST_LOCATED = 10
_LEAST_CONFIDENCE = 0.8
_RIGHT_SHARE = 0.85
"""Of the labelled runs that are `located`. A threshold chosen by this share alone flatters itself."""


class LabelledOpinion(NamedTuple):
    opinion: Opinion
    keyless: Diagnosis
    step: int | None
    """The right step. None for a run with no fault."""


def fit(name: str, labelled: Iterable[LabelledOpinion], rests_on: str = "") -> Calibration:
    """Fit a logistic model of the step being right, and find the confidence from which it is `located`."""
    chosen = [one for one in labelled if one.opinion.step is not None]
    if len(chosen) < _LEAST_ANSWERS:
        needed = f"{_LEAST_ANSWERS} labelled runs on which the model chose a step"
        raise RootstepError(f"a calibration needs {needed}, not {len(chosen)}")
    rows = [(grounds_of(one.opinion, one.keyless), one.opinion.step == one.step) for one in chosen]
    weights = dict(_START)
    rests_on = rests_on or f"{count(len(rows), 'answer')} of {name} on your own labelled runs"
    fitted = Calibration(name, rests_on, weights, None, chosen[0].opinion.strategy)
    for _ in range(_ROUNDS):
        for ground, start in _START.items():  # Each move is within a bound on the curvature, so it converges.
            slope = sum((right - fitted.confidence(row)) * row[ground] for row, right in rows)
            curvature = sum(row[ground] ** 2 for row, _ in rows) / 4 + _STIFFNESS
            weights[ground] += (slope - _STIFFNESS * (weights[ground] - start)) / curvature
    fitted = replace(fitted, grounds={ground: round(weight, 2) for ground, weight in weights.items()})
    return replace(
        fitted, located_from=_located_from([(fitted.confidence(row), right) for row, right in rows])
    )


def with_calibration(weights: Weights, calibration: Calibration) -> Weights:
    """The weights with this calibration, in place of any for the same model and strategy."""
    same = calibration.name, calibration.strategy
    others = (old for old in weights.model_calibrations if (old.name, old.strategy) != same)
    return replace(weights, model_calibrations=(calibration, *others))


def _located_from(scored: list[tuple[float, bool]]) -> float | None:
    """The lowest confidence at and above which enough answers were right."""
    least, runs, hits = None, 0, 0
    for confidence, alike in groupby(sorted(scored, reverse=True), lambda pair: pair[0]):
        rights = [right for _, right in alike]
        runs, hits = runs + len(rights), hits + sum(rights)
        if confidence >= _LEAST_CONFIDENCE and runs >= _LEAST_LOCATED and hits >= _RIGHT_SHARE * runs:
            least = int(confidence * 1000) / 1000
    return least
