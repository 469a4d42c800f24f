"""The errors that start at a step, and the signals that point at it."""

from rootstep.diagnosis.features.table import FeatureTable, TracedRun
from rootstep.diagnosis.lifecycle import TracedError
from rootstep.diagnosis.signals import feeders
from rootstep.language import is_value, terms_of

REASONS: dict[str, str | None] = {
    "proven_error": "quotes show an unrepaired error here that reaches the outcome",
    "first_proven_error": "quotes show the first unrepaired error that reaches the outcome",
    "confirmed_error": "its error leads to a later failure that is never repaired",
    "surfacing_error": "a later failure that is never repaired depends on it",
    "likely_error": "an unrepaired error starts here",
    "first_likely_error": "it is the first unrepaired error",
    "standing_failure": "its call fails, and is never repaired",
    "first_standing_failure": "it is the first failure that is never repaired",
    "endless_loop": "it starts retries that get nowhere, to the end of the run",
    "dormant_error": "an error here is never repaired",
    "repaired_error": None,
    "consequence": None,
    "declared_error": "the trace marks an error as latent here",
    "shows_harm": "the run itself shows the harm that it did",
    "wrong_write": "it is where the run first departs from successful runs of the task",
    "missing_write": "successful runs of the task make a write that never comes after it",
    "feeds_failure": "the walk back from the last failure leads through it",
    "named_in_failure": "it brings in a value that the run's failure message names",
    "signal": None,
}


def add_features(case: TracedRun, table: FeatureTable) -> None:
    firsts: set[str] = set()
    for error in case.errors:
        feature = _standing_of(error)
        table.set(error.origin, feature)
        if f"first_{feature}" in REASONS and feature not in firsts:
            firsts.add(feature)
            table.set(error.origin, f"first_{feature}")
        if error.surfaces and not error.is_symptom and not error.cause:
            table.set(error.origin, "confirmed_error" if error.proven else "surfacing_error")
        if error.impact == "budget" and not error.cause and _is_endless(case, error):
            table.set(error.origin, "endless_loop")
        for finding in error.findings:
            is_excused = finding.traits.omission and (not finding.proof or _follows_outage(error))
            if (
                finding.traits.feature == "shows_harm"
            ):  # An ending that an earlier error explains is a symptom.
                is_excused = error.state != "persistent" or (finding.traits.omission and bool(error.cause))
            if finding.traits.feature in REASONS and not is_excused:
                table.set(case.flow.links.position_of[finding.step], finding.traits.feature)
    _trace_failure_message(case, table)
    for failure in case.flow.standing[-1:] if case.flow.submission is None else ():
        for position in feeders(case.flow, failure):
            table.set(position, "feeds_failure")
    for signal in case.signals:
        table.set(case.flow.links.position_of[signal.step], "signal")


def _follows_outage(error: TracedError) -> bool:
    return error.cause is not None and error.cause.findings[0].fault == "environment"


def _is_endless(case: TracedRun, error: TracedError) -> bool:
    """Whether a loop goes on to the end, and no write before it could be what feeds it."""
    if any(write.position < error.origin for write in case.flow.lasting):
        return False
    tried = {action.identity for action in case.flow.links.nodes[error.origin].actions}
    return any(action.identity in tried for action in case.flow.actions[-3:])


def _trace_failure_message(case: TracedRun, table: FeatureTable) -> None:
    """The outcome's own words are one more complaint to walk back from."""
    flow = case.flow
    failure = flow.links.run.failure
    if failure is None or not failure.message or flow.submission:
        return
    named = set(filter(is_value, terms_of(failure.message))) - flow.links.task_terms
    for term in sorted(named):
        if flow.links.is_coined(term):
            table.set(flow.links.first[term], "named_in_failure", term=term)
        elif write := next((action for action in flow.lasting if term in action.terms - action.writes), None):
            table.set(write.position, "named_in_failure", term=term)


def _standing_of(error: TracedError) -> str:
    if error.state != "persistent":
        return f"{error.state}_error"
    if error.cause:
        return "consequence"
    return "proven_error" if error.proven else "likely_error" if error.explains else "standing_failure"
