"""Reads a message, an item of the Responses API or a provider's whole response as steps."""

from collections.abc import Callable

from msgspec.structs import replace

from rootstep.messages.content import open_part, text_of
from rootstep.messages.frameworks import respelled
from rootstep.messages.parts import CALL, RESULT, StepBuilder
from rootstep.messages.spelling import Fields, as_json, parse_arguments, snake
from rootstep.messages.usage import stop_in, token_counts
from rootstep.model import Call, Gap, Json, Result, Step
from rootstep.model.fields import as_dict, as_float, as_list, as_str, as_time, dig

ROLES = {
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("assistant", "agent", "ai", "model", "tool_call"), "agent"),
    **dict.fromkeys(("tool", "function", "ipython", "observation", "environment"), "tool"),
    **dict.fromkeys(("tool_result", "tool_response"), "tool"),
}
NOTHING = Step(0, "", "system", kind="bookkeeping")
"""The step of a record that is no message."""

_DETAILS: dict[str, tuple[str, Callable[[Json], Json]]] = {
    **dict.fromkeys(("usage", "usage_metadata", "models_usage", "token_usage"), ("tokens", token_counts)),
    **dict.fromkeys(("timestamp", "created_at"), ("time", as_time)),
    **dict.fromkeys(("model", "model_name", "model_version"), ("model", as_str)),
    "cost": ("cost", as_float),
    "step_kind": ("kind", as_str),
    "handoff_to": ("recipient", as_str),
}
_PLAIN = {"role", "content", "tool_calls", "tool_call_id", *_DETAILS}
_THOUGHTS = ("reasoning_content", "reasoning", "thinking", "thinking_blocks")
_BESIDE_CONTENT = {*_THOUGHTS, "refusal", "audio", "images", "tool_invocations"}
_CONTENT = ("content", "text", "parts", "tool_calls", "function_call")


def is_message(value: Json) -> bool:
    """Whether this is a message in a known spelling. A `role` is not enough: people have one too."""
    if not isinstance(value, dict):
        return False
    kind, fields = open_part(value)
    if isinstance(fields.get("role"), str):
        return any(key in fields for key in _CONTENT) or isinstance(fields.get("message"), str)
    if not kind and "role" in as_dict(inner := fields.get("message")):  # A line of someone's own log.
        return is_message(inner)
    if CALL.fullmatch(kind) or RESULT.fullmatch(kind):
        return kind.endswith(("_call", "_output")) and ("call_id" in fields or {"id", "status"} <= {*fields})
    if kind in ("reasoning", "compaction"):
        return "summary" in fields or "encrypted_content" in fields
    return respelled(fields) is not None


def is_pair(value: Json) -> bool:
    """Whether this is LangChain's short form of a message, such as `("user", "Hello")`."""
    return isinstance(value, list | tuple) and len(value) == 2 and as_str(value[0]) in ROLES


def split_message(
    message: object, *, missing: str = "", pair_by_name: bool = False
) -> list[tuple[Step, list[Gap]]]:
    """The steps that a message holds, at least one, each with its gaps. Neither has a number yet.

    Args:
        message: JSON, an SDK's object, a `(role, content)` pair, or the text of a reply.
        missing: Stands for the text of a part that was recorded without it.
        pair_by_name: Gemini's calls and results, where they have no id, take their tool's name for one.
    """
    value = as_json(message)
    if isinstance(value, dict) and value.keys() <= _PLAIN and (step := _plain(value)):
        return [(step, [])]
    builder = StepBuilder(missing, pair_by_name)
    if is_pair(value):
        value = {"role": value[0], "content": value[1]}
    fields = Fields(value if isinstance(value, dict) else {"role": "assistant", "content": value})
    messages = None if "role" in fields else respelled(fields)
    for each in [fields] if messages is None else map(Fields, messages):
        _read(builder, _opened(each))
    return builder.finish() or [(NOTHING, [])]


def parse_message(message: object) -> Step:
    """All that a message says, as one step without number or id."""
    *earlier, step = (step for step, _ in split_message(message))
    for before in reversed(earlier):
        step = replace(
            before if step.role == "tool" else step,
            message="\n".join(filter(None, (before.message, step.message))),
            reasoning="\n".join(filter(None, (before.reasoning, step.reasoning))),
            calls=before.calls + step.calls,
            results=before.results + step.results,
        )
    return step


def parse_call(call: object) -> Call | None:
    """A tool call in any spelling, or just its `name` and `arguments`. None if it names no tool."""
    parsed = StepBuilder().read_call(*open_part(as_json(call)))
    return None if parsed.name == "unnamed" else parsed


def _plain(message: dict[str, Json]) -> Step | None:
    """Most messages are only a text or calls. This gives what `_read` would, in a third of the time."""
    role, text = ROLES.get(as_str(message.get("role")) or ""), message.get("content")
    requests, answered = message.get("tool_calls"), message.get("tool_call_id")
    if role == "tool":
        if requests or not isinstance(answered, str) or not isinstance(text, str) or '"is' in text:
            return None  # The last may be a flag.
        return Step(0, "", role, results=(Result(text, answered or None),), **_details(message))
    if not role or answered or not isinstance(text, str | None) or not isinstance(requests, list | None):
        return None
    calls = tuple(filter(None, map(_plain_call, requests))) if requests else ()
    if requests and len(calls) < len(requests):
        return None
    return Step(0, "", role, text or "", calls=calls, **_details(message))


def _plain_call(request: Json) -> Call | None:
    match request:
        case {"id": str(id), "type": "function", "function": {"name": str(name), "arguments": arguments}}:
            is_all = len(request) == 3 and len(request["function"]) == 2
        case {"id": str(id), "name": str(name), "arguments": arguments}:
            is_all = len(request) == 3
        case _:
            return None
    return Call(id, name, parse_arguments(arguments)) if is_all and name else None


def _opened(fields: Fields) -> Fields:
    """A provider's whole response as the message in it, with the response's usage and stop reason."""
    if "role" in fields:
        return fields
    if fields.get("object") == "response":
        kept = {key: fields.get(key) for key in ("usage", "model", "error", "status", "incomplete_details")}
        return Fields(kept | {"role": "assistant", "content": fields.get("output")})
    # Of several candidates, the first is the reply.
    fields.update(Fields(dig(fields.take("choices", "candidates"), 0)))
    for inner in (fields.get("message"), dig(fields.get("output"), "message"), fields.get("content")):
        if as_dict(inner).keys() & {"role", "parts"}:
            opened = {"role": "assistant", "message": None, "output": None, "content": None}
            return Fields(fields | opened | as_dict(inner))
    if blocked := Fields(fields.take("prompt_feedback")).get("block_reason"):
        fields["finish_reason"] = blocked
    return Fields(fields | {"role": "assistant"}) if fields.get("finish_reason") else fields


def _read(builder: StepBuilder, fields: Fields) -> None:
    speaker = as_str(fields.get("role")) if fields.get("type") != "additional_tools" else None
    kind = open_part(fields)[0] if speaker is None else ""
    if speaker is None and (kind not in ("", "message") or "content" not in fields):
        builder.role = "system" if kind == "compaction" else "agent"
        builder.add_part(fields)
        if builder.is_empty and kind != "reasoning":
            builder.role, builder.details["kind"] = NOTHING.role, NOTHING.kind
        return builder.end_step()
    role = ROLES.get(snake(speaker.strip())) if speaker else "agent"
    builder.role = role or "agent"
    name = as_str(fields.take("name")) or (None if role else speaker)
    first = len(builder.steps)
    content = fields.take("parts") if fields.get("parts") else fields.take("content", "text")
    if content is None and isinstance(fields.get("message"), str):
        content = fields.take("message")
    if answers := as_list(fields.take("tool_responses")):
        for answer in answers:
            builder.add_result("", each := Fields(answer))
            builder.unread.left_over(each)
    elif role == "tool" and not any(map(_is_answer, as_list(content))):
        fields["content"] = content
        builder.add_result("", fields)
    else:
        _read_speech(builder, fields, content)
    details = _details(fields)
    if builder.role == "agent":
        details["stop"] = stop_in(fields)
        if error := fields.take("error_message", "error"):  # A reply that failed says the provider's error.
            builder.add_content(dig(error, "message") or error)
            details["stop"] = details["stop"] or "error"
    builder.details = details | builder.details
    builder.unread.left_over(fields)
    builder.end_step()
    if name and role != "tool":
        builder.steps[first:] = [
            (replace(step, agent=name), unread) for step, unread in builder.steps[first:]
        ]
    return None


def _is_answer(part: Json) -> bool:
    kind = open_part(part)[0]
    return bool(RESULT.fullmatch(kind)) or kind.endswith("approval_response")


def _read_speech(builder: StepBuilder, fields: Fields, content: Json) -> None:
    builder.add_content(content)
    for key in sorted(_BESIDE_CONTENT & fields.keys()):
        if not (value := fields.pop(key)):
            continue
        if key in ("audio", "images"):
            builder.add_content(dig(value, "transcript") or {"type": key.removesuffix("s")})
        elif key == "refusal":
            builder.add_content(value)
            builder.details["stop"] = "refusal"
        elif (
            key == "tool_invocations"
        ):  # Version 4 of the AI SDK has them here, and may repeat them in parts.
            for invocation in as_list(value) if isinstance(content, str) else ():
                builder.add_part({"type": "tool-invocation", "tool_invocation": invocation})
        elif key == "thinking_blocks":
            builder.add_content(None if builder.thoughts else value)  # LiteLLM's copy of the reasoning.
        elif (thought := text_of(value, builder.unread)) not in builder.thoughts:
            builder.thoughts.append(thought)
    listed = []
    requests = fields.take("tool_calls") or dig(fields.get("additional_kwargs"), "tool_calls") or []
    for request in [*(requests if isinstance(requests, list) else [requests]), fields.take("function_call")]:
        if isinstance(request, dict):
            listed.append(builder.read_call("", call := Fields(request)))
            builder.unread.left_over(call)
        elif request:
            builder.unread.unknown("tool_calls", request)
    if listed:  # LangChain keeps a provider's call blocks beside its own list of the same calls.
        known = {key for call in listed for key in (call.id, call.name)}
        builder.calls = [call for call in builder.calls if (call.id or call.name) not in known] + listed


def _details(fields: dict[str, Json]) -> dict[str, Json]:
    """Take out what a message says about itself."""
    details: dict[str, Json] = {}
    for key in sorted(_DETAILS.keys() & fields.keys()):
        if (value := fields.pop(key)) is not None:
            name, convert = _DETAILS[key]
            details[name] = details.get(name) or convert(value)
    if "tokens" in details:
        details["input_tokens"], details["output_tokens"] = details.pop("tokens")
    return details
