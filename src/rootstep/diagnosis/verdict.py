"""Chooses one of the four verdicts, and says why in a line."""

from rootstep.coverage import hiding
from rootstep.diagnosis.analysis import Analysis
from rootstep.diagnosis.lifecycle import TracedError
from rootstep.diagnosis.lost_steps import gap_that_answers
from rootstep.model import Gap, Verdict

_LEAST_CONFIDENCE = 0.25
_BLINDING = ("content_off", "missing_history", "incomplete_pagination")


def decide(
    analysis: Analysis,
    errors: list[TracedError],
    critical: int | None,
    error: TracedError | None,
    confidence: float,
) -> tuple[Verdict, str]:
    """The verdict and its reason. `error` is the unrepaired one at `critical`, the top step's position."""
    outcome = analysis.run.outcome
    lasting = [error for error in errors if error.state == "persistent"]
    if outcome == "succeeded":
        risks = sum(error.state != "repaired" for error in errors)
        return "no_fault_found", "the run succeeded" + (
            ", with errors that were never repaired" if risks else ""
        )
    if error and (gap := gap_that_answers(analysis, error)):
        return undetermined(gap)
    if error and _is_located(analysis, error, confidence) and not _hidden_cause(analysis, error.origin):
        return "located", error.findings[0].headline
    if gap := _deciding_gap(analysis, critical, error, bool(lasting)):
        return undetermined(gap)
    if critical is None and outcome == "failed":
        return "undetermined", "the run failed, and the trace holds no step of the agent's"
    if outcome == "unknown" and not lasting:
        return "no_fault_found", "the outcome is not recorded, and no unrepaired error reaches the end"
    if error is None:
        return "suspected", "no step is provably wrong, so these are only ranked"
    return "suspected", error.findings[0].headline


def undetermined(gap: Gap) -> tuple[Verdict, str]:
    return "undetermined", f"the answer depends on what the trace does not hold: {gap.reason or gap.kind}"


def _is_located(analysis: Analysis, error: TracedError, confidence: float) -> bool:
    if error.state != "persistent" or confidence < _LEAST_CONFIDENCE:
        return False
    if analysis.run.outcome == "failed":
        return any(finding.locates for finding in error.findings)
    # With no recorded outcome, the run itself has to show that the error did harm.
    is_harm = any(finding.traits.role == "harm" for finding in error.findings)
    is_proven = any(finding.proof and finding.locates for finding in error.findings)
    return is_proven and (error.surfaces or error.impact == "irreversible" or is_harm)


def _hidden_cause(analysis: Analysis, before: int) -> Gap | None:
    """The gap that withholds an earlier finding which would have explained the outcome."""
    flow = analysis.flow
    for finding, gap in analysis.withheld:
        position = flow.links.position_of[finding.step]
        if finding.proof and position < before and position in flow.slice:
            return gap
    return None


def _deciding_gap(
    analysis: Analysis, critical: int | None, error: TracedError | None, lasting: bool
) -> Gap | None:
    """A gap that the verdict depends on. Any other gap is only a caveat."""
    gaps = [gap for gap in analysis.coverage.gaps if gap.hides]
    if blinding := next((gap for gap in gaps if gap.kind in _BLINDING), None):
        return blinding
    flow = analysis.flow
    if hidden := _hidden_cause(analysis, len(flow.links.nodes)):
        return hidden
    if analysis.run.outcome == "unknown" and not lasting:
        # Finding nothing says little where the end of the run, or a part of it, is not there to look at.
        return next((gap for gap in gaps if gap.kind not in ("unreadable_content", "missing_task")), None)
    if critical is None or (error and error.proven):
        return None
    first, last = (flow.links.nodes[position].step.number for position in flow.episode(critical))
    feeding = [flow.links.nodes[source].step.number for source in flow.links.nodes[critical].sources]
    lost = [gap for gap in gaps if gap.kind not in ("unreadable_content", "event_limit", "missing_task")]
    return hiding(lost, first, last) or next(filter(None, (hiding(lost, at, at) for at in feeding)), None)
