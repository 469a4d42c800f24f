"""Layer 3: for each known call, which stages have evidence? It says nothing of whether tools succeeded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from rootstep.counts import count, share
from rootstep.coverage.calls import unanswered
from rootstep.model import STAGES, Gap, Run
from rootstep.model.coverage import CallCoverage, Layer, Mark

_EXECUTION = frozenset(("dispatched", "result"))
_CONTENT_LOSSES = {"content_off": "content not recorded", "truncated": "content cut"}
_NOTHING: frozenset[str] = frozenset()
_EVENTS_UNRECORDED: dict[str, Mark] = {s: "unrecorded" for s in STAGES if s not in ("aggregated", "result")}


def call_rows(run: Run, gaps: Sequence[Gap]) -> tuple[CallCoverage, ...]:
    """The run's calls in order, and then those that only an event or a result names."""
    evidence: defaultdict[str, set[str]] = defaultdict(set)
    for event in run.capture.events:
        if event.call:
            evidence[event.call].add(event.stage)
    for step in run.steps:
        for result in step.results:
            if result.call:
                evidence[result.call].add("result")
    unseen: dict[str, Mark] = {s: "missing" if s in run.capture.stages else "unrecorded" for s in STAGES}
    unseen_in_steps = unseen if _events_join_steps(run) else unseen | _EVENTS_UNRECORDED
    excuses = {call.id: excuse for _, call, excuse in unanswered(run)}
    refused = {result.call for step in run.steps for result in step.results if result.status == "refused"}
    notes = {gap.call: _CONTENT_LOSSES[gap.kind] for gap in gaps if gap.hides and gap.kind in _CONTENT_LOSSES}
    rows = []
    for step in run.steps:
        for call in step.calls:
            seen = {*(() if call.partial else ("aggregated",)), *call.stages, *evidence.pop(call.id, ())}
            excuse = excuses.get(call.id)
            marks = _marks(unseen_in_steps, seen, _EXECUTION if excuse or call.id in refused else _NOTHING)
            note = "rebuilt from a later history" if call.rebuilt else excuse or notes.get(call.id)
            rows.append(CallCoverage(call.id, call.name, step.number, marks, note))
    rows += (
        CallCoverage(call, None, None, _marks(unseen, seen, _NOTHING)) for call, seen in evidence.items()
    )
    return tuple(rows)


def lacks_stage(call: CallCoverage) -> bool:
    return "missing" in call.stages.values()


def protocol_layer(calls: Sequence[CallCoverage], gaps: Sequence[Gap]) -> Layer:
    losses = list(_observer_losses(gaps))
    if not calls:
        return Layer("tool_protocol", "unknown", "; ".join(["the trace holds no call", *losses]))
    whole = len(calls) - sum(map(lacks_stage, calls))
    summary = f"{share(whole, len(calls), 'known call')} with every stage that the source records"
    state = "complete" if whole == len(calls) and not losses else "partial"
    return Layer("tool_protocol", state, "; ".join([summary, *losses]))


def omissions(gap: Gap) -> str:
    """A gap receipt in words. The counts are the observer's: they are neither calls nor distinct events."""
    fragments, others = (
        "unknown" if number is None else f"{number:,}"
        for number in (gap.omitted_fragment_events, gap.omitted_other_events)
    )
    events = count(gap.omitted_events or 0, "event")
    return f"the observer reports {events} omitted (fragment: {fragments}, other: {others})"


def _events_join_steps(run: Run) -> bool:
    """Whether steps and events share call ids. If not, no call can be said to lack an event."""
    named = {event.call for event in run.capture.events}
    return not named or any(call.id in named for step in run.steps for call in step.calls)


def _marks(unseen: dict[str, Mark], seen: Set[str], not_due: Set[str]) -> dict[str, Mark]:
    return {
        stage: "seen" if stage in seen else "not_due" if stage in not_due and mark == "missing" else mark
        for stage, mark in unseen.items()
    }


def _observer_losses(gaps: Sequence[Gap]) -> Iterator[str]:
    receipts = [gap for gap in gaps if gap.omitted_events is not None and gap.kind != "capture_error"]
    if receipts:
        yield omissions(receipts[0]) + (
            f", and {count(len(receipts) - 1, 'more receipt')}" if receipts[1:] else ""
        )
    if any(gap.kind == "capture_error" for gap in gaps):
        yield "the observer had capture errors"
