"""A run's protocol events, among which stand the receipts for those that the observer left out."""

import re

from rootstep.model import STAGES, Capture, Event, Gap, Json, Run
from rootstep.model.fields import as_dict, as_int, as_str, as_time, without_nulls
from rootstep.regexes import regex

_FAILURE = regex("error|fail|exception", re.IGNORECASE)
_KIND = regex("[a-z][a-z_]{0,39}")
_COUNTS = {
    "omittedEvents": "omitted_events",
    "omittedFragmentEvents": "omitted_fragment_events",
    "omittedOtherEvents": "omitted_other_events",
}


def parse_events(records: list[Json]) -> tuple[Capture, list[Gap]]:
    events, gaps, unknown = [], [], 0
    for record in map(as_dict, records):
        stage = (as_str(record.get("stage")) or "").strip().lower()
        if stage in ("gap", "capture_error"):
            gaps.append(parse_receipt(record))
        elif stage:
            call = as_str(record.get("call_id", record.get("callId")))
            events.append(Event(stage, call, as_time(record.get("timestamp"))))
        else:
            unknown += 1
    if unknown:
        gaps.append(Gap("unknown_record", reason="events have no stage", size=unknown, unit="events"))
    recorded = {*Capture().stages, *(event.stage for event in events)}
    return Capture(tuple(stage for stage in STAGES if stage in recorded), tuple(events)), gaps


def parse_receipt(receipt: dict[str, Json]) -> Gap:
    """The gap that a receipt reports. An old one has only the total: its split is unknown, never zero."""
    total, fragments, others = (_count(receipt.get(key, receipt.get(name))) for key, name in _COUNTS.items())
    reason = as_str(receipt.get("reason")) or ""
    if _FAILURE.search(f"{receipt.get('stage')} {reason}"):
        kind, said = "capture_error", "the observer failed to capture events"
    else:
        kind, said = reason if _KIND.fullmatch(reason) else "event_limit", "the observer left events out"
    return Gap(
        kind,
        reason=said if reason in ("", kind) else f"{said}: {reason}",
        size=total,
        unit="events",
        omitted_events=total,
        omitted_fragment_events=fragments,
        omitted_other_events=others,
    )


def write_events(run: Run) -> list[dict[str, Json]]:
    """The run's events and receipts, as `parse_events` takes them."""
    events: list[dict[str, Json]] = [
        {"stage": event.stage, "call_id": event.call, "timestamp": event.time} for event in run.capture.events
    ]
    events += (
        {"stage": "gap", "reason": gap.kind} | {key: getattr(gap, name) for key, name in _COUNTS.items()}
        for gap in run.gaps
        if gap.omitted_events is not None or gap.kind == "capture_error"
    )
    return list(map(without_nulls, events))


def _count(value: Json) -> int | None:
    count = as_int(value)
    return count if count is None or count >= 0 else None
