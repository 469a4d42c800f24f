"""Finds the messages in a span's recorded input or output, which may be wrapped, flattened or cut."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec.structs import replace

from rootstep.messages import split_message
from rootstep.messages.frameworks import langchain
from rootstep.messages.parser import NOTHING
from rootstep.model import Json, Step, as_text
from rootstep.model.fields import as_dict, as_list, as_str
from rootstep.readers.spans.marks import CUT, WITHHELD, decode, is_cut_json, is_whole, unread_marks
from rootstep.readers.spans.operation import Messages

_ROLES = {"user", "human", "assistant", "ai", "model", "agent", "system", "developer", "tool", "function"}
_PLAIN_ROLES = ("user", "assistant", "tool", "system")
_FLAT_SPEAKER = re.compile(r"^(System|Human|AI|Tool): ", re.MULTILINE)
_LISTS = ("messages", "input", "contents", "prompts", "prompt", "output")
_MAX_DEPTH = 8
_PARSED: ContextVar[dict[str, tuple[Step, ...]]] = ContextVar("parsed")


@contextmanager
def parsing_once() -> Iterator[None]:
    """Parses each message only once within this block, though each request repeats those before it."""
    token = _PARSED.set({})
    try:
        yield
    finally:
        _PARSED.reset(token)


def read_messages(payload: Json, role: str) -> Messages | None:
    """The messages in a recorded input or output. `role` is that of bare text. None if nothing is there."""
    if isinstance(payload, str) and role == "user" and payload[:1] in "[{" and is_cut_json(payload):
        payload += CUT
    value = decode(payload)
    if value in (None, "", WITHHELD, {}, []):
        return None
    cut = isinstance(payload, str) and payload.endswith(CUT)
    messages = list(_find(value, role, 0))
    if cut and value is not payload and messages and messages[-1].get("bare"):
        messages.pop()  # What is left of a message, or of the fields before the first one.
        if not messages:
            return None
    if cut and messages:
        messages[-1] = _with_cut_content(messages[-1])
    steps = [step for message in messages for step in _remembered_steps(message)]
    if cut and steps and steps[-1].results and not steps[-1].results[0].text:
        # The cut came before the result's text, which must not pass for an empty one.
        steps[-1] = replace(steps[-1], results=(replace(steps[-1].results[0], text=CUT),))
    return Messages(tuple(steps), cut)


def _with_cut_content(message: dict[str, Json]) -> dict[str, Json]:
    """Drops a last block that was cut before its text began, which would be read as data."""
    blocks = message.get("content")
    if isinstance(blocks, list) and all(
        isinstance(b, dict) and b.keys() <= {"type", CUT} for b in blocks[-1:]
    ):
        return {**message, "content": blocks[:-1] or CUT}
    return message


def holds_messages(value: Json) -> bool:
    """Whether a decoded value holds messages, and not merely some text or data."""
    return any(not message.get("bare") for message in _find(value, "user", 0))


def langchain_message(value: Json) -> dict[str, Json] | None:
    """A LangChain message in any of its three serialisations, as a Chat message."""
    messages = langchain(as_dict(value))
    return messages[0] if messages else None


def _find(value: Json, role: str, depth: int) -> Iterator[dict[str, Json]]:
    if depth < _MAX_DEPTH and isinstance(value, list):
        if len(value) == 2 and all(isinstance(item, str) for item in value) and value[0] in _ROLES:
            yield {"role": value[0], "content": value[1]}
        else:
            for item in value:
                if depth + 1 < _MAX_DEPTH and isinstance(item, dict) and item.get("role") in _PLAIN_ROLES:
                    yield item  # By far the commonest, so it is spared the search.
                else:
                    yield from _find(item, role, depth + 1)
    elif depth < _MAX_DEPTH and isinstance(value, dict):
        yield from _find_in_object(value, role, depth + 1)
    elif isinstance(value, str) and role == "user" and _FLAT_SPEAKER.match(value):
        yield from _unflatten(value)
    elif value is not None:
        yield {"role": role, "content": as_text(value), "bare": True}


def _find_in_object(value: dict[str, Json], role: str, depth: int) -> Iterator[dict[str, Json]]:
    kind = as_str(value.get("type")) or ""
    if CUT in as_text(value.get("role")):
        yield from [{**value, "role": role}] if role != "user" else []
    elif "role" in value or kind == "reasoning" or kind.endswith(("_call", "_call_output")):
        yield value
    elif message := langchain_message(value):
        yield message
    elif choices := as_list(value.get("choices") or value.get("generations") or value.get("candidates")):
        choice = as_dict((as_list(choices[0]) or choices)[0])
        found = _find(choice.get("message") or choice.get("content") or choice.get("text"), role, depth)
        reason = choice.get("finish_reason") or choice.get("finishReason")
        yield from (message | {"finish_reason": reason} if reason else message for message in found)
    elif isinstance(value.get("message"), dict):
        yield from _find(value["message"], role, depth)
    elif key := next((key for key in _LISTS if value.get(key)), None):
        if role == "user" and (system := value.get("system") or value.get("instructions")):
            yield {"role": "system", "content": system}
        yield from _find(value[key], role, depth)
    elif "args" in value and "kwargs" in value:
        yield from _find(value["kwargs"] or value["args"], role, depth)
    elif "content" in value or "tool_calls" in value:
        yield {**value, "role": role, "bare": role == "user"}
    elif value:
        yield {"role": role, "content": as_text(value.get("text") or value), "bare": True}


def _unflatten(prompt: str) -> Iterator[dict[str, Json]]:
    """Splits LangChain's `get_buffer_string`: a speaker starts each line, and calls follow as a list."""
    pieces = _FLAT_SPEAKER.split(prompt)[1:]
    for speaker, piece in zip(pieces[::2], pieces[1::2], strict=True):
        text, calls = piece.removesuffix("\n"), []
        if speaker == "AI" and (start := text.find("[{'")) >= 0 and (calls := python_list(text[start:])):
            text = text[:start]
        yield {"role": speaker.lower(), "content": text, "tool_calls": calls}


def python_list(text: str) -> list[Json]:
    """A list of calls that a framework printed with `str`. Empty if the text is anything else."""
    try:
        return as_list(ast.literal_eval(text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return []


def _remembered_steps(message: dict[str, Json]) -> tuple[Step, ...]:
    parsed, key = _PARSED.get({}), repr(message)
    if key not in parsed:
        parsed[key] = tuple(_steps(message))
    return parsed[key]


def _steps(message: dict[str, Json]) -> Iterator[Step]:
    """A message as steps, with each result in a step of its own."""
    if "role" in message:
        role = as_str(message["role"])
        if role is None or not message.get("parts", True):
            return
        # Langfuse's LangChain handler puts the tool's name in the role's place.
        message = message | {"role": role if role.lower() in _ROLES else "tool", "bare": None}
        if (calls := message.get("tool_calls")) and not isinstance(calls, list):
            message |= {"tool_calls": None, "unreadable_calls": calls if is_whole(calls) else None}
        if role == "tool" and "parts" in message:  # A cut may have taken a part's type.
            message["parts"] = [
                {"type": "tool_call_response"} | as_dict(p) for p in as_list(message["parts"])
            ]
    for step, gaps in split_message(message, missing=WITHHELD):
        unread = unread_marks(gap for gap in gaps if CUT not in gap.reason)
        results = [
            Step(0, "", "tool", results=(replace(r, text=r.text + unread, call=_whole(r.call)),))
            for r in step.results
        ]
        named = (call for call in step.calls if call.name != "unnamed" and CUT not in call.name)
        calls = tuple(replace(call, id=_whole(call.id) or "") for call in named)
        said = replace(step, message=step.message + unread, calls=calls, results=())
        spoken = [] if step.role == "tool" or (step == NOTHING and not unread) else [said]
        answered = {result.call for result in step.results}
        later = tuple(call for call in calls if call.id not in answered)
        if step.role == "agent" and results and 0 < len(later) < len(calls):
            # The model had read what the provider's own tools found before it made these calls.
            hosted = tuple(call for call in calls if call.id in answered)
            yield from (
                replace(said, calls=hosted),
                *results,
                Step(0, "", "agent", calls=later, stop=step.stop),
            )
        else:
            yield from spoken + results if step.role == "agent" else results + spoken


def _whole(call_id: str | None) -> str | None:
    return None if call_id and CUT in call_id else call_id


def tool_content(answer: Json) -> Json:
    """A tool's answer without the envelope that MCP puts around its content blocks."""
    blocks = as_list(as_dict(answer).get("content"))
    return blocks if blocks and all("type" in as_dict(block) for block in blocks) else answer
