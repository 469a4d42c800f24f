"""Traceloop (OpenLLMetry): its decorators' spans, and the flat message keys of its older versions."""

from rootstep.model import Json
from rootstep.model.fields import as_str, pick
from rootstep.readers.spans.attributes import nested
from rootstep.readers.spans.marks import WITHHELD
from rootstep.readers.spans.operation import Kind, Messages, Operation
from rootstep.readers.spans.shapes import read_messages

_KINDS: dict[str | None, Kind] = {"tool": "tool", "agent": "agent", "workflow": "other", "task": "other"}
_PROPERTIES = "traceloop.association.properties."
_REMEDY = "set TRACELOOP_TRACE_CONTENT=true"


def describe(operation: Operation) -> None:
    span = operation.span
    attributes = span.attributes
    if "traceloop.span.kind" in attributes:
        operation.fill(
            kind=_KINDS.get(as_str(attributes["traceloop.span.kind"])),
            name=as_str(attributes.get("traceloop.entity.name")),
            input=attributes.get("traceloop.entity.input"),
            output=attributes.get("traceloop.entity.output"),
            content_remedy=_REMEDY,
        )
    # The scope's name is the same in old and new versions, so the keys tell them apart.
    prompt = _flat_messages(operation, "gen_ai.prompt.", "user")
    reply = _flat_messages(operation, "gen_ai.completion.", "assistant")
    if prompt or reply or attributes.get("llm.request.type") in ("chat", "completion"):
        operation.fill(kind="model", prompt=prompt, reply=reply, content_remedy=_REMEDY)
    elif "gen_ai.is_streaming" in attributes:
        operation.fill(content_remedy=_REMEDY)
    operation.fill(
        conversation=as_str(pick(attributes, _PROPERTIES + "session_id", _PROPERTIES + "thread_id"))
    )


def _flat_messages(operation: Operation, prefix: str, role: str) -> Messages | None:
    damaged = bool(operation.span.dropped_attributes)
    # A message without a role is a plain completion's, or else the remains of a dropped one.
    flat = [item for item in nested(operation.span.attributes, prefix) if "role" in item or not damaged]
    messages = read_messages([_message(item, role) for item in flat], role) if flat else None
    return messages and Messages(messages.steps, cut=damaged and role == "user")


def _message(flat: dict[str, Json], role: str) -> dict[str, Json]:
    calls = nested(flat, "tool_calls.")
    if name := flat.get("function_call.name"):
        calls.append({"name": name, "arguments": flat.get("function_call.arguments")})
    return {
        "role": flat.get("role", role),
        "content": flat.get("content", None if calls else WITHHELD),
        "tool_calls": calls,
        "tool_call_id": flat.get("tool_call_id"),
    }
