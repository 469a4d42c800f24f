"""What a person, or a coding agent, needs in order to mend one cause."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from rootstep.errors import RootstepError
from rootstep.fixes.backtest import CheckTrial
from rootstep.insights.causes import NO_FINDING, UNEXPLAINED
from rootstep.insights.facts import Example, RunFacts
from rootstep.insights.patterns import Pattern, Patterns

Place: TypeAlias = Literal["prompt", "tool", "environment", "task"]

_PLACES: dict[str | None, Place] = {"tool": "tool", "environment": "environment", "user": "task"}
_EXAMPLES = 3


class FixDraft(Struct, frozen=True):
    """What a model proposes. Each check comes with its back-test."""

    model: str
    belongs: Place
    change: str
    """A general change to the prompt, or to whatever else the fix belongs in."""
    checks: tuple[CheckTrial, ...] = ()
    rejected: tuple[CheckTrial, ...] = ()
    """The last drafts that caught nothing, or held up too many successes."""


class FixBrief(Struct, frozen=True, kw_only=True):
    """The field names are the JSON that `rootstep fix --json` prints."""

    schema: int = 1
    key: str
    cause: str
    kind: str
    runs: int
    """The failures that share it, of `failures`."""
    failures: int
    tasks: int
    belongs: Place | None
    """Going by who is at fault. None where no finding explains the failure."""
    examples: tuple[Example, ...]
    draft: FixDraft | None = None


def brief_on(pattern: Pattern, failures: int, first: Example | None = None) -> FixBrief:
    """The brief for a pattern. `first` is the run that the user asked about."""
    examples = tuple(dict.fromkeys(filter(None, (first, *pattern.examples))))[:_EXAMPLES]
    return FixBrief(
        key=pattern.key,
        cause=NO_FINDING.name if pattern.kind == UNEXPLAINED else pattern.name,
        kind=pattern.kind,
        runs=pattern.runs,
        failures=failures,
        tasks=pattern.tasks,
        belongs=None if pattern.kind == UNEXPLAINED else _PLACES.get(pattern.fault, "prompt"),
        examples=examples,
    )


def brief_on_run(found: Patterns, facts: RunFacts) -> FixBrief:
    """The brief for one run of a batch, led by that run's own quotes."""
    if (failure := facts.failure) is None:
        raise RootstepError(f"no fault was found in {facts.run}, so there is nothing to fix")
    pattern = next(p for p in (*found.patterns, *found.unexplained) if failure.cause.key in p.keys)
    return brief_on(pattern, found.totals.failures, failure.example)


def patterns_named(found: Patterns, names: Sequence[str], top: int) -> list[Pattern]:
    """Each name is a pattern's key, or its rank as `patterns` prints it. With none, the commonest."""
    listed = (*found.patterns, *found.unexplained)
    if not listed:
        raise RootstepError("no run failed, so there is nothing to fix")
    by_name = {str(rank): pattern for rank, pattern in enumerate(found.patterns, 1)}
    by_name |= {key: pattern for pattern in listed for key in pattern.keys}
    if unknown := [name for name in names if name not in by_name]:
        raise RootstepError(f"no pattern has the key or rank `{unknown[0]}`. `rootstep patterns` lists them")
    return [by_name[name] for name in names] or list((found.patterns or found.unexplained)[:top])
