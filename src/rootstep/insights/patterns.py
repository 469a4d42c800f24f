"""Groups failures by root cause, and ranks the groups by the runs that they affect."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from rootstep.insights.causes import UNEXPLAINED, Cause
from rootstep.insights.facts import Example, RunFacts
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


class _Affected(NamedTuple):
    """What is kept of one failure."""

    task_key: bytes
    step: int | None
    agent: str | None
    located: bool
    contrasted: bool
    alongside: list[str]


def find_patterns(batch: Iterable[RunFacts], alike: Alike = share_words) -> Patterns:
    """One pass, which keeps a few fields of each failure and a few examples, and no run."""
    totalling, failures, successes = Totalling(), _Occurrences(), _Occurrences()
    causes: dict[str, Cause] = {}
    affected: defaultdict[str, list[_Affected]] = defaultdict(list)
    examples: defaultdict[str, list[Example]] = defaultdict(list)
    for facts in batch:
        totalling.add(facts)
        if failure := facts.failure:
            failures.add(facts)
            key = causes.setdefault(failure.cause.key, failure.cause).key
            step, others = failure.example.step, [cause.name for cause in failure.alongside]
            one = _Affected(facts.task_key, step, facts.agent, failure.located, facts.contrasted, others)
            affected[key].append(one)
            examples[key] = _best([*examples[key], failure.example])
        elif facts.outcome == "succeeded" and not facts.is_replay:
            successes.add(facts)
    groups = group({cause: len(affected[key]) for key, cause in causes.items()}, alike)
    totals, found = totalling.totals(), []
    rates = zip(groups, failures.rates(groups), successes.rates(groups), strict=True)
    for members, in_failures, in_successes in rates:
        runs = [run for cause in members for run in affected[cause.key]]
        best = _best([example for cause in members for example in examples[cause.key]])
        found.append(_pattern(members, runs, best, totals.failures, in_failures, in_successes))
    found.sort(key=lambda pattern: (-pattern.runs, -pattern.tasks, pattern.key))
    return Patterns(
        totals=totals,
        patterns=tuple(pattern for pattern in found if pattern.kind != UNEXPLAINED),
        unexplained=tuple(pattern for pattern in found if pattern.kind == UNEXPLAINED),
    )


def _pattern(
    causes: list[Cause],
    runs: list[_Affected],
    examples: list[Example],
    failures: int,
    in_failures: Frequency | None,
    in_successes: Frequency | None,
) -> Pattern:
    leader = causes[0]
    alongside = commonest_first(Counter(name for run in runs for name in run.alongside))
    return Pattern(
        key=leader.key,
        name=leader.name,
        kind=leader.kind,
        fault=leader.fault,
        tool=leader.tool,
        runs=len(runs),
        share=round(len(runs) / failures, 4),
        tasks=len({run.task_key for run in runs}),
        located=sum(run.located for run in runs),
        contrasted=sum(run.contrasted for run in runs),
        in_failures=in_failures,
        in_successes=in_successes,
        step=spread_of(Counter(run.step for run in runs if run.step is not None)),
        agents=commonest_first(Counter(run.agent for run in runs if run.agent)),
        alongside=dict(list(alongside.items())[:_LISTED]),
        keys={cause.key: cause.name for cause in causes},
        examples=tuple(examples),
    )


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
            is_countable = could and leader.kind != UNEXPLAINED and not leader.from_model
            yield Frequency(showing[leader], could) if is_countable else None
