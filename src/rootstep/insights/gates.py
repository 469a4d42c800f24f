"""Says which conditions of `--fail-on` a run or a comparison meets, and which it cannot tell.

A gate that cannot tell does not pass.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from rootstep.counts import count
from rootstep.insights.causes import UNEXPLAINED
from rootstep.insights.comparison import Change, Comparison
from rootstep.insights.noise import Split, p_value
from rootstep.model import Diagnosis
from rootstep.settings import Check

OF_A_RUN = ("failed", "located", "suspected", "undetermined", "irreversible")
"""Every kind of finding is a condition too."""
OF_A_COMPARISON = ("worse", "worse-pattern", "worse-task", "new-pattern", "new-failure")
_NEARLY = 0.93
"""One letter in a usual name, and not `lock` for `unlock`."""


class Reading(NamedTuple):
    """What one run or comparison shows of the conditions that were asked for."""

    met: tuple[str, ...]
    """A condition comes once for each time that it is met."""
    unknown: tuple[str, ...]
    """Why some condition cannot be told."""
    tools: frozenset[str] = frozenset()
    """Those that the run calls."""


def read_run(conditions: Collection[str], diagnosis: Diagnosis, questions: Collection[str] = ()) -> Reading:
    """A located run is suspected too, so the lower bar never lets it through.

    `questions` are the names of the checks that only a model can answer.
    """
    standing = [error for error in diagnosis.errors if error.state != "repaired"]
    holds = {
        "failed": diagnosis.outcome == "failed",
        "located": diagnosis.verdict == "located",
        "suspected": diagnosis.verdict in ("located", "suspected"),
        "undetermined": diagnosis.verdict == "undetermined",
        "irreversible": any(error.impact == "irreversible" for error in standing),
    } | {finding.kind: True for error in standing for finding in error.findings}
    asked = set(conditions)
    withheld = {finding.gap for finding in diagnosis.withheld if finding.kind in asked}
    answered = diagnosis.judgement.questions if diagnosis.judgement else ()
    unknown = {
        "no outcome is recorded": "failed" in asked and diagnosis.outcome == "unknown",
        "a gap hides the answer": (holds["undetermined"] and asked & {"located", "suspected", "irreversible"})
        or withheld - {"missing_value"},
        "a check finds no value to test": "missing_value" in withheld,
        "no model answered a question": asked.intersection(questions).difference(answered),
        "the diagnosis has a warning": diagnosis.warnings and asked - {"failed"},
    }
    return Reading(tuple(filter(holds.get, conditions)), tuple(filter(unknown.get, unknown)))


def read_comparison(conditions: Collection[str], comparison: Comparison, margin: float = 0) -> Reading:
    """`margin` is the share by which failures may rise, and of tasks or outcomes that may be missing."""
    met = (condition for condition in _met(comparison, margin) if condition in conditions)
    return Reading(tuple(met), tuple(_unknown(conditions, comparison, margin)) if conditions else ())


class BuildGate:
    """Adds up the readings of many runs."""

    def __init__(self, conditions: Collection[str]) -> None:
        self.conditions = tuple(conditions)
        self.met, self.unknown = Counter[str](), Counter[str]()
        self._tools: set[str] = set()

    def note(self, reading: Reading) -> None:
        self.met.update(reading.met)
        self.unknown.update(reading.unknown)
        self._tools |= reading.tools

    def note_misspelt(self, checks: Iterable[Check]) -> None:
        """A check on a tool that no run calls would always pass. That is right unless the name is a slip."""
        for check in (check for check in checks if check.name in self.conditions):
            for name in check.tools:
                if not any(fnmatchcase(tool, name) for tool in self._tools):
                    near = get_close_matches(name.lower(), self._tools - {*check.tools}, 1, _NEARLY)
                    self.unknown.update(f"{check.name} is on `{name}`, but the runs call `{t}`" for t in near)


def _met(comparison: Comparison, margin: float) -> Iterator[str]:
    def is_sure(change: Change) -> bool:
        return change.is_worse and change.beyond_noise

    wholes = (comparison.failures, comparison.lower_scores, *(suite.change for suite in comparison.suites))
    if any(change and is_sure(change) and change.size > margin for change in wholes):
        yield "worse"
    # Where the trials of a task never disagree, nothing says that a single new failure is chance.
    steady = not comparison.unsteady_tasks
    for pattern in comparison.patterns:
        change = pattern.change
        if is_sure(change) and change.size > margin:
            yield "worse-pattern"
        if change.direction == "new" and pattern.kind != UNEXPLAINED and (steady or change.beyond_noise):
            yield "new-pattern"
    changes = [task.change for task in comparison.tasks]
    yield from ("worse-task" for change in changes if is_sure(change))
    flips = [change for change in changes if change.size == 1]
    broken = [change for change in flips if change.is_worse]
    lopsided = 2 * len(broken) > len(flips) and (
        p_value(Split(not change.is_worse, 1, change.is_worse, 1) for change in flips) <= comparison.level
    )
    yield from ("new-failure" for change in broken if steady or lopsided or change.beyond_noise)


def _unknown(conditions: Collection[str], comparison: Comparison, margin: float) -> Iterator[str]:
    before, after, failures = comparison.before, comparison.after, comparison.failures
    missing, tasks = len(before.only_here), len(before.only_here) + comparison.shared_tasks
    if missing > margin * tasks:
        yield f"AFTER has no result for {missing:,} of the {count(tasks, 'task')} of BEFORE"
    unjudged = after.unknown + after.undetermined
    # Patterns come from findings, so they can be compared between versions that both record no outcomes.
    usual = before.unknown / before.runs if all(name.endswith("pattern") for name in conditions) else 0
    if unjudged / after.runs > usual + margin:
        yield f"{unjudged:,} of the {count(after.runs, 'run')} of AFTER record no outcome. Give --outcomes"
    if "worse" in conditions and comparison.too_few_runs and failures.is_worse and failures.size > margin:
        yield "more runs fail, but too few ran to tell that from noise. Run more trials, or give --margin"
