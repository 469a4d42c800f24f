"""What the console exporters of OpenTelemetry's Python SDK print, also amid a program's own output."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_list, as_str, dig
from rootstep.readers.decoding import without_surrogates
from rootstep.readers.document import Document
from rootstep.readers.spans import LogRecord, Span, SpanEvent, Telemetry, build_runs
from rootstep.readers.spans.attributes import nanoseconds, of_resource
from rootstep.readers.spans.folder import with_other_files
from rootstep.readers.spans.span import UNCOUNTED, well_formed

NAME = "otel-console"

_ATTRIBUTES_KEPT = 128
"""By default. The console does not print how many more a span had."""
_OPENING = re.compile(rb'\{\r?\n    "(?:name": "[^\n]*\n    "context|body)": ')


def recognises(document: Document) -> bool:
    return any(map(_is_span, _printed(document))) if _is_mixed(document) else _holds_spans(document)


def read(document: Document) -> Iterator[Run]:
    return build_runs(with_other_files(document, _telemetry(document), _telemetry), document.source)


def _telemetry(document: Document) -> Telemetry:
    records = document.entries
    if _is_mixed(document):
        records = list(_printed(document))
        document.bad_lines.clear()  # They are the program's own.
    spans = [_span(record) for record in records if _is_span(record)]
    broken = [None] * records.count(None)
    return well_formed([*spans, *broken], [_log(record) for record in records if _is_log(record)])


def _holds_spans(document: Document) -> bool:
    """Returns whether any entry is a span. Many log records may be printed before the first one ends."""
    return document.any_entry(lambda entry: _is_span(entry) or _is_log(entry)) and any(
        map(_is_span, document.entries)
    )


def _is_mixed(document: Document) -> bool:
    return bool(document.fault or document.bad_lines) and _OPENING.search(document.utf8) is not None


def _printed(document: Document) -> Iterator[Json]:
    """Each span and log record, or None for one that breaks off."""
    text, decoder = document.utf8, json.JSONDecoder()
    for start, end in pairwise([*(opening.start() for opening in _OPENING.finditer(text)), len(text)]):
        try:
            yield without_surrogates(decoder.raw_decode(text[start:end].decode(errors="replace"))[0])
        except (ValueError, RecursionError):
            yield None


def _is_span(record: Json) -> bool:
    return "span_id" in as_dict(dig(record, "context")) and {"start_time", "attributes"} <= record.keys()


def _is_log(record: Json) -> bool:
    return {"body", "severity_number", "span_id"} <= as_dict(record).keys()


def _id(value: Json) -> str:
    digits = (as_str(value) or "").lower().removeprefix("0x")
    return digits if digits.strip("0") else ""


def _span(record: dict[str, Json]) -> Span:
    attributes = as_dict(record["attributes"])
    events = map(as_dict, as_list(record.get("events")))
    return Span(
        _id(record["context"].get("trace_id")),
        _id(record["context"]["span_id"]),
        _id(record.get("parent_id")) or None,
        as_str(record.get("name")) or "",
        nanoseconds(record["start_time"]) or 0,
        nanoseconds(record.get("end_time")),
        of_resource(as_dict(dig(record, "resource", "attributes"))) | attributes,
        tuple(SpanEvent(as_str(e.get("name")) or "", as_dict(e.get("attributes"))) for e in events),
        dig(record, "status", "status_code") == "ERROR",
        as_str(dig(record, "status", "description")) or "",
        UNCOUNTED if len(attributes) == _ATTRIBUTES_KEPT else 0,
    )


def _log(record: dict[str, Json]) -> LogRecord:
    attributes = as_dict(record.get("attributes"))
    return LogRecord(
        _id(record.get("trace_id")),
        _id(record["span_id"]),
        as_str(record.get("event_name") or attributes.get("event.name")) or "",
        nanoseconds(record.get("timestamp") or record.get("observed_timestamp")) or 0,
        record["body"],
        attributes,
    )
