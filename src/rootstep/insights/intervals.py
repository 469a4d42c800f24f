"""Rates, differences and their 95% intervals, by methods that hold for few runs and at 0% and 100%."""

from math import hypot, sqrt

from msgspec import Struct

_Z = 1.959964


class RateInterval(Struct, frozen=True):
    value: float
    low: float
    high: float


def wilson_interval(share: float, runs: int) -> RateInterval:
    pull = _Z**2 / runs
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * sqrt(share * (1 - share) / runs + pull / (4 * runs)) / (1 + pull)
    return RateInterval(share, max(0.0, centre - reach), min(1.0, centre + reach))


def difference(one: RateInterval, other: RateInterval) -> RateInterval:
    """Return one rate less another, with Newcombe's interval."""
    value = one.value - other.value
    below = hypot(one.value - one.low, other.high - other.value)
    above = hypot(one.high - one.value, other.value - other.low)
    return RateInterval(value, value - below, value + above)
