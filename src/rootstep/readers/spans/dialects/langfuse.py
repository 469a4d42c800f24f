"""Langfuse: the attributes that its SDK sends, and its stored observations as spans that carry them."""

from rootstep.messages import token_counts
from rootstep.model import Json, as_text
from rootstep.model.fields import as_dict, as_float, as_str, pick, without_nulls
from rootstep.readers.spans.attributes import nanoseconds
from rootstep.readers.spans.marks import CUT, decode
from rootstep.readers.spans.operation import Kind, Operation
from rootstep.readers.spans.span import Span

_KINDS: dict[str, Kind] = {"generation": "model", "tool": "tool", "agent": "agent"}
_PREFIX = "langfuse.observation."
_METADATA_CHARACTERS = 200
_COPIES = {
    **dict.fromkeys(("input.value", "gen_ai.input.messages", "ai.prompt.messages"), "input"),
    **dict.fromkeys(("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args"), "input"),
    **dict.fromkeys(("output.value", "gen_ai.output.messages"), "output"),
    **dict.fromkeys(("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result"), "output"),
}
"""The attributes that an observation's input and output were taken from."""
_REMEDY = (
    "leave capture_input and capture_output on in Langfuse's @observe; if a download left the content out, "
    "fetch the trace from the API with `io` among its fields"
)


def describe(operation: Operation) -> None:
    attributes = operation.span.attributes
    if _PREFIX + "type" not in attributes:
        return
    input_tokens, output_tokens = token_counts(decode(attributes.get(_PREFIX + "usage_details")))
    operation.fill(
        kind=_KINDS.get(as_text(attributes[_PREFIX + "type"]).lower(), "other"),
        input=pick(attributes, _PREFIX + "input", "langfuse.trace.input"),
        output=pick(attributes, _PREFIX + "output", "langfuse.trace.output"),
        conversation=as_str(attributes.get("langfuse.session.id")),
        model=as_str(attributes.get(_PREFIX + "model.name")),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=as_float(as_dict(decode(attributes.get(_PREFIX + "cost_details"))).get("total")),
        content_remedy=_REMEDY,
    )
    if attributes.get(_PREFIX + "level") == "ERROR":
        operation.fill(status="error")
        operation.error = as_text(attributes.get(_PREFIX + "status_message") or "")


def as_span(observation: dict[str, Json], trace: dict[str, Json]) -> Span | None:
    """An observation of a download, an export or the API, with its trace's record where there is one."""
    # Clients spell in snake case what the API spells in camel case, and exports write "" for null.
    fields = {key.replace("_", "").lower(): value for key, value in observation.items() if value != ""}
    trace_id, span_id = as_str(fields.get("traceid") or trace.get("id")), as_str(fields.get("id"))
    if trace_id is None or span_id is None:
        return None
    kind = as_text(fields.get("type") or "span").lower()
    parent_id = None if fields.get("isrootobservation") else as_str(fields.get("parentobservationid"))
    metadata = as_dict(decode(fields.get("metadata")))
    own = {
        _PREFIX + "type": kind,
        _PREFIX + "input": fields.get("input"),
        _PREFIX + "output": fields.get("output"),
        _PREFIX + "model.name": pick(fields, "model", "providedmodelname"),
        _PREFIX + "usage_details": fields.get("usagedetails") or fields.get("usage"),
        _PREFIX + "cost_details": fields.get("costdetails"),
        "langfuse.trace.input": None if parent_id else trace.get("input"),
        "langfuse.trace.output": None if parent_id else trace.get("output"),
        "session.id": fields.get("sessionid") or pick(trace, "sessionId", "session_id"),
        "user.id": fields.get("userid") or pick(trace, "userId", "user_id"),
    }
    # What was sent as OTLP attributes is kept under `attributes`, but may be cut there. The fields are whole.
    # Version 4 flattens it, and cuts each value that was not asked for by name.
    sent = as_dict(decode(metadata.get("attributes"))) | {
        key.removeprefix("attributes."): _marked_if_cut(value)
        for key, value in metadata.items()
        if key.startswith("attributes.")
    }
    sent = {key: value for key, value in sent.items() if not fields.get(_COPIES.get(key, ""))}
    start = nanoseconds(fields.get("starttime")) or 0
    return Span(
        trace_id,
        span_id,
        parent_id,
        as_str(fields.get("name")) or "",
        start,
        nanoseconds(fields.get("endtime")) or (start if kind == "event" else None),
        {key: value for key, value in metadata.items() if not key.startswith("attributes")}
        | sent
        | without_nulls(own),
        failed=fields.get("level") == "ERROR",
        status_message=as_text(fields.get("statusmessage") or ""),
        library=as_str(metadata.get("scope.name") or as_dict(decode(metadata.get("scope"))).get("name"))
        or "",
    )


def _marked_if_cut(value: Json) -> Json:
    return value + CUT if isinstance(value, str) and len(value) == _METADATA_CHARACTERS else value
