"""OTLP export requests, in JSON and protobuf, as spans and log records."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal, TypeVar

from rootstep.errors import RootstepError
from rootstep.model import Json
from rootstep.readers.limits import TOO_DEEP
from rootstep.readers.spans.attributes import of_resource
from rootstep.readers.spans.span import LogRecord, Span, SpanEvent, Telemetry, well_formed

_ERROR_CODES = (2, "2", "STATUS_CODE_ERROR")
_REMOTE_PARENT_FLAG = 0x200
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)
_Item = TypeVar("_Item")


class OtlpError(RootstepError):
    """The data is no OTLP export request."""


class TooDeep(OtlpError):
    """It is laid out as one, but past the nesting limit."""


def decode_json(request: Json) -> Telemetry:
    """Reads a parsed OTLP/JSON request. Protobuf's own JSON parser misreads its hex ids."""
    try:
        return well_formed(
            list(_json_items(request, _json_span, "resourceSpans", "scopeSpans", "spans")),
            list(_json_items(request, _json_log, "resourceLogs", "scopeLogs", "logRecords")),
        )
    except _MALFORMED as error:
        raise OtlpError("not laid out as an OTLP export request") from error


def decode_protobuf(data: bytes, signal: Literal["traces", "logs"] = "traces") -> Telemetry:
    """Reads a binary request. Its bytes do not say which signal they hold."""
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    try:
        if signal == "logs":
            scopes = (s for resource in LogsData.FromString(data).resource_logs for s in resource.scope_logs)
            return Telemetry(logs=[_proto_log(record) for scope in scopes for record in scope.log_records])
        resources = TracesData.FromString(data).resource_spans
    except DecodeError as error:
        if "MaxDepth" in str(error):  # Protobuf's own limit is the same as ours.
            raise TooDeep(TOO_DEEP) from error
        raise OtlpError(f"not a protobuf OTLP request for {signal}") from error
    spans: list[Span] = []
    for resource in resources:
        inherited = of_resource(_proto_pairs(resource.resource.attributes))
        for scope in resource.scope_spans:
            library = scope.scope.name
            spans += (_proto_span(span, library, inherited) for span in scope.spans)
    return well_formed(spans)


def hex_id(value: Json) -> str:
    """An id in lower-case hex. Some writers use protobuf's base64, whose padding gives it away."""
    if not value:
        return ""
    return base64.b64decode(value).hex() if value.endswith("=") else str(value.lower())


def _json_items(
    request: Json, read: Callable[..., _Item], resources: str, scopes: str, items: str
) -> Iterator[_Item | None]:
    """Yields each span or log record, or None for a malformed one. A malformed resource costs none."""
    for resource in request.get(resources) or ():
        inherited = {}
        with suppress(*_MALFORMED):
            inherited = of_resource(_json_pairs(resource["resource"]["attributes"]))
        for scope in resource.get(scopes) or ():
            library = str((scope.get("scope") or {}).get("name") or "")
            for item in scope.get(items) or ():
                try:
                    yield read(item, library, inherited)
                except _MALFORMED:
                    yield None


def _json_span(raw: Json, library: str, inherited: dict[str, Json]) -> Span:
    status, events = raw.get("status") or {}, raw.get("events") or ()
    parent_id = hex_id(raw.get("parentSpanId"))
    return Span(
        hex_id(raw["traceId"]),
        hex_id(raw["spanId"]),
        parent_id if parent_id.strip("0") else None,
        str(raw.get("name") or ""),
        _uint64(raw.get("startTimeUnixNano")),
        _uint64(raw.get("endTimeUnixNano")),
        inherited | _json_pairs(raw.get("attributes")),
        tuple(SpanEvent(str(event.get("name")), _json_pairs(event.get("attributes"))) for event in events),
        status.get("code") in _ERROR_CODES,
        str(status.get("message") or ""),
        _uint64(raw.get("droppedAttributesCount")),
        library,
        bool(_uint64(raw.get("flags")) & _REMOTE_PARENT_FLAG),
    )


def _json_log(raw: Json, *_origin: object) -> LogRecord:
    attributes = _json_pairs(raw.get("attributes"))
    return LogRecord(
        hex_id(raw.get("traceId")),
        hex_id(raw.get("spanId")),
        str(raw.get("eventName") or attributes.get("event.name") or ""),
        _uint64(raw.get("timeUnixNano")) or _uint64(raw.get("observedTimeUnixNano")),
        _json_value(raw.get("body")),
        attributes,
    )


def _uint64(value: Json) -> int:
    number = int(value or 0)
    if not 0 <= number < 2**64:
        raise ValueError("out of range")
    return number


def _json_pairs(pairs: Json) -> dict[str, Json]:
    return {str(pair["key"]): _json_value(pair.get("value")) for pair in pairs or ()}


def _json_value(value: Json) -> Json:
    if not value:
        return None
    if "stringValue" in value:
        return value["stringValue"]
    if "intValue" in value:
        return int(value["intValue"])
    if "doubleValue" in value:
        return float(value["doubleValue"])
    if "arrayValue" in value:
        return [_json_value(item) for item in value["arrayValue"].get("values") or ()]
    if "kvlistValue" in value:
        return _json_pairs(value["kvlistValue"].get("values"))
    return value.get("boolValue", value.get("bytesValue"))


def _proto_span(raw: Any, library: str, inherited: dict[str, Json]) -> Span:
    status, parent = raw.status, raw.parent_span_id
    return Span(
        raw.trace_id.hex(),
        raw.span_id.hex(),
        parent.hex() if any(parent) else None,
        raw.name,
        raw.start_time_unix_nano,
        raw.end_time_unix_nano,
        inherited | _proto_pairs(raw.attributes),
        tuple(SpanEvent(event.name, _proto_pairs(event.attributes)) for event in raw.events),
        status.code in _ERROR_CODES,
        status.message,
        raw.dropped_attributes_count,
        library,
        bool(raw.flags & _REMOTE_PARENT_FLAG),
    )


def _proto_log(raw: Any) -> LogRecord:
    attributes = _proto_pairs(raw.attributes)
    return LogRecord(
        raw.trace_id.hex(),
        raw.span_id.hex(),
        # `event_name` is newer than the oldest opentelemetry-proto that we support.
        getattr(raw, "event_name", "") or str(attributes.get("event.name") or ""),
        raw.time_unix_nano or raw.observed_time_unix_nano,
        _proto_value(raw.body),
        attributes,
    )


def _proto_pairs(pairs: Any) -> dict[str, Json]:
    return {pair.key: _proto_value(pair.value) for pair in pairs}


def _proto_value(value: Any) -> Json:
    if text := value.string_value:
        return text
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_proto_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _proto_pairs(value.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    return getattr(value, kind) if kind else None
