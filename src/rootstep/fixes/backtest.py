"""Tries checks on past runs: the failures that each catches, and the successes that it would hold up."""

from collections.abc import Sequence
from dataclasses import replace as changed
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import kinds
from rootstep.insights.facts import Example, example_of
from rootstep.model import Diagnosis, Run
from rootstep.settings import Check, DetectorSettings
from rootstep.workspace.workspace import Workspace

_EXAMPLES = 3


class Hits(Struct):
    """Among the runs with one outcome."""

    of: int = 0
    fired: int = 0
    unverifiable: int = 0
    """It fired nowhere, but a value was missing, or a gap could hide a breach."""
    examples: list[Example] = []


class CheckTrial(Struct):
    check: Check
    failed: Hits
    succeeded: Hits
    unknown: Hits
    applied: int = 0
    """The runs that call its tool. With none, it was never put to the test."""
    why_unverifiable: list[str] = []
    caught: list[tuple[str, str]] = []
    """The source and id of each failure on which it fired."""


class Backtest(Struct, kw_only=True):
    """The field names are the JSON that `rootstep backtest --json` prints."""

    schema: int = 1
    checks: list[CheckTrial]
    failed: Hits
    """Of all the checks together, as is `succeeded`."""
    succeeded: Hits


class _Tried(NamedTuple):
    outcome: str
    is_replay: bool
    fired: dict[str, Example]
    unverifiable: dict[str, str]
    tools: set[str]


def backtest(workspace: Workspace, checks: Sequence[Check], keys: Sequence[int]) -> Backtest:
    """Only the checks run, with no twins: what the guard, or a test, would see."""
    settings = replace(
        workspace.job.settings, checks=tuple(checks), detectors=DetectorSettings(tuple(kinds()))
    )
    inputs, manner = changed(workspace.inputs, settings=settings), changed(workspace.manner, twins=False)
    bench = Workspace(workspace.store, inputs, manner)
    bench.opinions.asked = workspace.opinions.asked
    result = Backtest(
        checks=[CheckTrial(c, Hits(), Hits(), Hits()) for c in checks], failed=Hits(), succeeded=Hits()
    )
    for _, tried in bench.map(partial(_tried, checks), keys):
        if tried.is_replay:
            continue
        for trial in result.checks:
            example, why = tried.fired.get(trial.check.name), tried.unverifiable.get(trial.check.name)
            _count(getattr(trial, tried.outcome), example, why)
            patterns = trial.check.tools
            called = any(fnmatchcase(tool, pattern) for tool in tried.tools for pattern in patterns)
            trial.applied += bool(called or example or why or not patterns)
            if example and tried.outcome == "failed":
                trial.caught.append((example.source, example.run))
            elif why and not example and why not in trial.why_unverifiable:
                trial.why_unverifiable = [*trial.why_unverifiable, why][:_EXAMPLES]
        if tried.outcome != "unknown":
            first = (next(iter(found.values()), None) for found in (tried.fired, tried.unverifiable))
            _count(getattr(result, tried.outcome), *first)  # type: ignore[arg-type]
    return result


def _count(hits: Hits, example: Example | None, why: str | None) -> None:
    hits.of += 1
    hits.fired += example is not None
    hits.unverifiable += example is None and why is not None
    if example and len(hits.examples) < _EXAMPLES and all(example.task != e.task for e in hits.examples):
        hits.examples.append(example)


def _tried(checks: Sequence[Check], run: Run, diagnosis: Diagnosis) -> _Tried:
    names = {check.name for check in checks}
    findings = sorted((f for error in diagnosis.errors for f in error.findings), key=lambda f: -f.step)
    # Where a guard had stopped the call, the success is the check's doing, and not its victim.
    results = (result for step in run.steps for result in step.results if run.outcome == "succeeded")
    stopped = {result.call for result in results if result.status == "refused" and result.call}
    findings = [f for f in findings if f.kind in names and f.evidence[0].call not in stopped]
    fired = {finding.kind: example_of(run, finding) for finding in findings}
    unverifiable = {held.kind: held.reason or held.gap for held in diagnosis.withheld if held.kind in names}
    answered = diagnosis.judgement.questions if diagnosis.judgement else ()
    unverifiable |= {c.name: "no model was asked" for c in checks if c.question and c.name not in answered}
    tools = {call.name for step in run.steps for call in step.calls}
    return _Tried(run.outcome, run.replay_of is not None, fired, unverifiable, tools)
