"""OpenInference, as written for OpenAI Agents, LangChain, smolagents and the provider clients."""

import re
from collections.abc import Iterator

from rootstep.model import Json, as_text
from rootstep.model.fields import as_dict, as_float, as_int, as_str, pick
from rootstep.readers.spans.attributes import nested
from rootstep.readers.spans.dialects import langsmith
from rootstep.readers.spans.marks import WITHHELD, decode
from rootstep.readers.spans.operation import Kind, Messages, Operation
from rootstep.readers.spans.shapes import holds_messages, python_list, read_messages

_KINDS: dict[str, Kind] = {"LLM": "model", "TOOL": "tool", "AGENT": "agent"}
_REDACTED = "__REDACTED__"
_SMOLAGENTS_RESULT = re.compile(r"(?:Call id: \S+\n)?(?:Observation:\n(?:Execution logs:\n)?|(Error:\n))?")
_REMEDY = (
    "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other OPENINFERENCE_HIDE_* settings"
)
_AGENTS_REMEDY = f"set OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA=true, and {_REMEDY}"


def describe(operation: Operation) -> None:
    span = operation.span
    if "openinference.span.kind" not in span.attributes:
        return
    attributes = {key: WITHHELD if value == _REDACTED else value for key, value in span.attributes.items()}
    kind = _KINDS.get(as_text(attributes["openinference.span.kind"]).upper(), "other")
    if kind == "tool" and "tool.name" not in attributes and span.name.startswith("handoff"):
        kind = "other"  # The Agents SDK's note of a hand-off. The model's call is in the model's span.
    if kind == "agent" and span.library.endswith("langchain"):
        kind = "other"  # Any graph node with "agent" in its name is typed so, once for each turn.
    langsmith.describe_metadata(operation, as_dict(decode(attributes.get("metadata"))))
    operation.fill(
        kind=kind,
        name=as_str(pick(attributes, "tool.name", "agent.name", "graph.node.id")),
        call_id=as_str(pick(attributes, "tool_call.id", "tool.id")),
        input=attributes.get("input.value"),
        output=attributes.get("output.value"),
        content_remedy=_AGENTS_REMEDY if span.library.endswith("openai_agents") else _REMEDY,
    )
    if kind == "model":
        operation.fill(
            prompt=_best_copy(operation, attributes, "input", "user"),
            reply=_best_copy(operation, attributes, "output", "assistant"),
            model=as_str(attributes.get("llm.model_name")),
            input_tokens=as_int(attributes.get("llm.token_count.prompt")),
            output_tokens=as_int(attributes.get("llm.token_count.completion")),
            cost=as_float(attributes.get("llm.cost.total")),
        )


def _best_copy(operation: Operation, attributes: dict[str, Json], side: str, role: str) -> Messages | None:
    """Returns the better of the messages' two copies: as flat keys, and in the provider's own shape."""
    flat = read_messages(list(_flat_messages(attributes, f"llm.{side}_messages.")), role)
    raw = attributes.get(f"{side}.value")
    damaged = bool(operation.span.dropped_attributes)
    # Only LangChain's own shape says which results were errors.
    if damaged or (isinstance(raw, str) and raw.startswith('{"messages": [[{"lc"')):
        whole = read_messages(raw, role) if holds_messages(decode(raw)) else None
        if whole and whole.steps and not whole.cut:
            system = tuple(step for step in flat.steps[:1] if step.role == "system") if flat else ()
            return whole if whole.steps[0].role == "system" else Messages(system + whole.steps)
    # A reply's keys are few and stand together, and any call that fell off its end still has its tool span.
    return Messages(flat.steps, cut=damaged and side == "input") if flat and flat.steps else None


def _flat_messages(attributes: dict[str, Json], prefix: str) -> Iterator[dict[str, Json]]:
    for flat in nested(attributes, prefix):
        role = flat.get("message.role")
        text, blocks = flat.get("message.content"), list(_blocks(flat))
        if text and blocks and (said := {"type": "text", "text": text}) not in blocks:
            blocks.insert(0, said)
        content = blocks or text or None
        calls = [
            {"id": call.get("tool_call.id"), "function": _function(call)}
            for call in nested(flat, "message.tool_calls.")
        ]
        if name := flat.get("message.function_call_name"):
            calls.append({"name": name, "arguments": flat.get("message.function_call_arguments_json")})
        if role in ("tool-call", "tool-response"):
            yield _smolagents_message(role, content)
        elif content is None and role != "assistant" and text != "":
            yield {"role": role, "content": WITHHELD, "tool_call_id": flat.get("message.tool_call_id")}
        else:
            call_id = flat.get("message.tool_call_id")
            yield {"role": role, "content": content, "tool_calls": calls, "tool_call_id": call_id}


def _function(call: dict[str, Json]) -> dict[str, Json]:
    arguments = call.get("tool_call.function.arguments")
    return {"name": call.get("tool_call.function.name"), "arguments": arguments}


def _blocks(flat: dict[str, Json]) -> Iterator[dict[str, Json]]:
    for block in nested(flat, "message.contents."):
        kind, text = block.get("message_content.type"), block.get("message_content.text")
        if kind == "reasoning":
            yield {"type": "thinking", "thinking": text or ""}
        elif text is not None:
            yield {"type": "text", "text": text}
        elif kind not in (None, "text", "tool_use"):  # A call is among the message's calls too.
            yield {key.removeprefix("message_content."): value for key, value in block.items()}


def _smolagents_message(role: str, content: Json) -> dict[str, Json]:
    """Reads a call or a result that smolagents showed the model as prose."""
    blocks = content if isinstance(content, list) else [{"text": content or WITHHELD}]
    text = "\n".join(as_text(as_dict(block).get("text", "")) for block in blocks)
    if role == "tool-call":
        return {"role": "assistant", "tool_calls": python_list(text.removeprefix("Calling tools:\n"))}
    wrapping = _SMOLAGENTS_RESULT.match(text)
    assert wrapping  # Every part of the pattern is optional.
    answer = text[wrapping.end() :].removesuffix("\nLast output from code snippet:\nNone")
    return {"role": "tool", "content": answer, "status": "error" if wrapping[1] else None}
