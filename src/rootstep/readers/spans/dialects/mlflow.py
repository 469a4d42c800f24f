"""MLflow Tracing, whose attribute values are all JSON-encoded, and the spans of `Trace.to_dict()`."""

import json

from rootstep.model import Json, as_text
from rootstep.model.fields import as_dict, as_float, as_int, as_list, as_str, pick
from rootstep.readers.spans.dialects import langsmith
from rootstep.readers.spans.marks import decode
from rootstep.readers.spans.operation import Kind, Operation
from rootstep.readers.spans.otlp import hex_id
from rootstep.readers.spans.span import Span, SpanEvent

_KINDS: dict[str, Kind] = {"CHAT_MODEL": "model", "LLM": "model", "TOOL": "tool", "AGENT": "agent"}
_REMEDY = (
    "set each MLflow span's inputs and outputs, and check the span_processors of mlflow.tracing.configure"
)


def describe(operation: Operation) -> None:
    attributes = operation.span.attributes
    if "mlflow.spanType" not in attributes:
        return
    usage = as_dict(decode(attributes.get("mlflow.chat.tokenUsage")))
    output = attributes.get("mlflow.spanOutputs")
    operation.fill(
        kind=_KINDS.get(as_text(decode(attributes["mlflow.spanType"])).upper(), "other"),
        input=attributes.get("mlflow.spanInputs"),
        output=None if output == "null" and operation.span.failed else output,
        conversation=as_str(decode(attributes.get("session.id"))),
        model=as_str(decode(pick(attributes, "mlflow.llm.model", "model"))),
        input_tokens=as_int(usage.get("input_tokens")),
        output_tokens=as_int(usage.get("output_tokens")),
        cost=as_float(as_dict(decode(attributes.get("mlflow.llm.cost"))).get("total_cost")),
        content_remedy=_REMEDY,
    )
    langsmith.describe_metadata(operation, as_dict(decode(attributes.get("metadata"))))


def as_span(raw: dict[str, Json], trace_id: str, session: str | None) -> Span | None:
    """Reads a span of MLflow 3, or of MLflow 2 with its `context`."""
    span_id = _span_id(raw.get("span_id") or as_dict(raw.get("context")).get("span_id"))
    if span_id is None:
        return None
    status = as_dict(raw.get("status"))
    events = map(as_dict, as_list(raw.get("events")))
    shared = {"mlflow.spanType": "UNKNOWN"} | ({"session.id": json.dumps(session)} if session else {})
    return Span(
        trace_id,
        span_id,
        _span_id(pick(raw, "parent_span_id", "parent_id")),
        as_str(raw.get("name")) or "",
        as_int(pick(raw, "start_time_unix_nano", "start_time")) or 0,
        as_int(pick(raw, "end_time_unix_nano", "end_time")),
        shared | as_dict(raw.get("attributes")),
        tuple(SpanEvent(as_text(event.get("name")), as_dict(event.get("attributes"))) for event in events),
        as_text(status.get("code") or raw.get("status_code")).endswith("ERROR"),
        as_text(status.get("message") or raw.get("status_message") or ""),
    )


def _span_id(value: Json) -> str | None:
    try:
        return hex_id(as_str(value)).removeprefix("0x") or None
    except ValueError:
        return None
