"""Spans and log records as neutral values, whichever platform or wire format they came from."""

from collections.abc import Sequence
from typing import TypeAlias

from msgspec import Struct

from rootstep.model import Json

Scores: TypeAlias = dict[str, dict[str, Json]]
"""For a trace id, the value of each of its scores by name."""

UNCOUNTED = -1
"""Some were probably dropped, and the source does not say how many."""


class SpanEvent(Struct, frozen=True, omit_defaults=True):
    name: str
    attributes: dict[str, Json] = {}


class Span(Struct, frozen=True, omit_defaults=True):
    """One timed operation. `trace_id` and `span_id` together are unique."""

    trace_id: str
    span_id: str
    parent_id: str | None = None
    name: str = ""
    start_ns: int = 0
    end_ns: int | None = None
    """None where the span was opened and never closed."""
    attributes: dict[str, Json] = {}
    events: tuple[SpanEvent, ...] = ()
    failed: bool = False
    status_message: str = ""
    dropped_attributes: int = 0
    """How many, or `UNCOUNTED`."""
    library: str = ""
    """The instrumentation scope that emitted it."""
    remote_parent: bool = False
    """Its parent is in another process, and so may rightly be in another file."""


class LogRecord(Struct, frozen=True, omit_defaults=True):
    """An event that was logged apart from its span."""

    trace_id: str
    span_id: str
    name: str = ""
    time_ns: int = 0
    body: Json = None
    attributes: dict[str, Json] = {}


class Telemetry(Struct, frozen=True, omit_defaults=True):
    """What one export request, file or page holds."""

    spans: list[Span] = []
    logs: list[LogRecord] = []
    rejected: int = 0
    """Spans and log records that were malformed, and are left out."""
    scores: Scores = {}


def well_formed(spans: Sequence[Span | None], logs: Sequence[LogRecord | None] = ()) -> Telemetry:
    """Counts as rejected each None, which stands for what could not be read, and each span without ids."""
    kept = [span for span in spans if span and span.trace_id and span.span_id]
    records = list(filter(None, logs))
    return Telemetry(kept, records, len(spans) + len(logs) - len(kept) - len(records))
