"""What a verification found. The field names are the JSON that `rootstep verify --json` prints."""

from collections.abc import Iterable, Sequence
from math import comb
from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.insights.intervals import RateInterval, difference, wilson_interval

Support: TypeAlias = Literal["supported", "rejected", "inconclusive", "refused"]

_LUCK = 0.05
_SMALL_GAIN = 0.3
"""A correction that cannot gain this much has not found what doomed the run."""


class Arm(Struct, frozen=True):
    """The trials from one fork, all with the correction or all without."""

    succeeded: int = 0
    failed: int = 0
    crashed: int = 0
    timed_out: int = 0
    refused_writes: int = 0
    rate: RateInterval | None = None
    """Of the trials that gave an outcome: the share that succeeded, and its 95% interval."""

    @property
    def counted(self) -> int:
        return self.succeeded + self.failed


class Experiment(Struct, frozen=True):
    """One candidate, corrected and left alone."""

    step: int
    support: Support
    reason: str
    correction: str | None = None
    corrected: Arm = Arm()
    control: Arm = Arm()
    gain: RateInterval | None = None


class Verification(Struct, frozen=True, kw_only=True):
    schema: int = 1
    run: str
    source: str
    supported_step: int | None
    """The candidate that the evidence supports best. None is inconclusive."""
    experiments: tuple[Experiment, ...]
    """In the order of the ranking."""
    placeholders: bool
    """The prefix held placeholders where the agent saw secrets."""
    problems: tuple[str, ...] = ()
    """Why trials gave no outcome, each reason once."""


class Gain(Struct, frozen=True):
    """What correcting each run's first candidate does to the success rate of a batch."""

    runs: int
    control: RateInterval
    corrected: RateInterval
    gain: RateInterval


def weigh(step: int, correction: str, corrected: Arm, control: Arm, candidates: int) -> Experiment:
    """Judge one candidate. `candidates` is how many are tested, as each is a chance to be fooled."""
    if corrected.rate is None or control.rate is None:
        return Experiment(step, "inconclusive", "no trial gave an outcome", correction, corrected, control)
    gain = difference(corrected.rate, control.rate)
    luck = chance_of_luck(corrected, control)
    support: Support = "inconclusive"
    if luck * candidates <= _LUCK:
        support, reason = "supported", "the correction rescues the run"
    elif control.succeeded > control.failed:
        reason = "the run mostly succeeds from here with no correction"
    elif corrected.refused_writes:
        reason = "tools that are not declared reads were refused, which may be why it failed"
    elif gain.high < _SMALL_GAIN:
        support, reason = "rejected", "the correction does not rescue the run"
    else:
        reason = "too few trials to tell"
    return Experiment(step, support, reason, correction, corrected, control, gain)


def chance_of_luck(corrected: Arm, control: Arm) -> float:
    """Return how often a useless correction would do this well: Fisher's exact test, one-sided."""
    total = corrected.succeeded + control.succeeded
    as_good = range(corrected.succeeded, min(total, corrected.counted) + 1)
    ways = sum(comb(corrected.counted, ours) * comb(control.counted, total - ours) for ours in as_good)
    return ways / comb(corrected.counted + control.counted, total)


def best_supported(experiments: Sequence[Experiment], ranking: Sequence[int]) -> int | None:
    """Return the supported step that gains most: of equals the highest ranked, and else the earliest.

    Replay alone cannot part them: a correction given before the cause stays in view, and prevents it too.
    """
    ranks = {step: rank for rank, step in enumerate(ranking)}
    supported = [
        (-round(e.gain.value, 9), ranks.get(e.step, len(ranks)), e.step)
        for e in experiments
        if e.support == "supported" and e.gain
    ]
    return min(supported)[-1] if supported else None


def gain_over(verifications: Iterable[Verification]) -> Gain | None:
    """Return the gain from each run's first candidate. Picking the best afterwards would flatter.

    Trials of one run are not independent, so the intervals take each run as a single observation.
    """
    firsts = (experiment for found in verifications for experiment in found.experiments[:1])
    pairs = [
        (e.control.rate.value, e.corrected.rate.value) for e in firsts if e.control.rate and e.corrected.rate
    ]
    if not (runs := len(pairs)):
        return None
    control, corrected = (wilson_interval(sum(side) / runs, runs) for side in zip(*pairs, strict=True))
    return Gain(runs, control, corrected, difference(corrected, control))
