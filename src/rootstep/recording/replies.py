"""Gathers a model's reply from the events of a stream. Whatever is whole goes to the message parser.

Events are only read, by field name, so no SDK is imported and plain dicts work as well.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rootstep.messages import parse_arguments, split_message, stop_of, token_counts
from rootstep.messages.parser import NOTHING
from rootstep.messages.spelling import as_json
from rootstep.model import Gap, Json, Result

_MAX_CALLS = 1000
_TEXT_EVENTS = ("output_text.delta", "refusal.delta")
_THOUGHT_EVENTS = ("reasoning_summary_text.delta", "reasoning_text.delta")
_CALL_EVENTS = ("function_call_arguments.delta", "custom_tool_call_input.delta")


def _get(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def has_stopped(response: Any) -> bool:
    """Whether the model has said why it stopped."""
    choices = _get(response, "choices") or ()
    return bool(_get(response, "stop_reason")) or any(_get(choice, "finish_reason") for choice in choices)


def _is_error_body(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() == {"error"} and bool(_get(part, "error", "message"))


class PendingCall:
    """A call that is being streamed, with its result if the provider ran it."""

    def __init__(self) -> None:
        self.id: str | None = None
        self.name = ""
        self.given: Json = None
        self.fragments: list[str] = []
        self.result: Result | None = None
        self.is_whole = False

    @property
    def arguments(self) -> Json:
        """An object, or the text as far as it came."""
        return parse_arguments("".join(self.fragments) or self.given)


class Reply:
    """What a model has answered so far, up to a number of characters."""

    def __init__(self, max_chars: int, on_event: Callable[[str, str | None, int | None], None]) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: dict[object, PendingCall] = {}
        self.details: dict[str, Any] = {}
        self.unread: Counter[Gap] = Counter()
        self.omitted_chars = 0
        self.is_streamed = False
        self.is_whole = False
        """The model has said why it stopped."""
        self.will_say_why = False
        """It comes in a protocol that says why the model stopped, so it is cut short until then."""
        self._told: set[object] = set()
        """The places in the reply whose text has come."""
        self._has_begun = False
        self._chars_left = max_chars
        self._on_event = on_event

    def absorb(self, part: Any) -> None:
        """Take some text, an event of a stream, or a whole reply."""
        kind = _get(part, "type")
        kind = kind if isinstance(kind, str) else ""
        choices = _get(part, "choices")
        if part is None or isinstance(part, str):
            self._keep(self.text, part)
        elif kind == "chunk":
            self._has_begun = True
            self.absorb(_get(part, "chunk"))
        elif kind == "error" or isinstance(part, Exception) or _is_error_body(part):
            error = _get(part, "error") or part
            self._fail(error, type(part).__name__ if isinstance(part, Exception) else "failed")
            self._say(str(part) if isinstance(part, Exception) else _get(error, "message"))
        elif choices is not None and all(_get(choice, "message") is None for choice in choices):
            self.will_say_why = True
            self._note(part)
            for choice in choices:
                if not _get(choice, "index"):  # Of several candidates, the first is the reply.
                    self._chat_delta(_get(choice, "delta"), _get(choice, "finish_reason"))
        elif kind == "AIMessageChunk":
            self._langchain_chunk(as_json(part))
        elif kind.startswith("response."):
            self.will_say_why = True
            self._response_event(kind.removeprefix("response."), part)
        elif kind.startswith(("message_", "content_block_")):
            self._has_begun = self.will_say_why = True
            self._anthropic_event(kind, part)
        elif not (kind and self._has_begun):  # An SDK's helper repeats each event in words of its own.
            self._note(part)
            self._take(part)
            if _get(part, "object") == "response" and _get(part, "status") in ("queued", "in_progress"):
                self.will_say_why = True
            else:
                self._complete()

    @property
    def breaks_off(self) -> bool:
        """Whether its text ends with no word of why. Half a call, or no reply at all, shows by itself."""
        has_ended = self.is_whole or self.details.get("stop") or not self.will_say_why
        return not has_ended and bool(self.text) and all(call.is_whole for call in self.calls.values())

    def _chat_delta(self, delta: Any, reason: object) -> None:
        rest = {key: value for key, value in (as_json(delta) or {}).items() if value and key != "role"}
        self._keep(self.text, rest.pop("content") if isinstance(rest.get("content"), str) else None)
        old_call = [{"function": rest.pop("function_call")}] if "function_call" in rest else []
        for call in rest.pop("tool_calls", old_call):
            detail = call.get("function") or call.get("custom") or call
            pending = self._call(call.get("index"), call.get("id"), detail.get("name"))
            self._fragment(pending, detail.get("arguments") or detail.get("input") or detail.get("args"))
        if rest:
            self._take(rest | {"role": "assistant"})
        if reason:
            self._complete(reason)

    def _langchain_chunk(self, chunk: dict[str, Json]) -> None:
        """Add a chunk's text and fragments. Its `tool_calls` and call blocks only repeat the fragments."""
        self._chat_delta({"tool_calls": chunk.get("tool_call_chunks")}, None)
        if isinstance(content := chunk.get("content"), list):
            content = [part for part in content if not {"input", "partial_json", "arguments"} & {*part}]
        extra = (chunk.get("additional_kwargs") or {}) | {"tool_calls": None, "function_call": None}
        blank = {"tool_calls": None, "invalid_tool_calls": None, "additional_kwargs": extra}
        self._take(chunk | blank | {"content": content})
        if chunk.get("chunk_position") == "last":
            self._complete()

    def _response_event(self, kind: str, event: Any) -> None:
        index = _get(event, "output_index")
        if kind in _TEXT_EVENTS or kind in _THOUGHT_EVENTS:
            self._keep(self.text if kind in _TEXT_EVENTS else self.reasoning, _get(event, "delta"))
            self._told.add(index)
        elif kind in _CALL_EVENTS:
            self._fragment(self._call(index), _get(event, "delta"))
        elif kind == "output_item.added" and _get(event, "item", "call_id"):
            self._take(_get(event, "item"), index)
        elif kind == "output_item.done":
            self._end_item(index, _get(event, "item"))
        elif (response := _get(event, "response")) is not None:
            self._note(response)
            if kind in ("completed", "incomplete", "failed", "cancelled"):
                for index, item in enumerate(_get(response, "output") or ()):
                    if index not in self._told:
                        self._end_item(index, item)
            if kind in ("completed", "incomplete"):
                self._complete(stop_of(_get(response, "incomplete_details", "reason")) or kind)

    def _end_item(self, index: object, item: Any) -> None:
        self._take(item, index)
        self._told.add(index)
        if index in self.calls:
            self._aggregate(self.calls[index])

    def _anthropic_event(self, kind: str, event: Any) -> None:
        index, delta = _get(event, "index"), _get(event, "delta")
        if kind == "message_start":
            self._note(_get(event, "message"))
        elif kind == "content_block_start" and _get(event, "content_block", "type") != "compaction":
            self._take(_get(event, "content_block"), index)
        elif kind == "content_block_delta" and _get(delta, "type") == "input_json_delta":
            if index in self.calls:
                self._fragment(self.calls[index], _get(delta, "partial_json"))
        elif kind == "content_block_delta":
            self._keep(self.text, text := _get(delta, "text") or _get(delta, "content"))
            self._keep(self.reasoning, thought := _get(delta, "thinking"))
            if not (text or thought or _get(delta, "citation")):
                self._take(delta)
        elif kind == "content_block_stop" and index in self.calls:
            self._aggregate(self.calls[index])
        elif kind == "message_delta":
            self._note(event)
            self._complete(_get(delta, "stop_reason"))

    def _take(self, whole: object, index: object = None) -> None:
        """Add a message, or the item at one place in the reply."""
        parsed = split_message(whole)
        if parsed[0][0] == NOTHING and not self.is_streamed:  # A structured reply.
            parsed = split_message({"role": "assistant", "content": whole})
        for step, gaps in parsed:
            if index is None or index not in self._told:
                self._keep(self.text, step.message)
                self._keep(self.reasoning, step.reasoning)
            for call in step.calls:
                self._call(object() if index is None else index, call.id, call.name).given = call.arguments
            for result in step.results:
                if asker := next((call for call in self.calls.values() if call.id == result.call), None):
                    asker.result = result
                else:
                    self._keep(self.text, result.text)
            self._count(step.model, step.input_tokens, step.output_tokens)
            self.details["stop"] = step.stop or self.details.get("stop")
            if len(self.unread) < _MAX_CALLS:
                self.unread.update({replace(gap, size=None): gap.size or 1 for gap in gaps})

    def _note(self, response: Any) -> None:
        usage = _get(response, "usage")
        self._count(_get(response, "model"), *(token_counts(as_json(usage)) if usage else (None, None)))
        self.details["request"] = _get(response, "id") or self.details.get("request")
        status = _get(response, "status")
        if status == "failed" or (status == "cancelled" and _get(response, "object") == "response"):
            self._fail(_get(response, "error"), status)
            if self.is_streamed:
                self._say(_get(response, "error", "message"))

    def _count(self, model: object, input_tokens: int | None, output_tokens: int | None) -> None:
        most = max(input_tokens or 0, self.details.get("input_tokens", 0))
        found = {"model": model, "input_tokens": most, "output_tokens": output_tokens}
        self.details.update((name, value) for name, value in found.items() if value)

    def _fail(self, error: Any, code: str) -> None:
        self.details |= {"stop": "error", "error_code": _get(error, "code") or _get(error, "type") or code}

    def _say(self, complaint: object) -> None:
        self._keep(self.text, complaint and ("\n" if self.text else "") + str(complaint))

    def _call(self, index: object, call_id: str | None = None, name: str | None = None) -> PendingCall:
        # Some servers give every call the same index, so a new id is a new call.
        if call_id and index in self.calls and self.calls[index].id not in (None, call_id):
            self.calls[object()] = self.calls.pop(index)
        call = self.calls.get(index) or PendingCall()
        if len(self.calls) < _MAX_CALLS:
            self.calls[index] = call
        call.id, call.name = call_id or call.id, name or call.name
        return call

    def _fragment(self, call: PendingCall, text: object) -> None:
        if text and isinstance(text, str):
            self._keep(call.fragments, text)
            # Only its size: a secret that is split over fragments could not be redacted.
            self._on_event("fragment", call.id, len(text))
        elif text:
            call.given = text

    def _aggregate(self, call: PendingCall) -> None:
        if not call.is_whole:
            call.is_whole = True
            self._on_event("aggregated", call.id, None)

    def _complete(self, reason: object = None) -> None:
        self.is_whole = True
        self.details["stop"] = stop_of(reason) or self.details.get("stop")
        for call in self.calls.values():
            self._aggregate(call)

    def _keep(self, parts: list[str], text: object) -> None:
        if text and isinstance(text, str):
            if self._chars_left > 0:
                self._chars_left -= len(text)
                parts.append(text)
            else:
                self.omitted_chars += len(text)
