"""Rates, differences and their 95% intervals, by methods that hold for few trials and at 0% and 100%."""

from math import comb, hypot

from msgspec import Struct

from rootstep.insights.intervals import wilson_interval


class RateInterval(Struct, frozen=True):
    value: float
    low: float
    high: float


def rate(successes: float, trials: int) -> RateInterval:
    return RateInterval(successes / trials, *wilson_interval(successes / trials, trials))


def difference(one: RateInterval, other: RateInterval) -> RateInterval:
    """Return one rate less another, with Newcombe's interval."""
    value = one.value - other.value
    below = hypot(one.value - one.low, other.high - other.value)
    above = hypot(one.high - one.value, other.value - other.low)
    return RateInterval(value, value - below, value + above)


def chance_of_luck(successes: int, trials: int, control_successes: int, control_trials: int) -> float:
    """Return how often a useless correction would do this well: Fisher's exact test, one-sided."""
    total = successes + control_successes
    as_good = range(successes, min(total, trials) + 1)
    ways = sum(comb(trials, ours) * comb(control_trials, total - ours) for ours in as_good)
    return ways / comb(trials + control_trials, total)
