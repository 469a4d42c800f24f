"""The telemetry of Vercel's AI SDK."""

from rootstep.model.fields import as_int, as_str, pick
from rootstep.readers.spans.marks import decode
from rootstep.readers.spans.operation import Operation

_REMEDY = "leave recordInputs and recordOutputs on in the AI SDK's experimental_telemetry"


def describe(operation: Operation) -> None:
    attributes = operation.span.attributes
    name = as_str(attributes.get("ai.operationId"))
    if name is None:
        return
    operation.fill(content_remedy=_REMEDY)
    if name == "ai.toolCall":
        operation.fill(
            kind="tool",
            name=as_str(attributes.get("ai.toolCall.name")),
            call_id=as_str(attributes.get("ai.toolCall.id")),
            input=pick(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            output=pick(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        )
        return
    text, calls = (
        pick(attributes, "ai.response.text", "ai.response.object"),
        attributes.get("ai.response.toolCalls"),
    )
    operation.fill(
        kind="other" if "embed" in name.lower() else "model",
        input=pick(attributes, "ai.prompt.messages", "ai.prompt"),
        output={"role": "assistant", "content": text, "tool_calls": decode(calls)} if text or calls else None,
        model=as_str(pick(attributes, "ai.response.model", "ai.model.id")),
        input_tokens=as_int(pick(attributes, "ai.usage.inputTokens", "ai.usage.promptTokens")),
        output_tokens=as_int(pick(attributes, "ai.usage.outputTokens", "ai.usage.completionTokens")),
    )
