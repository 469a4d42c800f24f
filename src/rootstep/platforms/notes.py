"""A diagnosis as the note that is left on its trace: a score, feedback or an assessment."""

import uuid
from collections.abc import Iterator

from msgspec import Struct

from rootstep.model import Diagnosis, Run
from rootstep.reports import story
from rootstep.reports.text import one_line

NOTE_NAME = "rootstep"

_NAMESPACE = uuid.UUID("6f0d3c1e-6a55-4a0c-9d0b-726f6f747374")
_LINE_WIDTH = 400
_MOST_QUOTES = 6


class Note(Struct, frozen=True):
    run: str
    source: str
    trace_id: str
    span_id: str | None
    """The span of the critical step. Without one, the note is on the whole trace."""
    value: str
    comment: str
    metadata: dict[str, str]
    time: float | None
    """When the run started."""
    spans: dict[str, list[str]]
    """The ids of the run's spans, by trace: where an earlier note may be."""


def note_on(run: Run, diagnosis: Diagnosis) -> Note | None:
    """Returns the note for a redacted run, or None if no trace stands behind it."""
    spans: dict[str, list[str]] = {}
    for step in run.steps:
        if step.trace_id and step.span_id:
            spans.setdefault(step.trace_id, []).append(step.span_id)
    if not spans:
        return None
    critical = None if diagnosis.critical_step is None else run.by_number[diagnosis.critical_step]
    return Note(
        run.id,
        run.source,
        (critical and critical.trace_id) or next(iter(spans)),
        critical.span_id if critical else None,
        diagnosis.verdict,
        "\n".join(one_line(line, _LINE_WIDTH) for line in _lines(run, diagnosis)),
        {name: "" if value is None else str(value) for name, value in key_facts(diagnosis).items()},
        next((step.time for step in run.steps if step.time is not None), None),
        {trace: list(dict.fromkeys(ids)) for trace, ids in spans.items()},
    )


def key_facts(diagnosis: Diagnosis) -> dict[str, str | int | float | None]:
    """Returns the facts of a diagnosis that people filter by."""
    error, confidence = diagnosis.critical_error, diagnosis.confidence
    return {
        "verdict": diagnosis.verdict,
        "critical_step": diagnosis.critical_step,
        "confidence": None if confidence is None else round(confidence, 2),
        "kind": error.kind if error else None,
        "fault": error.fault if error else None,
    }


def stable_id(*names: str) -> uuid.UUID:
    """Returns an id that is the same in every process, so that what is sent twice is one thing."""
    return uuid.uuid5(_NAMESPACE, "\n".join(names))


def _lines(run: Run, diagnosis: Diagnosis) -> Iterator[str]:
    yield f"{story.headline(diagnosis)} ({story.facts(run, diagnosis)})"
    yield story.why(diagnosis)
    for quote in story.quotes(run, diagnosis)[:_MOST_QUOTES]:
        place = ", ".join(filter(None, (quote.place, quote.speaker, quote.note)))
        yield f'{place}: "{quote.text}"'
    if len(diagnosis.phases) > 1:
        yield f"path: {story.path(diagnosis.phases)}"
    if hiding := sorted({gap.kind for gap in diagnosis.coverage.gaps if gap.hides}):
        yield f"gaps: {', '.join(hiding)}"
    if hint := story.hint(diagnosis):
        yield f"try: {hint}"
