"""Groups failures by root cause, and ranks the groups by the runs that they affect."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from rootstep.insights.causes import UNEXPLAINED, Cause
from rootstep.insights.facts import Example, RunFacts, RunFailure
from rootstep.insights.grouping import Alike, group, share_words
from rootstep.insights.totals import Spread, Totalling, Totals, commonest_first, spread_of

_EXAMPLES = 5
_LISTED = 5


class Frequency(Struct, frozen=True):
    """So many runs, of those that could have shown the thing."""

    runs: int
    of: int


class Pattern(Struct, frozen=True):
    key: str
    name: str
    kind: str
    fault: str | None
    tool: str | None
    runs: int
    """The failures whose root cause it is."""
    share: float
    tasks: int
    located: int
    contrasted: int
    """Those that had twins."""
    in_failures: Frequency | None
    """How often it occurs at all, as the root cause or not. None where no run could have shown it."""
    in_successes: Frequency | None
    step: Spread | None
    agents: dict[str, int]
    alongside: dict[str, int]
    """What else is wrong at the same step, and in how many of the runs."""
    keys: dict[str, str]
    """The key and name of each cause that was grouped into it."""
    examples: tuple[Example, ...]
    """The most certain, each from another task."""


class Patterns(Struct, frozen=True, kw_only=True):
    """The field names are the JSON that `rootstep patterns --json` prints."""

    schema: int = 1
    totals: Totals
    patterns: tuple[Pattern, ...]
    unexplained: tuple[Pattern, ...]
    """The failures that no finding accounts for, by where the ranking points."""


def find_patterns(batch: Iterable[RunFacts], alike: Alike = share_words) -> Patterns:
    """One pass, which keeps counts and a few examples, and no run."""
    totalling, failures, successes = Totalling(), _Occurrences(), _Occurrences()
    causes: dict[str, Cause] = {}
    affected: dict[str, _Affected] = {}
    for facts in batch:
        totalling.add(facts)
        if facts.failure:
            failures.add(facts)
            cause = causes.setdefault(facts.failure.cause.key, facts.failure.cause)
            affected.setdefault(cause.key, _Affected()).add(facts, facts.failure)
        elif facts.outcome == "succeeded" and not facts.is_replay:
            successes.add(facts)
    groups = group({cause: affected[key].runs for key, cause in causes.items()}, alike)
    totals = totalling.totals()
    rates = zip(failures.rates(groups), successes.rates(groups), strict=True)
    found = [
        _pattern(members, _merged(affected[cause.key] for cause in members), totals.failures, *rate)
        for members, rate in zip(groups, rates, strict=True)
    ]
    found.sort(key=lambda pattern: (-pattern.runs, -pattern.tasks, pattern.key))
    return Patterns(
        totals=totals,
        patterns=tuple(pattern for pattern in found if pattern.kind != UNEXPLAINED),
        unexplained=tuple(pattern for pattern in found if pattern.kind == UNEXPLAINED),
    )


@dataclass(slots=True)
class _Affected:
    """What is kept of the failures with one root cause."""

    runs: int = 0
    located: int = 0
    contrasted: int = 0
    tasks: set[bytes] = field(default_factory=set)
    steps: Counter[int] = field(default_factory=Counter)
    agents: Counter[str] = field(default_factory=Counter)
    alongside: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)

    def add(self, facts: RunFacts, failure: RunFailure) -> None:
        self.runs += 1
        self.located += failure.located
        self.contrasted += facts.contrasted
        self.tasks.add(facts.task_key)
        if failure.example.step is not None:
            self.steps[failure.example.step] += 1
        if facts.agent:
            self.agents[facts.agent] += 1
        self.alongside.update(cause.name for cause in failure.alongside)
        self.examples = _best([*self.examples, failure.example])


def _merged(parts: Iterable[_Affected]) -> _Affected:
    whole = _Affected()
    for part in parts:
        whole.runs += part.runs
        whole.located += part.located
        whole.contrasted += part.contrasted
        whole.tasks |= part.tasks
        whole.steps.update(part.steps)
        whole.agents.update(part.agents)
        whole.alongside.update(part.alongside)
        whole.examples = _best(whole.examples + part.examples)
    return whole


def _best(examples: list[Example]) -> list[Example]:
    by_task: dict[str, Example] = {}
    for example in sorted(examples, key=lambda e: (-(e.confidence or 0), e.run, e.source)):
        by_task.setdefault(example.task, example)
    return list(by_task.values())[:_EXAMPLES]


class _Occurrences:
    """Which causes occur together, so that a run counts once for a group however many of them it shows."""

    def __init__(self) -> None:
        self._sets = Counter[frozenset[str]]()
        self._contrasted = 0

    def add(self, facts: RunFacts) -> None:
        self._sets[facts.occurring] += 1
        self._contrasted += facts.contrasted

    def rates(self, groups: list[list[Cause]]) -> Iterator[Frequency | None]:
        leader_of = {cause.key: members[0] for members in groups for cause in members}
        showing = Counter[Cause]()
        for keys, runs in self._sets.items():
            showing.update({leader_of[key]: runs for key in keys if key in leader_of})
        everyone = self._sets.total()
        for leader, *_ in groups:
            could = self._contrasted if leader.from_twins else everyone
            yield (
                Frequency(showing[leader], could)
                if could and leader.kind != UNEXPLAINED and not leader.from_model
                else None
            )


def _pattern(
    causes: list[Cause],
    affected: _Affected,
    failures: int,
    in_failures: Frequency | None,
    in_successes: Frequency | None,
) -> Pattern:
    leader = causes[0]
    return Pattern(
        key=leader.key,
        name=leader.name,
        kind=leader.kind,
        fault=leader.fault,
        tool=leader.tool,
        runs=affected.runs,
        share=round(affected.runs / failures, 4),
        tasks=len(affected.tasks),
        located=affected.located,
        contrasted=affected.contrasted,
        in_failures=in_failures,
        in_successes=in_successes,
        step=spread_of(affected.steps),
        agents=commonest_first(affected.agents),
        alongside=dict(list(commonest_first(affected.alongside).items())[:_LISTED]),
        keys={cause.key: cause.name for cause in causes},
        examples=tuple(affected.examples),
    )
