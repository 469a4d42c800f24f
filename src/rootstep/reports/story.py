"""What a diagnosis has to tell, in the order and words that every rendering shares. Nothing is escaped."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from rootstep.counts import count
from rootstep.model import Diagnosis, Error, Evidence, PhaseMark, Run, Step

_STEPS_A_PHASE = 6


class Quote(NamedTuple):
    place: str
    speaker: str
    text: str
    note: str


def headline(diagnosis: Diagnosis) -> str:
    """`located[near-miss] at step 8`."""
    error = diagnosis.critical_error
    verdict = diagnosis.verdict.replace("_", " ") + (f"[{error.kind}]" if error else "")
    if diagnosis.critical_step is None or diagnosis.verdict == "undetermined":
        return verdict.partition("[")[0]
    return f"{verdict} at step {diagnosis.critical_step}"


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
    if (
        error.findings[0].traits.signal == "failing-retries"
    ):  # The tries are alike, so the first and the last say it all.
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


def path(phases: tuple[PhaseMark, ...]) -> str:
    """`6 latent → 8, 11 propagation → 12 manifestation → 14 terminal`."""
    stretches = [
        (phase, [mark.step for mark in marks]) for phase, marks in groupby(phases, lambda m: m.phase)
    ]
    merged = _merge_tail(stretches)
    return " → ".join(f"{some_steps(steps)} {phase}" for phase, steps in merged)


def _merge_tail(stretches: list[tuple[str, list[int]]]) -> list[tuple[str, list[int]]]:
    """Calls and their failures alternate after the first failure. Only the failures are worth a place."""
    merged: list[tuple[str, list[int]]] = []
    manifest = False
    for phase, steps in stretches:
        if manifest and phase == "propagation":
            continue
        manifest |= phase == "manifestation"
        if merged and merged[-1][0] == phase:
            merged[-1][1].extend(steps)
        else:
            merged.append((phase, steps))
    return merged


def some_steps(steps: list[int]) -> str:
    if len(steps) <= _STEPS_A_PHASE:
        return ", ".join(map(str, steps))
    return f"{steps[0]}, {steps[1]} … {steps[-1]} ({len(steps)} steps)"


def nature(error: Error) -> str:
    """Whose fault it is, and what became of it."""
    parts = [f"the {error.fault}'s fault", error.state]
    if error.impact != "none":
        parts.append(f"{error.impact} impact")
    if error.blast_radius:
        parts.append(f"reached {count(error.blast_radius, 'step')}")
    if error.distance:
        parts.append(f"surfaced {count(error.distance, 'step')} later")
    return ", ".join(parts)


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
        yield (
            "log says",
            f"its writer suspects step {some_steps(list(run.failure.suspects))} (not used as evidence)",
        )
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
    if (
        diagnosis.judgement
        and diagnosis.judgement.hint
        and diagnosis.judgement.step == diagnosis.critical_step
    ):
        return diagnosis.judgement.hint
    if error := diagnosis.critical_error:
        return error.hint
    if diagnosis.verdict != "suspected":
        return None
    more = "a successful run of the task" + ("" if diagnosis.judgement else ", or --model,")
    return f"read these steps with `rootstep show --step N`; {more} can prove more"


def layers(diagnosis: Diagnosis) -> str:
    """The five coverage layers in one line."""
    told = (
        (
            "the answer's values have a source"
            if layer.state == "sourced"
            else f"{layer.name} {layer.state}".replace("_", " ")
        )
        + (f" ({layer.summary})" if layer.state == "unsourced" else "")
        for layer in diagnosis.coverage.layers
    )
    return "; ".join(told)


def why(diagnosis: Diagnosis) -> str:
    """One line for a table: the summary, or for a bare ranking what the top step says."""
    if diagnosis.verdict == "suspected" and diagnosis.critical_error is None and diagnosis.candidates:
        top = diagnosis.candidates[0]
        return f'unproven: "{top.quote}"' if top.quote else diagnosis.summary
    return diagnosis.summary
