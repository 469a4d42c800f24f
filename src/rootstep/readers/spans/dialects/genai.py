"""OpenTelemetry's GenAI conventions, in attributes and in events, with Pydantic AI's additions."""

from collections.abc import Iterator

from rootstep.model import Json
from rootstep.model.fields import as_dict, as_float, as_int, as_list, as_str, pick
from rootstep.readers.spans.marks import WITHHELD, decode
from rootstep.readers.spans.operation import Kind, Operation
from rootstep.readers.spans.span import LogRecord, Span, SpanEvent

_KINDS: dict[str | None, Kind] = {
    "chat": "model",
    "text_completion": "model",
    "generate_content": "model",
    "execute_tool": "tool",
    "invoke_agent": "agent",
}
_NO_REQUESTS = ("create_agent", "embeddings", "retrieval", "invoke_workflow")
_SPEAKERS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_DETAILS = "gen_ai.client.inference.operation.details"
_REMEDY = (
    "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true and keep the logs beside the spans, "
    "or set it to span_only with OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental"
)
_PYDANTIC_REMEDY = "pass include_content=True to Pydantic AI's InstrumentationSettings"


def as_event(record: LogRecord) -> SpanEvent:
    """A log record as the span event that earlier versions of the conventions made of it."""
    return SpanEvent(record.name, record.attributes | as_dict(decode(record.body)))


def span_for(record: LogRecord) -> Span | None:
    """A stand-in for the span of a logged reply, in case the span itself never arrives."""
    if record.name not in ("gen_ai.choice", _DETAILS):
        return None
    attributes = {"gen_ai.operation.name": "chat"}
    return Span(
        record.trace_id, record.span_id, "unknown", "chat", record.time_ns, record.time_ns, attributes
    )


def describe(operation: Operation) -> None:
    span = operation.span
    attributes = span.attributes
    for event in span.events:
        if event.name == _DETAILS:
            attributes = event.attributes | attributes
    operation.fill(
        kind=_kind(attributes),
        agent=as_str(pick(attributes, "gen_ai.agent.name", "agent_name")),
        conversation=as_str(pick(attributes, "gen_ai.conversation.id", "session.id")),
        instructions=attributes.get("gen_ai.system_instructions"),
        user=as_str(pick(attributes, "user.id", "enduser.id")),
    )
    if operation.kind == "model":
        _describe_request(operation, attributes)
    elif operation.kind == "tool":
        operation.fill(
            name=as_str(attributes.get("gen_ai.tool.name")),
            call_id=as_str(attributes.get("gen_ai.tool.call.id")),
            input=pick(attributes, "gen_ai.tool.call.arguments", "tool_arguments"),
            output=pick(attributes, "gen_ai.tool.call.result", "tool_response"),
        )
    else:
        operation.fill(
            input=attributes.get("gen_ai.input.messages"),
            output=pick(attributes, "pydantic_ai.all_messages", "gen_ai.output.messages", "final_result"),
        )
    if "gen_ai.operation.name" in attributes and "langfuse.observation.type" not in attributes:
        operation.fill(content_remedy=_PYDANTIC_REMEDY if span.library == "pydantic-ai" else _REMEDY)


def _kind(attributes: dict[str, Json]) -> Kind | None:
    name = as_str(attributes.get("gen_ai.operation.name"))
    if kind := _KINDS.get(name):
        return kind
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if "pydantic_ai.all_messages" in attributes:
        return "agent"
    has_messages = "gen_ai.input.messages" in attributes
    if name and (name in _NO_REQUESTS or not (has_messages or "gen_ai.prompt" in attributes)):
        # Whatever else it does with a model, it gives the agent no reply.
        return "other" if name in _NO_REQUESTS else None
    return "model" if has_messages or "gen_ai.request.model" in attributes else None


def _describe_request(operation: Operation, attributes: dict[str, Json]) -> None:
    events = list(_events(operation))
    history = [_message(_SPEAKERS[name], body) for name, body in events if name in _SPEAKERS]
    choices = [
        _message("assistant", as_dict(decode(b.get("message")))) for n, b in events if n == "gen_ai.choice"
    ]
    operation.fill(
        input=pick(attributes, "gen_ai.input.messages", "gen_ai.prompt") or history or None,
        output=pick(attributes, "gen_ai.output.messages", "gen_ai.completion") or choices[:1] or None,
        model=as_str(pick(attributes, "gen_ai.response.model", "gen_ai.request.model")),
        request_id=as_str(attributes.get("gen_ai.response.id")),
        input_tokens=as_int(pick(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")),
        output_tokens=as_int(
            pick(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
        ),
        cost=as_float(pick(attributes, "operation.cost", "gen_ai.usage.cost")),
    )


def _events(operation: Operation) -> Iterator[tuple[str | None, dict[str, Json]]]:
    for event in operation.span.events:
        yield event.name, as_dict(decode(event.attributes.get("gen_ai.event.content"))) or event.attributes
    # Pydantic AI's first format keeps them in one attribute.
    for body in map(as_dict, as_list(decode(operation.span.attributes.get("events")))):
        yield as_str(body.get("event.name")), body


def _message(role: str, body: dict[str, Json]) -> dict[str, Json]:
    calls = decode(body.get("tool_calls"))
    content = body.get("content", None if calls else WITHHELD)
    return {"role": role, "content": content, "tool_calls": calls, "tool_call_id": as_str(body.get("id"))}
