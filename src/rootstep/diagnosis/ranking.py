"""A small explainable model: each step's score is a weighted sum of its features."""

import json
from functools import cache
from importlib.resources import files
from math import exp, log
from pathlib import Path

import msgspec
from msgspec import Struct

from rootstep.diagnosis.features import REASONS
from rootstep.errors import InputError

VERSION = 1
_NOTABLE = 0.15
_HEAVIEST = 1e100
"""Sums of heavier weights could overflow."""


class Calibration(Struct, frozen=True):
    """How often a language model's choice of step was measured to be right."""

    name: str
    rests_on: str
    grounds: dict[str, float]
    """The weight of each ground in the log-odds of the step being right."""
    located_from: float | None
    """The least confidence that is `located`. None if no level was right often enough."""
    strategy: str = "direct"

    def confidence(self, grounds: dict[str, float]) -> float:
        total = sum(self.grounds.get(name, 0.0) * value for name, value in grounds.items())
        return 1 / (1 + exp(-max(-30.0, total)))


class Weights(Struct, frozen=True):
    """The ranking model, as `rootstep train` writes it. A feature that it does not name weighs nothing."""

    version: int
    features: dict[str, float]
    calibration: tuple[float, float] = (0.0, 1.0)
    """Intercept and slope from the log-odds of the top score to those of its being right."""
    baseline: dict[str, float] = {}
    """The same model on position and length alone, which `rootstep eval` shows beside it."""
    trained_on: str = ""
    model_calibrations: tuple[Calibration, ...] = ()

    def scores(self, rows: dict[int, dict[str, float]]) -> dict[int, float]:
        """Each row's share of the blame. They sum to one."""
        weight = self.features.get
        sums = {
            key: sum([weight(name, 0.0) * value for name, value in row.items()]) for key, row in rows.items()
        }
        top = max(sums.values(), default=0.0)
        odds = {key: exp(total - top) for key, total in sums.items()}
        whole = sum(odds.values())
        return {key: value / whole for key, value in odds.items()}

    def confidence(self, score: float) -> float:
        intercept, slope = self.calibration
        return 1 / (1 + exp(-max(-30.0, intercept + slope * log_odds(score))))

    def strongest(self, row: dict[str, float]) -> list[str]:
        """The features that speak most for a step, leaving out those that are never given as reasons."""
        parts = {name: self.features.get(name, 0.0) * row[name] for name in row if REASONS[name] is not None}
        return sorted((name for name in parts if parts[name] > _NOTABLE), key=lambda name: -parts[name])


def log_odds(chance: float) -> float:
    chance = min(max(chance, 0.001), 0.99)
    return log(chance / (1 - chance))


@cache
def shipped_weights() -> Weights:
    return msgspec.json.decode(files(__package__).joinpath("weights.json").read_bytes(), type=Weights)


def load_weights(path: str | Path) -> Weights:
    """Read a file that `rootstep train` wrote."""
    try:
        weights = msgspec.convert(json.loads(Path(path).read_bytes()), Weights, strict=False)
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(str(path), f"not a file of weights: {error}") from error
    if weights.version > VERSION:
        raise InputError(str(path), f"written by a newer Rootstep (weights version {weights.version})")
    numbers = (*weights.features.values(), *weights.baseline.values(), *weights.calibration)
    numbers += tuple(number for fitted in weights.model_calibrations for number in fitted.grounds.values())
    if not all(abs(number) < _HEAVIEST for number in numbers):
        raise InputError(str(path), "a weight is not a finite number of a usable size")
    return weights
