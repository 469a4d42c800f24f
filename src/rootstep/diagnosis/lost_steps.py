"""Errors that a lost step could answer: it may be the retry that worked, or the source of a value."""

from collections.abc import Iterator

from rootstep.diagnosis.analysis import Analysis
from rootstep.diagnosis.lifecycle import TracedError
from rootstep.model import Finding, Gap

_LOST_STEPS = ("missing_call", "missing_result", "missing_span", "missing_step")


def gap_that_answers(analysis: Analysis, error: TracedError) -> Gap | None:
    """A gap that could answer the error: one for each finding that its verdict would rest on."""
    grounds = [finding for finding in error.findings if finding.proof] or error.findings[:1]
    gaps = [next(_could_answer(analysis, finding), None) for finding in grounds]
    return gaps[0] if all(gaps) else None


def _could_answer(analysis: Analysis, finding: Finding) -> Iterator[Gap]:
    calls, lost_step = analysis.flow.links.calls, finding.traits.lost_step
    quoted = (calls[quote.call] for quote in reversed(finding.evidence) if quote.call in calls)
    failure = next((action for action in quoted if action.failed), None)
    for gap in analysis.coverage.gaps:
        if not gap.hides or gap.step is None:
            continue
        is_lost = gap.kind in _LOST_STEPS
        if lost_step == "source":
            if is_lost and gap.step < finding.step:
                yield gap
        elif failure is not None and gap.call != failure.call.id:  # The failure's own span is no retry.
            is_later = gap.step > analysis.flow.links.nodes[failure.position].step.number
            may_be_retry = is_lost and (gap.call not in calls or calls[gap.call].tool == failure.tool)
            # A run that is known to have failed ended where its trace does. Any other may have gone on.
            may_go_on = gap.kind == "unfinished" and analysis.run.outcome == "unknown"
            if lost_step == "retry before" and may_be_retry and is_later and gap.step <= finding.step:
                yield gap
            if lost_step == "retry" and (may_go_on or (may_be_retry and is_later)):
                yield gap
            if finding.traits.role == "failure" and may_be_retry and is_later and gap.call in calls:
                yield gap  # The call was made again, and how that ended is lost.
