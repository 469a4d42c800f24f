"""The sessions that `opencode export` writes, and the stream of `opencode run --format json`."""

from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from rootstep.model import Gap, Json, Run
from rootstep.model.fields import as_dict, as_int, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import Thread, lines_of
from rootstep.readers.logs.tools import make_result

NAME = "opencode"

_MARKERS = ("step-start", "step-finish", "snapshot", "patch", "agent", "retry", "compaction")
_INLINED = ("text/plain", "application/x-directory")
"""Attachments that the model gets as synthetic text, which is in the same message."""


def recognises(document: Document) -> bool:
    return document.any_entry(
        lambda each: (
            {"info", "parts"} <= as_dict(dig(each, "messages", 0) or each).keys()
            or bool(dig(each, "sessionID") and (dig(each, "part", "type") or dig(each, "error", "name")))
        )
    )


def read(document: Document) -> Iterator[Run]:
    thread, records = Thread(), lines_of(document)
    first = as_dict(document.entries[0])
    thread.awaits_prompt = "sessionID" in first
    for message in thread.objects(
        _streamed(records) if "sessionID" in first else first.get("messages", records)
    ):
        _read_message(thread, as_dict(message.get("info")), list(thread.objects(message.get("parts"))))
    run_id = as_string(first.get("sessionID") or dig(first, "info", "sessionID") or dig(first, "info", "id"))
    yield session_of(thread, document, run_id)


def _streamed(events: list[Json]) -> list[Json]:
    """Group a stream's parts into the messages that an export has. A torn line stays None."""
    messages: list[Json] = []
    for message_id, group in groupby(events, lambda event: dig(event, "part", "messageID")):
        own = list(group)
        info = {"id": message_id, "role": "assistant", "time": {"created": dig(own, 0, "timestamp")}}
        info |= as_dict(dig(own, -1, "part")) if dig(own, -1, "type") == "step_finish" else {}
        parts = [event and event["part"] for event in own if event is None or dig(event, "part")]
        messages.append({"info": info | {"error": dig(own, -1, "error")}, "parts": parts})
    return messages


def _read_message(thread: Thread, info: dict[str, Json], parts: list[dict[str, Json]]) -> None:
    thread.at(info.get("id"), dig(info, "time", "created"))
    tools = [part for part in parts if part.get("type") == "tool"]
    shown = (part for part in parts if part.get("mime") not in _INLINED)
    said = [part for part in shown if part.get("type") not in ("tool", *_MARKERS)]
    added = [part for part in said if part.get("synthetic")] if info.get("role") == "user" else []
    said = [part for part in said if part not in added]
    tokens = as_dict(info.get("tokens"))
    message = {
        "role": info.get("role"),
        "content": said,
        "tool_calls": [
            {"id": part.get("callID"), "name": part.get("tool"), "arguments": dig(part, "state", "input")}
            for part in tools
        ],
        "model": info.get("modelID"),
        "usage": tokens | {f"cache_{way}": dig(tokens, "cache", way) for way in ("read", "write")},
        "cost": info.get("cost"),
        "finish_reason": info.get("finish") or info.get("reason"),
    }
    if info.get("summary") is True:
        thread.add_compaction("\n".join(step.text for step in thread.parse(message)))
    elif said or tools or (info.get("role") == "assistant" and parts and not info.get("error")):
        thread.add_message(message)
    if added:
        thread.add_message({"role": "user", "content": added}, is_request=False)
    for part in tools:
        _read_result(thread, part, as_dict(part.get("state")))
    name, text = as_string(dig(info, "error", "name")), as_string(dig(info, "error", "data", "message"))
    if name == "MessageAbortedError":
        thread.add_interrupt(text)
    elif name:
        thread.add_provider_error(text or name, name)


def _read_result(thread: Thread, part: dict[str, Json], state: dict[str, Json]) -> None:
    if state.get("status") in ("pending", "running"):
        return
    tool, call_id = as_string(part.get("tool")), as_string(part.get("callID"))
    text = thread.text_of(state.get("output") or state.get("error")) + thread.text_of(
        state.get("attachments")
    )
    result = make_result(tool, call_id, text, failed=state.get("status") == "error")
    thread.at(part.get("id"), dig(state, "time", "end"))
    thread.add_result(replace(result, exit_code=as_int(dig(state, "metadata", "exit"))))
    if tool == "task" and (child := as_string(dig(state, "metadata", "sessionId"))):
        reason = f"the subagent's session {child} is exported apart"
        thread.add_gap(Gap("missing_file", reason=reason, remedy="Read it with `opencode export`."))
