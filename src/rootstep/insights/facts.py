"""All that patterns and comparisons need of one run. It is small, so that it can leave a worker."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import task_key
from rootstep.insights.causes import Cause, causes_of, model_cause, root_error, shortened, unexplained
from rootstep.model import Candidate, Diagnosis, Evidence, Finding, Outcome, Run, Step, Verdict

_QUOTES = 4
_TASK_CHARS = 200


class Example(Struct, frozen=True):
    """One failure, with its quotes."""

    run: str
    source: str
    task: str
    step: int | None
    confidence: float | None
    headline: str
    evidence: tuple[Evidence, ...]
    hint: str = ""
    twin: str | None = None
    by_model: bool = False
    """The headline and the hint are a model's words."""


class Spend(Struct, frozen=True):
    """What some steps used. Tokens and cost are None where the run does not record them."""

    steps: int
    tokens: int | None
    cost: float | None


class RunFailure(Struct, frozen=True):
    cause: Cause
    example: Example
    alongside: tuple[Cause, ...]
    """The other findings of the same error."""
    departure: Example | None
    """Where the run first differs from its twins."""
    candidates: tuple[Candidate, ...]
    phases: dict[str, int]
    """How many steps of the path are in each phase."""
    distance: int | None
    """Steps from the critical step to where the failure surfaced."""
    spent_after: Spend | None
    """After the critical step."""
    located: bool
    """Whether the verdict is of this cause, and not of a later step that a rule proved wrong."""


class RunFacts(Struct, frozen=True):
    run: str
    source: str
    outcome: Outcome
    verdict: Verdict
    task_key: bytes
    """Equal for runs of one task. A run that names no task goes by its id."""
    task: str
    """For people: its suite and id, or else the start of its text."""
    suite: str | None
    agent: str | None
    spent: Spend
    is_replay: bool
    """A replay is an experiment on the agent, and so counts neither for it nor against it."""
    failure: RunFailure | None
    """Set if the run failed, or if its outcome is unknown and an error stands unrepaired."""
    occurring: frozenset[str]
    """The key of every finding's cause, whether or not it did harm."""
    contrasted: bool
    gaps: dict[str, int]
    layers: tuple[tuple[str, str], ...]
    score: float | None


def facts_of(run: Run, diagnosis: Diagnosis) -> RunFacts:
    failed = run.outcome == "failed" or (
        run.outcome == "unknown" and diagnosis.verdict in ("located", "suspected")
    )
    is_replay = run.replay_of is not None
    steps = [step for step in run.steps if not step.history]
    return RunFacts(
        run.id,
        run.source,
        run.outcome,
        "no_fault_found" if run.outcome == "succeeded" else diagnosis.verdict,
        blake2b((task_key(run) or run.id).encode(), digest_size=8).digest(),
        _task(run),
        run.suite,
        run.agent,
        _spend(steps, steps),
        is_replay,
        _failure(run, diagnosis, steps) if failed and not is_replay else None,
        frozenset(cause.key for error in diagnosis.errors for cause in _causes(error.findings)),
        diagnosis.twin is not None,
        dict(Counter(gap.kind for gap in diagnosis.coverage.gaps)),
        tuple((layer.name, layer.state) for layer in diagnosis.coverage.layers),
        run.score,
    )


def _task(run: Run) -> str:
    if run.task_id is not None:
        return f"{run.suite} {run.task_id}" if run.suite else run.task_id
    return shortened(run.task or run.id, _TASK_CHARS)


def _causes(findings: Iterable[Finding]) -> list[Cause]:
    return list(dict.fromkeys(cause for finding in findings for cause in causes_of(finding)))


def _failure(run: Run, diagnosis: Diagnosis, steps: list[Step]) -> RunFailure:
    error = root_error(diagnosis)
    causes = _causes(error.findings) if error else [unexplained(run, diagnosis)]
    if (general := model_cause(diagnosis)) and error:
        causes = [general, *_causes(finding for finding in error.findings if finding.source != "model")]
    critical, surface = diagnosis.critical_step, diagnosis.surface_step
    example, elsewhere = _example(run, diagnosis), general is not None and error != diagnosis.critical_error
    return RunFailure(
        causes[0],
        replace(example, confidence=None) if elsewhere else example,
        tuple(causes[1:]),
        _departure(run, diagnosis),
        diagnosis.candidates,
        dict(Counter(str(mark.phase) for mark in diagnosis.phases)),
        None if critical is None or surface is None else max(0, surface - critical),
        None if critical is None else _spend([step for step in steps if step.number > critical], steps),
        diagnosis.verdict == "located" and not elsewhere,
    )


def _example(run: Run, diagnosis: Diagnosis) -> Example:
    example = partial(Example, run.id, run.source, _task(run), twin=diagnosis.twin)
    if error := root_error(diagnosis):
        quotes, hint, by_model = error.evidence[:_QUOTES], error.hint, error.findings[0].source == "model"
        return example(error.origin, diagnosis.confidence, error.headline, quotes, hint, by_model=by_model)
    top = diagnosis.candidates[:1]
    reasons = top[0].reasons if top and diagnosis.verdict == "suspected" else ()
    headline = reasons[0] if reasons else diagnosis.summary
    quotes = tuple(Evidence(candidate.step, candidate.quote) for candidate in top if candidate.quote)
    return example(diagnosis.critical_step, diagnosis.confidence, headline, quotes)


def _departure(run: Run, diagnosis: Diagnosis) -> Example | None:
    contrasts = (f for error in diagnosis.errors for f in error.findings if f.source == "twin")
    if (first := min(contrasts, key=lambda finding: finding.step, default=None)) is None:
        return None
    return example_of(run, first, diagnosis.twin)


def example_of(run: Run, finding: Finding, twin: str | None = None) -> Example:
    quotes = finding.evidence[:_QUOTES]
    return Example(
        run.id, run.source, _task(run), finding.step, None, finding.headline, quotes, finding.hint, twin
    )


def _spend(part: Sequence[Step], whole: Sequence[Step]) -> Spend:
    """A part in which no model spoke spent nothing, provided that the run records such figures at all."""
    has_tokens = any(step.input_tokens is not None or step.output_tokens is not None for step in whole)
    has_cost = any(step.cost is not None for step in whole)
    tokens = sum((step.input_tokens or 0) + (step.output_tokens or 0) for step in part)
    cost = sum(step.cost or 0.0 for step in part)
    return Spend(len(part), tokens if has_tokens else None, cost if has_cost else None)
