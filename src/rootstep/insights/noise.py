"""Tells a change from noise over repeated trials.

If two versions are alike, then any of a task's trials could as well have been the later version's. Given how
many of them show an event, the number that fall to the later version is hypergeometric. Summing that over
tasks gives the exact stratified test: Fisher's for one task, and McNemar's for one trial a task.
"""

from collections.abc import Iterable, Sequence
from math import erfc, exp, lgamma, sqrt
from typing import NamedTuple

_MOST_EXACT = 1500
"""The exact sum is quadratic in the values that it can take. With this many it is as good as normal."""


class Split(NamedTuple):
    """One task's trials in each version, and how many of them show an event."""

    before: int
    before_trials: int
    after: int
    after_trials: int

    @property
    def excess(self) -> float:
        """The later version's events beyond its share of them."""
        trials = self.before_trials + self.after_trials
        return (self.after * self.before_trials - self.before * self.after_trials) / trials

    def possible(self) -> range:
        """The numbers of events that could have fallen to the later version."""
        events = self.before + self.after
        return range(max(0, events - self.before_trials), min(events, self.after_trials) + 1)

    def chance(self, after: int) -> float:
        """That so many events fall to the later version, if the two are alike."""
        if after not in self.possible():
            return 0.0
        events = self.before + self.after
        ways = _log_choose(self.after_trials, after) + _log_choose(self.before_trials, events - after)
        return exp(ways - _log_choose(self.before_trials + self.after_trials, events))

    def variance(self) -> float:
        trials, events = self.before_trials + self.after_trials, self.before + self.after
        spread = self.before_trials * self.after_trials * events * (trials - events)
        return spread / (trials * trials * (trials - 1))


def p_value(splits: Iterable[Split]) -> float:
    """The chance of a difference this large, either way, between two versions that are alike."""
    telling = [split for split in splits if len(split.possible()) > 1]
    if len(telling) > 1 and sum(len(split.possible()) - 1 for split in telling) > _MOST_EXACT:
        excess = max(0.0, abs(sum(split.excess for split in telling)) - 0.5)
        return erfc(excess / sqrt(2 * sum(split.variance() for split in telling)))
    chances = [1.0]
    for split in telling:
        chances = _convolved(chances, [split.chance(after) for after in split.possible()])
    seen = sum(split.after - split.possible().start for split in telling)
    return min(1.0, 2 * min(sum(chances[: seen + 1]), sum(chances[seen:])))


def adjusted(p_values: Sequence[float]) -> list[float]:
    """For having looked at many things, by Benjamini and Hochberg's method."""
    result, least = [1.0] * len(p_values), 1.0
    ranked = sorted(range(len(p_values)), key=p_values.__getitem__)
    for rank, position in reversed(list(enumerate(ranked, 1))):
        least = result[position] = min(least, p_values[position] * len(p_values) / rank)
    return result


def _convolved(one: list[float], other: list[float]) -> list[float]:
    sums = [0.0] * (len(one) + len(other) - 1)
    for shift, weight in enumerate(other):
        for position, chance in enumerate(one, shift):
            sums[position] += weight * chance
    return sums


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
