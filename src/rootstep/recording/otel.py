"""Records agents that are already on OpenTelemetry: `provider.add_span_processor(SpanRecorder("runs"))`.

Spans are stored as they are, redacted and bounded. What they mean is left to the reader.
"""

import os
import time
from collections import OrderedDict
from collections.abc import Mapping
from typing import Unpack, cast

from rootstep.errors import needs_extra
from rootstep.model import Json
from rootstep.model.run import AGENT_ATTRIBUTES
from rootstep.recording.faults import Faults
from rootstep.recording.format import EndRecord, SpanEventRecord, SpanRecord
from rootstep.recording.journal import Journal
from rootstep.recording.process import LOCK, UNSETTLED
from rootstep.recording.start import Options, RunOptions, open_journal
from rootstep.recording.values import well_formed

with needs_extra("otel"):
    from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

__all__ = ["SpanRecorder"]

_REMEMBERED_TRACES = 1000


class SpanRecorder(SpanProcessor):
    """Writes a file for each trace. The run ends when the trace's root span in this process does."""

    def __init__(self, directory: str | os.PathLike[str] = "runs", **options: Unpack[Options]) -> None:
        self._directory = directory
        self._options = options
        self._journals: OrderedDict[int, Journal] = OrderedDict()
        self._faults = Faults()

    def on_end(self, span: ReadableSpan) -> None:
        journal = None
        try:
            journal = self._journal(span.context.trace_id)
            journal.add_step(_record(span, journal))
            if span.parent is None or span.parent.is_remote:
                journal.end(EndRecord("unknown", time.time()))
        except Exception as error:
            if journal is not None:
                journal.count_error()
            self._faults.warn("value", f"a span could not be recorded ({type(error).__name__})")

    def force_flush(self, timeout_millis: int = 1000) -> bool:
        with LOCK:
            for journal in self._journals.values():
                journal.file.append(b"", urgent=True)
            return not any(journal.file.waiting for journal in self._journals.values())

    def shutdown(self) -> None:
        with LOCK:
            for journal in UNSETTLED.intersection(self._journals.values()):
                journal.settle()

    def _journal(self, trace_id: int) -> Journal:
        """Return the trace's journal. Finished traces keep theirs, since a span may end after its root."""
        with LOCK:
            if trace_id not in self._journals:
                about = cast(RunOptions, {**self._options, "id": f"{trace_id:032x}"})
                self._journals[trace_id] = open_journal(self._directory, None, None, about, self._faults)
            self._journals.move_to_end(trace_id)
            if len(self._journals) > _REMEMBERED_TRACES:
                self._journals.popitem(last=False)[1].settle()
            return self._journals[trace_id]


def _record(span: ReadableSpan, journal: Journal) -> SpanRecord:
    record = SpanRecord(
        0,
        f"{span.context.trace_id:032x}",
        f"{span.context.span_id:016x}",
        well_formed(span.name),
        span.start_time or 0,
        span.end_time or 0,
        parent_id=span.parent and f"{span.parent.span_id:016x}",
        remote_parent=bool(span.parent and span.parent.is_remote),
        failed=not span.status.is_ok,
        library=span.instrumentation_scope.name if span.instrumentation_scope else "",
        dropped_attributes=span.dropped_attributes,
    )

    def copied(attributes: Mapping[str, object] | None) -> dict[str, Json]:
        return {well_formed(k): journal.copier.copy(v, record) for k, v in (attributes or {}).items()}

    resource = span.resource.attributes
    inherited = {key: resource[key] for key in AGENT_ATTRIBUTES if key in resource}
    record.attributes = copied({**inherited, **(span.attributes or {})})
    record.events = tuple(SpanEventRecord(well_formed(e.name), copied(e.attributes)) for e in span.events)
    record.message = journal.copier.copy(span.status.description, record)
    return record
