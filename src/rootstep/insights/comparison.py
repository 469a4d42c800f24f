"""What changed between two versions of an agent: overall, for each pattern and for each task."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

from rootstep.errors import RootstepError
from rootstep.insights.causes import NO_FINDING, UNEXPLAINED, Cause
from rootstep.insights.facts import Example, RunFacts, RunFailure, Spend
from rootstep.insights.grouping import Alike, group, share_words
from rootstep.insights.noise import Split, adjusted, p_value
from rootstep.insights.patterns import Frequency

Direction: TypeAlias = Literal["new", "worse", "same", "better", "gone"]

LEVEL = 0.05
NO_SUITE = "no suite"
_NO_CHANGE = 1e-9
_LARGE_CHANGE = 0.1
"""In the share of runs that fail. If even this may be noise, "no change" would mislead."""


class Change(Struct, frozen=True):
    """In how many runs something happened, before and after."""

    before: Frequency
    after: Frequency
    direction: Direction
    p: float
    """The chance of a difference this large if the versions are alike."""
    beyond_noise: bool
    """It holds at the comparison's level, allowing for how many patterns or tasks were looked at."""

    @property
    def is_worse(self) -> bool:
        return self.direction in ("new", "worse")

    @property
    def size(self) -> float:
        """How far the share of runs moved, either way."""
        before, after = self.before, self.after
        return abs(after.runs * before.of - before.runs * after.of) / (before.of * after.of)


class SuiteChange(Struct, frozen=True):
    suite: str
    change: Change


class PatternChange(Struct, frozen=True):
    key: str
    name: str
    kind: str
    keys: tuple[str, ...]
    change: Change
    example: Example
    """From the later version if the pattern grew, and else from the earlier."""


class TaskChange(Struct, frozen=True):
    task: str
    change: Change
    example: Example
    """A failure, from the later version if the task got worse, and else from the earlier."""
    departure: Example | None
    """For a task that got worse, where that failure left the earlier version's successful run, its `twin`."""


class Version(Struct, frozen=True):
    runs: int
    agents: tuple[str, ...]
    unknown: int
    """Compared runs with no recorded outcome. Each fails if an error in it stands unrepaired."""
    undetermined: int
    """Runs left out, because they have no outcome and their traces cannot tell."""
    replays: int
    """They are left out, and not counted in `runs`."""
    only_here: tuple[str, ...]
    """The tasks left out, because the other version has no run of them."""
    tokens_a_run: float | None
    """The mean over the compared runs that record it, as is the cost."""
    cost_a_run: float | None


class Comparison(Struct, frozen=True, kw_only=True):
    """The field names are the JSON that `rootstep compare --json` prints. Regressions come first."""

    schema: int = 1
    before: Version
    after: Version
    level: float
    shared_tasks: int
    unsteady_tasks: int
    """Those that one version both failed and solved."""
    failures: Change
    lower_scores: Change | None
    """Of the tasks that both versions always fail, those in which each has the lower score, if any has."""
    suites: tuple[SuiteChange, ...]
    """The failures in each suite, where there are several."""
    too_few_runs: bool
    """No change is beyond noise, but so few runs could not have shown one, or not one of the size seen."""
    new_by_chance: float
    """How many tasks noise alone is expected to make newly failing."""
    patterns: tuple[PatternChange, ...]
    tasks: tuple[TaskChange, ...]
    """Those whose share of failures changed."""


def compare(
    batch: Iterable[tuple[bool, RunFacts]], alike: Alike = share_words, level: float = LEVEL
) -> Comparison:
    """Each facts comes with whether it is the later version's. Only tasks that both versions ran count."""
    before, after = _VersionCounts(), _VersionCounts()
    for later, facts in batch:
        (after if later else before).add(facts)
    pairs = [_Pair(trials, after.tasks[key]) for key, trials in before.tasks.items() if key in after.tasks]
    if not pairs:
        raise RootstepError(_nothing_shared(before, after))
    splits = [pair.failures for pair in pairs]
    [failures] = _changes([splits], level)
    return Comparison(
        before=before.version(after),
        after=after.version(before),
        level=level,
        shared_tasks=len(pairs),
        unsteady_tasks=sum(any(0 < trials.failures < trials.runs for trials in pair) for pair in pairs),
        failures=failures,
        lower_scores=_lower_scores(pairs, level),
        suites=tuple(sorted(_suites(pairs, level), key=lambda s: (_rank(s.change), s.suite))),
        too_few_runs=not failures.beyond_noise and _too_few(splits, failures, level),
        new_by_chance=round(sum(s.chance(s.before + s.after) for s in splits if s.before + s.after), 1),
        patterns=tuple(sorted(_patterns(pairs, alike, level), key=lambda p: (_rank(p.change), p.key))),
        tasks=tuple(sorted(_tasks(pairs, level), key=lambda t: (_rank(t.change), t.task))),
    )


def counted_failures(batch: list[tuple[bool, RunFacts]], later: bool) -> Iterator[tuple[RunFacts, Cause]]:
    """Yields the failures that `compare` counts for one version, each with the cause that it goes under."""
    shared = {facts.task_key for side, facts in batch if side != later and _is_counted(facts)}
    for side, facts in batch:
        if side == later and facts.failure and _is_counted(facts) and facts.task_key in shared:
            yield facts, _cause_of(facts.failure)


def _is_counted(facts: RunFacts) -> bool:
    return not facts.is_replay and (facts.outcome, facts.verdict) != ("unknown", "undetermined")


def _cause_of(failure: RunFailure) -> Cause:
    """Where a bare ranking points is too unsteady to compare."""
    return NO_FINDING if failure.cause.kind == UNEXPLAINED else failure.cause


@dataclass(slots=True)
class _Trials:
    """One version's runs of one task."""

    task: str
    suite: str | None
    runs: int = 0
    unknown: int = 0
    has_twin: bool = False
    causes: Counter[Cause] = field(default_factory=Counter)
    clearest: dict[Cause, RunFailure] = field(default_factory=dict)
    spent: list[Spend] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)

    @property
    def failures(self) -> int:
        return self.causes.total()

    def add(self, facts: RunFacts) -> None:
        self.runs += 1
        self.unknown += facts.outcome == "unknown"
        self.spent.append(facts.spent)
        self.scores.append(facts.score)
        self.has_twin |= facts.outcome == "succeeded"
        if failure := facts.failure:
            cause = _cause_of(failure)
            self.causes[cause] += 1
            self.clearest[cause] = min(self.clearest.get(cause, failure), failure, key=_obscurity)


class _Pair(NamedTuple):
    old: _Trials
    new: _Trials

    @property
    def failures(self) -> Split:
        return Split(self.old.failures, self.old.runs, self.new.failures, self.new.runs)


@dataclass(slots=True)
class _VersionCounts:
    runs: int = 0
    undetermined: int = 0
    replays: int = 0
    agents: set[str] = field(default_factory=set)
    tasks: dict[bytes, _Trials] = field(default_factory=dict)

    def add(self, facts: RunFacts) -> None:
        if facts.is_replay:
            self.replays += 1
            return
        self.runs += 1
        if facts.agent:
            self.agents.add(facts.agent)
        if not _is_counted(facts):
            self.undetermined += 1
        else:
            self.tasks.setdefault(facts.task_key, _Trials(facts.task, facts.suite)).add(facts)

    def version(self, other: "_VersionCounts") -> Version:
        compared = [trials for key, trials in self.tasks.items() if key in other.tasks]
        spent = [spend for trials in compared for spend in trials.spent]
        return Version(
            self.runs,
            tuple(sorted(self.agents)),
            sum(trials.unknown for trials in compared),
            self.undetermined,
            self.replays,
            tuple(trials.task for key, trials in self.tasks.items() if key not in other.tasks),
            _mean(spend.tokens for spend in spent),
            _mean(spend.cost for spend in spent),
        )


def _nothing_shared(before: _VersionCounts, after: _VersionCounts) -> str:
    for name, side in (("earlier", before), ("later", after)):
        if not side.tasks:
            return f"the {name} version has no run{' whose outcome can be told' if side.runs else 's'}"
    return "the two versions have no task in common. Runs are matched by their task's id, or else its text"


def _too_few(splits: list[Split], failures: Change, level: float) -> bool:
    starkest = (split._replace(before=0, after=split.after_trials) for split in splits)
    return failures.size >= _LARGE_CHANGE or p_value(starkest) > level


def _mean(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(fmean(known), 6) if known else None


def _lower_scores(pairs: list[_Pair], level: float) -> Change | None:
    failing = (pair for pair in pairs if all(trials.failures == trials.runs for trials in pair))
    means = ((_mean(old.scores), _mean(new.scores)) for old, new in failing)
    splits = [Split(int(a < b), 1, int(b < a), 1) for a, b in means if a is not None and b is not None]
    differ = any(split.before or split.after for split in splits)
    return next(_changes([splits], level)) if differ else None


def _suites(pairs: list[_Pair], level: float) -> Iterator[SuiteChange]:
    by_suite: dict[str, list[Split]] = defaultdict(list)
    for pair in pairs:
        by_suite[pair.old.suite or NO_SUITE].append(pair.failures)
    if len(by_suite) > 1:
        yield from map(SuiteChange, by_suite, _changes(list(by_suite.values()), level))


def _tasks(pairs: list[_Pair], level: float) -> Iterator[TaskChange]:
    for (old, new), change in zip(pairs, _changes([[pair.failures] for pair in pairs], level), strict=True):
        if change.direction != "same":
            failure = min((new if change.is_worse else old).clearest.values(), key=_obscurity)
            departure = failure.departure if change.is_worse and old.has_twin else None
            yield TaskChange(old.task, change, failure.example, departure)


def _patterns(pairs: list[_Pair], alike: Alike, level: float) -> Iterator[PatternChange]:
    runs = Counter[Cause]()
    for trials in chain.from_iterable(pairs):
        runs.update(trials.causes)
    groups = group(runs, alike)
    group_of = {cause: number for number, members in enumerate(groups) for cause in members}
    splits: list[list[Split]] = [[] for _ in groups]
    shown: dict[tuple[int, bool], list[RunFailure]] = defaultdict(list)
    for old, new in pairs:
        counts = Counter[tuple[int, bool]]()
        for later, trials in ((False, old), (True, new)):
            for cause, times in trials.causes.items():
                counts[group_of[cause], later] += times
                shown[group_of[cause], later].append(trials.clearest[cause])
        for number in {number for number, _ in counts}:
            splits[number].append(Split(counts[number, False], old.runs, counts[number, True], new.runs))
    for number, change in enumerate(_changes(splits, level, _trials([pair.failures for pair in pairs]))):
        leader, keys = groups[number][0], tuple(dict.fromkeys(cause.key for cause in groups[number]))
        example = min(shown[number, change.is_worse], key=_obscurity).example
        yield PatternChange(leader.key, leader.name, leader.kind, keys, change, example)


def _trials(splits: list[Split]) -> tuple[int, int]:
    return sum(split.before_trials for split in splits), sum(split.after_trials for split in splits)


def _changes(events: list[list[Split]], level: float, of: tuple[int, int] | None = None) -> Iterator[Change]:
    """One for each kind of event. `of` is the runs that could have shown it, if its splits lack some."""
    p_values = [p_value(splits) for splits in events]
    for splits, p, fair_p in zip(events, p_values, adjusted(p_values), strict=True):
        counts = sum(split.before for split in splits), sum(split.after for split in splits)
        before, after = map(Frequency, counts, of or _trials(splits))
        direction = _direction(*counts, sum(split.excess for split in splits))
        yield Change(before, after, direction, float(f"{p:.3g}"), fair_p <= level)


def _direction(before: int, after: int, excess: float) -> Direction:
    """By the excess within each task, which holds even where the versions ran tasks unequally often."""
    if abs(excess) < _NO_CHANGE:
        return "same"
    if excess > 0:
        return "worse" if before else "new"
    return "better" if after else "gone"


def _rank(change: Change) -> tuple[bool, bool, float, float]:
    return not change.is_worse, not change.beyond_noise, change.p, -change.size


def _obscurity(failure: RunFailure) -> tuple[bool, float, str]:
    return failure.departure is None, -(failure.example.confidence or 0), failure.example.run
