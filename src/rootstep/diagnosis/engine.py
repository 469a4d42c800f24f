"""The one place that makes a diagnosis: from a run, its twins and, if there is one, a model's opinion."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import blake2b
from heapq import nlargest
from inspect import getmodule
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rootstep import __version__
from rootstep.diagnosis.analysis import Analysis, analyse
from rootstep.diagnosis.catalogue import kinds
from rootstep.diagnosis.contrast import Twin, twin_from
from rootstep.diagnosis.features import GROUPS, REASONS, FeatureTable, TracedRun, describe
from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.lifecycle import TracedError, as_error, follow, path_from, phases_of, trace_errors
from rootstep.diagnosis.opinion import (
    answering_gap,
    calibration_for,
    grounds_of,
    held_to,
    judgement_of,
    with_claims,
)
from rootstep.diagnosis.ranking import Calibration, Weights, load_weights, shipped_weights
from rootstep.diagnosis.signals import signals_of
from rootstep.diagnosis.verdict import decide, undetermined
from rootstep.errors import InputError, RootstepError
from rootstep.language import carried_on, first_line, quote_term
from rootstep.model import Candidate, Claim, Diagnosis, Opinion, Run, RunnerUp, Verdict, Withheld
from rootstep.settings import Settings

_CANDIDATES = 3
_REASONS = 3
_MOST_CONFIDENCE = 0.95
"""A few hundred labels cannot show more."""
_CODE = (".py", ".json")
_STATE_ORDER = ("persistent", "dormant", "repaired")


class _Ruling(NamedTuple):
    """A verdict with what it is about. The first candidate is the critical step."""

    verdict: Verdict
    summary: str
    confidence: float | None
    candidates: tuple[Candidate, ...]


def diagnose(
    run: Run,
    *,
    twins: Iterable[Run | Twin] = (),
    settings: Settings | None = None,
    weights: Weights | str | Path | None = None,
    opinion: Opinion | None = None,
) -> Diagnosis:
    """Find the step that doomed a run.

    `twins` are successful runs of the same task, to contrast it with. `weights` is a file that
    `rootstep train` wrote. `opinion` is a model's answer about the run. The same arguments always give
    the same diagnosis. A run that trips the engine raises `InputError`.
    """
    return examine(run, twins=twins, settings=settings, weights=weights, opinion=opinion)[0]


def examine(
    run: Run,
    *,
    twins: Iterable[Run | Twin] = (),
    settings: Settings | None = None,
    weights: Weights | str | Path | None = None,
    opinion: Opinion | None = None,
    as_twin: bool = False,
) -> tuple[Diagnosis, Twin | None]:
    """Diagnose a run and, with `as_twin`, also make it a twin for others in the same pass."""
    if isinstance(weights, str | Path):
        weights = load_weights(weights)
    with contained(run):
        analysis = analyse(run, twins, settings)
        diagnosis = replace(
            conclude(analysis, weights, opinion), engine=engine_id(settings, weights, opinion)
        )
        return diagnosis, twin_from(analysis.flow.links) if as_twin else None


@contextmanager
def contained(run: Run) -> Iterator[None]:
    """Turn a crash on one run into an `InputError`, so that it does not cost the thousands beside it."""
    try:
        yield
    except Exception as crash:
        if isinstance(crash, RootstepError) or os.environ.get("ROOTSTEP_DEBUG"):
            raise
        raise InputError(
            run.source, f"run {run.id} could not be diagnosed ({type(crash).__name__})"
        ) from crash


def case_of(analysis: Analysis) -> TracedRun:
    errors = trace_errors(analysis.flow, analysis.findings)
    return TracedRun(analysis.flow, errors, signals_of(analysis.flow, errors))


def conclude(analysis: Analysis, weights: Weights | None = None, opinion: Opinion | None = None) -> Diagnosis:
    """Rank the steps and give the verdict. The ranking's weights never see a model's findings."""
    weights = weights or shipped_weights()
    case = case_of(analysis)
    # No step of a successful run is ranked, so none needs its features.
    table = FeatureTable(case) if analysis.run.outcome == "succeeded" else describe(case)
    scores = {} if analysis.run.outcome == "succeeded" else weights.scores(table.rows)

    def ranked(case: TracedRun) -> tuple[Candidate, ...]:
        suspects = _suspects(case)
        top = nlargest(_CANDIDATES, scores, key=lambda at: (at in suspects, scores[at]))
        return tuple(_candidate(case.flow, table, weights, at, scores[at]) for at in top)

    candidates = ranked(case)
    first = _first(case, candidates)
    confidence = weights.confidence(scores[first]) if first is not None else None
    keyless = _diagnosis(analysis, case, _decide(analysis, case, candidates, confidence))
    if opinion is None:
        return keyless
    opinion = held_to(analysis.run, opinion)
    analysis = with_claims(analysis, opinion)
    case = case_of(analysis)
    for error in case.errors:  # A model says why, where a rule only says what.
        error.findings.sort(key=lambda finding: finding.source != "model")
    calibration = calibration_for(opinion, weights)
    decision = _weigh(analysis, case, opinion, calibration, keyless, ranked(case))
    return replace(
        _diagnosis(analysis, case, decision),
        judgement=judgement_of(opinion, keyless, calibration),
        warnings=(*analysis.warnings, *opinion.warnings),
    )


def _decide(
    analysis: Analysis, case: TracedRun, candidates: tuple[Candidate, ...], confidence: float | None
) -> _Ruling:
    top = _first(case, candidates)
    verdict, summary = decide(analysis, case.errors, top, _error_at(case.errors, top), confidence or 0.0)
    return _Ruling(verdict, summary, confidence, () if verdict == "no_fault_found" else candidates)


def _weigh(
    analysis: Analysis,
    case: TracedRun,
    opinion: Opinion,
    calibration: Calibration | None,
    keyless: Diagnosis,
    ranked: tuple[Candidate, ...],
) -> _Ruling:
    """The model's step comes first, unless the rules have located one and the model has not."""
    proven = _Ruling(keyless.verdict, keyless.summary, keyless.confidence, keyless.candidates)
    if opinion.step is None:
        if keyless.verdict == "located":
            return proven
        is_same = bool(ranked) and ranked[0].step == keyless.critical_step
        return _decide(analysis, case, ranked, None)._replace(
            confidence=keyless.confidence if is_same else None
        )
    claim = opinion.claims[0]
    chosen = [_chosen(case.flow, RunnerUp(claim.step, opinion.sureness, "the model chose it"), claim)]
    chosen += (_chosen(case.flow, other) for other in opinion.runners_up)
    confidence = calibration.confidence(grounds_of(opinion, keyless)) if calibration else None
    decision = _decide(analysis, case, _distinct(*chosen, *ranked), None)._replace(confidence=confidence)
    is_shown = len(claim.evidence) > 1 or not opinion.rejected_quotes  # Or all its support was made up.
    is_misled = opinion.outcome == "failed" != analysis.run.outcome  # It was told what is no longer known.
    least = calibration.located_from if calibration and is_shown and not is_misled else None
    if gap := answering_gap(analysis, claim):
        decision = _Ruling(*undetermined(gap), confidence, _distinct(*chosen, *ranked))
    elif decision.verdict == "suspected" and confidence and least is not None and confidence >= least:
        return decision._replace(verdict="located")
    if keyless.verdict != "located":
        return decision
    error = _error_at(case.errors, _first(case, keyless.candidates))
    return proven._replace(
        summary=error.findings[0].headline if error else keyless.summary,
        candidates=_distinct(keyless.candidates[0], *chosen, *ranked),
    )


def _diagnosis(analysis: Analysis, case: TracedRun, decision: _Ruling) -> Diagnosis:
    run, flow = analysis.run, analysis.flow
    verdict, summary, confidence, candidates = decision
    top = _first(case, candidates)
    error = _error_at(case.errors, top)
    if error:
        follow(flow, error)
    path = error.path if error else path_from(flow, top, set()) if top is not None else []
    reaches_end = error is None or error.state == "persistent"
    if reaches_end and path and flow.surface is not None and flow.surface > path[-1]:
        path.append(flow.surface)
    phases = phases_of(flow, path, ends_run=bool(path) and path[-1] in flow.sinks)
    errors = sorted(case.errors, key=lambda other: (other is not error, _STATE_ORDER.index(other.state)))
    nodes = flow.links.nodes
    return Diagnosis(
        run=run.id,
        source=run.source,
        outcome=run.outcome,
        verdict=verdict,
        critical_step=None if top is None else nodes[top].step.number,
        confidence=None if top is None or confidence is None else round(min(confidence, _MOST_CONFIDENCE), 2),
        summary=summary,
        surface_step=None if top is None or flow.surface is None else nodes[flow.surface].step.number,
        path=tuple(mark.step for mark in phases),
        candidates=candidates,
        errors=tuple(as_error(flow, error) for error in errors),
        coverage=analysis.coverage,
        phases=phases,
        path_links=tuple(_path_links(flow, path)),
        failed_steps=tuple(n.step.number for n in nodes if n.answered and any(a.failed for a in n.answered)),
        irreversible_steps=tuple(
            dict.fromkeys(nodes[a.position].step.number for a in flow.links.actions if a.did_irreversible)
        ),
        lasting_steps=tuple(dict.fromkeys(nodes[action.position].step.number for action in flow.lasting)),
        signals=tuple(case.signals),
        withheld=tuple(
            Withheld(
                finding.kind, finding.step, gap.kind, finding.headline * (finding.stands == "unverifiable")
            )
            for finding, gap in analysis.withheld
        ),
        twin=analysis.twin.id if analysis.twin else None,
        warnings=tuple(analysis.warnings),
    )


def engine_id(
    settings: Settings | None = None, weights: Weights | None = None, opinion: Opinion | None = None
) -> str:
    """A stamp that changes with the code, the weights and the settings. An opinion adds a suffix to it."""
    settings = settings or Settings()
    inputs = msgspec.json.encode(
        (settings.tools, settings.detectors, settings.checks, weights, list(kinds()))
    )
    parts = [_code_digest() + inputs, *([msgspec.json.encode(opinion)] if opinion else [])]
    return "+".join([__version__, *(blake2b(part, digest_size=6).hexdigest() for part in parts)])


@cache
def _code_digest() -> bytes:
    package = Path(__file__).parents[1]
    layers = ("diagnosis", "coverage", "links", "language", "model")
    files = {file for layer in layers for file in (package / layer).rglob("*") if file.suffix in _CODE}
    files.update(package / f"{name}.py" for name in ("conditions", "counts", "regexes", "settings"))
    # Other packages' detectors count too.
    homes = (getattr(getmodule(kind.detector), "__file__", "") for kind in kinds().values() if kind.detector)
    files.update(filter(Path.is_file, map(Path, filter(None, homes))))
    return blake2b(b"".join(sorted(file.read_bytes() for file in files))).digest()


def _suspects(case: TracedRun) -> set[int]:
    """With no outcome, an unrepaired error is the only ground for suspicion. These steps then come first."""
    flow = case.flow
    errors = [error for error in case.errors if error.state == "persistent"]
    if flow.links.run.outcome != "unknown" or not errors:
        return set()
    # A write may be behind a failure that nothing explains. That guess never outranks a proof.
    writes = () if any(error.proven for error in errors) else (action.position for action in flow.lasting)
    signalled = (flow.links.position_of[signal.step] for signal in case.signals)
    return {*(error.origin for error in errors), *writes, *signalled}


def _path_links(flow: Flow, path: list[int]) -> Iterator[tuple[int, int]]:
    nodes, on_path = flow.links.nodes, set(path)
    for before, position in pairwise(path):
        source = max(on_path.intersection(nodes[position].sources), default=before)
        yield nodes[source].step.number, nodes[position].step.number


def _first(case: TracedRun, candidates: tuple[Candidate, ...]) -> int | None:
    return case.flow.links.position_of[candidates[0].step] if candidates else None


def _distinct(*candidates: Candidate) -> tuple[Candidate, ...]:
    by_step: dict[int, Candidate] = {}
    for candidate in candidates:
        by_step.setdefault(candidate.step, candidate)
    return tuple(by_step.values())[:_CANDIDATES]


def _error_at(errors: list[TracedError], position: int | None) -> TracedError | None:
    return next((error for error in errors if error.origin == position and error.state != "repaired"), None)


def _chosen(flow: Flow, choice: RunnerUp, claim: Claim | None = None) -> Candidate:
    """A step that the model named, scored by its own sureness."""
    position = flow.links.position_of[choice.step]
    step = flow.links.nodes[position].step
    first, last = (flow.links.nodes[at].step.number for at in flow.episode(position))
    quotes = (quote.quote for quote in (claim.evidence if claim else ()) if quote.step == step.number)
    quote = next(quotes, None) or carried_on(step.text, first_line(step.prose.strip() or step.text))
    reason = choice.why if claim else f"the model's runner-up: {choice.why}".removesuffix(": ")
    return Candidate(step.number, round(choice.sureness, 3), step.id, (reason,), (first, last), quote)


def _candidate(flow: Flow, table: FeatureTable, weights: Weights, position: int, score: float) -> Candidate:
    nodes = flow.links.nodes
    step = nodes[position].step
    first, last = flow.episode(position)
    strongest = weights.strongest(table.rows[position])
    strongest = [name for name in strongest if f"first_{name}" not in strongest][:_REASONS]
    term = next(filter(None, (table.terms.get((position, feature)) for feature in strongest)), None)
    reasons = tuple(filter(None, map(REASONS.get, strongest)))
    if step.calls and strongest and strongest[0] in GROUPS["actions"].REASONS:
        quote = first_line(step.calls[0].text.strip("`").removeprefix("bash\n"))
    else:
        opening = quote_term(step.text, term) if term else first_line(step.prose.strip() or step.text)
        quote = carried_on(step.text, opening)
    span = (nodes[first].step.number, nodes[last].step.number)
    return Candidate(step.number, round(score, 3), step.id, reasons, span, quote)
