"""What a diagnosis has to tell, in the order and words that every rendering shares. Nothing is escaped."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from rootstep.counts import count
from rootstep.model import Diagnosis, Error, Evidence, Gap, PhaseMark, Run, Step
from rootstep.model.coverage import Layer
from rootstep.reports.text import one_line

_STEPS_A_PHASE = 6
_LISTED = 3
_FAR_BEHIND = 0.05
_ASK_A_MODEL = "to have a model say why, run `rootstep diagnose` with `--model claude-code` (no key needed)"


class Quote(NamedTuple):
    place: str
    speaker: str
    text: str
    note: str


def headline(diagnosis: Diagnosis) -> str:
    """`located[near-miss] at step 8`."""
    verdict, error = diagnosis.verdict.replace("_", " "), diagnosis.critical_error
    if diagnosis.critical_step is None or diagnosis.verdict == "undetermined":
        return verdict
    return f"{verdict}{f'[{error.kind}]' if error else ''} at step {diagnosis.critical_step}"


def facts(run: Run, diagnosis: Diagnosis) -> str:
    outcome = "outcome unknown" if run.outcome == "unknown" else run.outcome
    sure = confidence(diagnosis)
    return ", ".join(filter(None, (outcome, count(len(run.steps), "step"), sure and f"confidence {sure}")))


def confidence(diagnosis: Diagnosis) -> str:
    """It was measured on whole traces, so it is not shown where a gap decides."""
    if diagnosis.confidence is None or diagnosis.verdict == "undetermined":
        return ""
    return f"{diagnosis.confidence:.0%}"


def quotes(run: Run, diagnosis: Diagnosis) -> list[Quote]:
    """The critical error's evidence, and how the errors that it set off showed."""
    error = diagnosis.critical_error
    if error is None:
        return []
    evidence = list(error.evidence)
    # The tries are alike, so the first and the last say it all.
    if error.findings[0].traits.signal == "failing-retries":
        evidence = list(error.findings[0].evidence)
    room = len(evidence) + 2
    for later in diagnosis.errors:
        if later.caused_by == error.origin and later.findings[0].evidence and len(evidence) < room:
            shown = later.findings[0].evidence[0 if later.findings[0].traits.role == "harm" else -1]
            if all(shown.quote != earlier.quote for earlier in evidence):
                evidence.append(Evidence(shown.step, shown.quote, shown.part, shown.call, later.headline))
    return [as_quote(run, quote) for quote in evidence]


def as_quote(run: Run, evidence: Evidence) -> Quote:
    step = run.by_number.get(evidence.step) if evidence.step is not None else None
    place = f"step {evidence.step}" if step else evidence.part or ""
    return Quote(
        place, speaker(run, step, evidence.call) if step else "", evidence.quote, evidence.note or ""
    )


def speaker(run: Run, step: Step, call: str | None = None) -> str:
    """The tool that a step calls or answers for, or else who speaks in it."""
    call = call or next((result.call for result in step.results), None)
    at = run.steps.index(step) if call and not step.calls else 0
    callers = (step, *reversed(run.steps[max(0, at - 50) : at]))
    named = (c.name for caller in callers for c in caller.calls if c.id == call)
    return next(named, None) or step.agent or step.role


def path(phases: Sequence[PhaseMark]) -> str:
    """`6 latent → 8, 11 propagation → 12 manifestation → 14 terminal`."""
    # Calls and their failures alternate after the first failure. Only the failures are worth a place.
    before = list(takewhile(lambda mark: mark.phase != "manifestation", phases))
    after = [mark for mark in phases[len(before) :] if mark.phase != "propagation"]
    stretches = groupby(before + after, lambda mark: mark.phase)
    return " → ".join(f"{some_steps([mark.step for mark in marks])} {phase}" for phase, marks in stretches)


def some_steps(steps: Sequence[int]) -> str:
    if len(steps) <= _STEPS_A_PHASE:
        return ", ".join(map(str, steps))
    return f"{steps[0]}, {steps[1]} … {steps[-1]} ({len(steps)} steps)"


def nature(error: Error, *, detail: bool = True) -> str:
    """Whose fault it is, and what became of it."""
    parts = [f"the {error.fault}'s fault", error.state]
    if error.impact != "none":
        parts.append(f"{error.impact} impact")
    if detail and error.blast_radius:
        parts.append(f"reached {count(error.blast_radius, 'step')}")
    if detail and error.distance:
        parts.append(f"surfaced {count(error.distance, 'step')} later")
    return ", ".join(parts)


def sections(run: Run, diagnosis: Diagnosis, room: int, *, detail: bool) -> Iterator[tuple[str, list[str]]]:
    """Yield what follows the quotes, as titled lines. Without `detail`, only what bears on the answer."""
    error, is_open = diagnosis.critical_error, _is_open(diagnosis)
    if run.task:
        yield "task", [one_line(run.task, room)]
    if error:
        yield "error", [nature(error, detail=detail)]
    yield from ending(run, diagnosis, room)
    marks = diagnosis.phases
    if detail and len(marks) > 1:
        yield "path", [path(marks)]
    elif error and any(mark.phase == "manifestation" for mark in marks):
        yield "path", [path([mark for mark in marks if mark.phase not in ("propagation", "cascade")])]
    if detail and diagnosis.critical_step is not None:
        yield "signals", [f"{s.name} at step {s.step}: {s.detail}" for s in diagnosis.signals]
    if detail or is_open:
        yield "ranking", list(_ranking(diagnosis, room, detail=detail))
    for title, lines in other_errors(diagnosis).items():
        if detail or title != "ruled out" or diagnosis.outcome == "succeeded":
            yield title, lines[:_LISTED] + [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    yield from ((title, [one_line(text, 2 * room)]) for title, text in notes(run, diagnosis))
    if detail:
        layers = "; ".join(map(_layer, diagnosis.coverage.layers))
        harmless = ", ".join(sorted({gap.kind for gap in diagnosis.coverage.gaps if not gap.hides}))
        yield "coverage", [layers, *[f"gaps that hide nothing: {harmless}"] * bool(harmless)]


def gaps(diagnosis: Diagnosis, *, detail: bool) -> list[Gap]:
    """Return the gaps that hide something. Without `detail`, only those that could change the answer."""
    hiding = [gap for gap in diagnosis.coverage.gaps if gap.hides]
    if detail or diagnosis.withheld or _is_open(diagnosis):
        return hiding
    located = diagnosis.critical_step
    return [gap for gap in hiding if located is not None and (gap.step or 0) <= located]


def is_clean_success(diagnosis: Diagnosis) -> bool:
    """Whether the run succeeded, with at most a stumble that went nowhere."""
    return diagnosis.outcome == "succeeded" and _first_risk(diagnosis) is None


def _first_risk(diagnosis: Diagnosis) -> Error | None:
    standing = (error for error in diagnosis.errors if error.state != "repaired")
    is_slight = ("failure", "habit")
    return next(
        (e for e in standing if e.state == "persistent" or e.findings[0].traits.role not in is_slight), None
    )


def _is_open(diagnosis: Diagnosis) -> bool:
    """Whether the run may have failed, and nothing proves why."""
    return diagnosis.verdict != "located" and diagnosis.outcome != "succeeded"


def ending(run: Run, diagnosis: Diagnosis, room: int) -> Iterator[tuple[str, list[str]]]:
    """Yield, where no error explains a failure, the run's last call and words, and its lasting changes."""
    if diagnosis.critical_error or not _is_open(diagnosis):
        return
    own = [
        s for s in run.steps if s.role == "agent" and not s.history and s.kind in (None, "answer") and s.text
    ]
    own = own[:-1] if run.steps and run.steps[-1].kind == "submission" else own  # That one only hands in.
    last = [*[step for step in own if step.calls][-1:], *(step for step in own[-1:] if not step.calls)]
    yield "did last", [_deed(step, room) for step in last]
    lasting = diagnosis.lasting_steps
    earlier = [f"and before, at step {some_steps(lasting[:-_LISTED])}"] * (len(lasting) > _LISTED)
    yield "changed", [_deed(run.by_number[number], room) for number in lasting[-_LISTED:]] + earlier


def _deed(step: Step, room: int) -> str:
    calls = "; ".join(re.sub(r"\A```\w*|```\Z", "", call.text.strip()) for call in step.calls)
    return one_line(f"step {step.number}: {calls or step.prose.strip() or step.text}", room)


def _ranking(diagnosis: Diagnosis, room: int, *, detail: bool) -> Iterator[str]:
    """Yield the candidates. Where quotes are shown for the first, only its close rivals need a place."""
    has_quotes = diagnosis.critical_error is not None
    for at, candidate in enumerate(diagnosis.candidates):
        if has_quotes and not detail and (not at or candidate.score < _FAR_BEHIND):
            continue
        span, why = candidate.span, "; ".join(candidate.reasons[: 1 + detail])
        episode = f", steps {span[0]}-{span[1]}" if span and span[0] < candidate.step else ""
        line = f"step {candidate.step} (score {candidate.score:.2f}{episode})"
        quote = f'"{one_line(candidate.quote, room - 6 if why else room - len(line) - 4)}"'
        said = [why, quote if candidate.quote and (at or not has_quotes) else ""]
        first, *rest = [text for text in said if text] or [""]
        yield from (f"{line}: {first}".removesuffix(": "), *rest)


def other_errors(diagnosis: Diagnosis) -> dict[str, list[str]]:
    """The errors besides the critical one, a line each, under the heading for their state."""
    critical = diagnosis.critical_error
    groups: dict[str, list[str]] = {"also": [], "risks": [], "ruled out": []}
    for error in diagnosis.errors:
        if error is critical or (critical and error.caused_by == critical.origin):
            continue
        line = f"step {error.origin}: {error.headline}" + (
            " (by the model)" if error.sources == ("model",) else ""
        )
        if error.origin == diagnosis.critical_step and error.state == "repaired":
            groups["also"].append(f"{line}; the call was repaired at step {error.repaired_at}")
        elif error.state == "repaired":
            groups["ruled out"].append(f"{line}; repaired at step {error.repaired_at}")
        elif diagnosis.verdict == "no_fault_found":
            groups["risks"].append(line)
        elif error.state == "dormant":
            groups["ruled out"].append(f"{line}; does not reach the outcome")
        else:
            groups["also"].append(line)
    return {title: lines for title, lines in groups.items() if lines}


def notes(run: Run, diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    """Titled remarks that qualify the verdict."""
    if run.failure and (said := ": ".join(filter(None, (run.failure.code, run.failure.message)))):
        yield "failure", said
    if run.failure and run.failure.suspects:
        suspects = some_steps(run.failure.suspects)
        yield "log says", f"its writer suspects step {suspects} (not used as evidence)"
    if diagnosis.twin:
        yield "twin", f"contrasted with the successful run {diagnosis.twin}"
    if judgement := diagnosis.judgement:
        no_step = "names no step" if judgement.answered else "gave no usable answer"
        choice = no_step if judgement.step is None else f"chooses step {judgement.step}"
        keyless = "no step" if judgement.keyless_step is None else f"step {judgement.keyless_step}"
        agrees = "as the rules do" if judgement.step == judgement.keyless_step else f"the rules {keyless}"
        rejected = (
            f"; {count(judgement.rejected_quotes, 'quote')} rejected" if judgement.rejected_quotes else ""
        )
        yield "model", f"{judgement.model} {choice}, {agrees}{rejected}"
        if judgement.step is not None:
            unmeasured = (
                "this model is not measured, so it locates nothing: see --measured-as and `eval --calibrate`"
            )
            yield "trust", f"rests on {judgement.calibration}" if judgement.calibration else unmeasured
    if (error := diagnosis.critical_error) and len(error.sources) > 1:
        others = (finding for finding in error.findings[1:] if finding.source != error.findings[0].source)
        yield from ((f"by {finding.source}", finding.headline) for finding in islice(others, 2))
    if withheld := diagnosis.withheld:
        kinds = ", ".join(f"{finding.kind} at step {finding.step}" for finding in withheld[:3])
        why = withheld[0].reason or "a gap could hide the evidence"
        yield "withheld", f"{kinds}{' and more' * (len(withheld) > 3)}: {why}"
    yield from (("warning", warning) for warning in diagnosis.warnings)


def hint(diagnosis: Diagnosis) -> str | None:
    judgement, error = diagnosis.judgement, diagnosis.critical_error
    if judgement and judgement.hint and judgement.step == diagnosis.critical_step:
        return judgement.hint
    return error.hint if error else None


def advice(diagnosis: Diagnosis) -> list[str]:
    """Return the hint and, where nothing is proved, the way to ask a model."""
    return list(filter(None, (hint(diagnosis), _ASK_A_MODEL if wants_model(diagnosis) else None)))


def wants_model(diagnosis: Diagnosis) -> bool:
    """Whether nothing is proved, and a model that has not been asked might say why."""
    return _is_open(diagnosis) and diagnosis.verdict != "undetermined" and not diagnosis.judgement


def _layer(layer: Layer) -> str:
    if layer.state == "sourced":
        return "the answer's values have a source"
    told = f"{layer.name} {layer.state}".replace("_", " ")
    return f"{told} ({layer.summary})" if layer.state == "unsourced" else told


def why(diagnosis: Diagnosis) -> str:
    """One line for a table: the summary, or for a bare ranking what the top step says."""
    if diagnosis.verdict == "suspected" and diagnosis.critical_error is None and diagnosis.candidates:
        top = diagnosis.candidates[0]
        return f'unproven: "{top.quote}"' if top.quote else diagnosis.summary
    risk = _first_risk(diagnosis) if diagnosis.outcome == "succeeded" else None
    return f"a risk at step {risk.origin}: {risk.headline}" if risk else diagnosis.summary
