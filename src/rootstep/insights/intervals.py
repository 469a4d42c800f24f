"""The 95% interval of a share, by a method that holds for few runs and at 0% and 100%."""

from math import sqrt

_Z = 1.959964


def wilson_interval(share: float, runs: int) -> tuple[float, float]:
    pull = _Z**2 / runs
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * sqrt(share * (1 - share) / runs + pull / (4 * runs)) / (1 + pull)
    return max(0.0, centre - reach), min(1.0, centre + reach)
