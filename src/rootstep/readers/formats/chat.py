"""Message lists in any provider's or framework's spelling: bare, in an envelope, or a message a line."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.messages import content_text, is_message
from rootstep.messages.spelling import Fields
from rootstep.messages.usage import stop_in
from rootstep.model import Effect, Failure, Gap, Json, Run, Step
from rootstep.model.fields import as_bool, as_dict, as_list, as_str, dig
from rootstep.readers.document import Document
from rootstep.readers.executions import join_executions
from rootstep.readers.transcript import read_messages
from rootstep.readers.verdicts import recorded_verdict

NAME = "chat"
GENERIC = True

_LISTS = ("messages", "traj", "input", "contents", "events", "history", "chat_history", "steps")
_REPLY = ("choices", "candidates", "output", "usage", "usage_metadata", "model")
_CONVERSATION = re.compile(r"(?:session|conv|conversation|thread|chat|dialog|dialogue|episode)(?:_id)?")
_EARLIER_TURNS = Gap(
    "missing_history",
    0,
    reason="the request continues a stored response, whose turns are not in the file",
    remedy="Save the whole `input` list, not `previous_response_id`.",
)


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: is_message(entry) or any(map(is_message, _messages(entry)[:20])))


def read(document: Document) -> Iterator[Run]:
    entries = document.entries
    if document.any_entry(is_message) and not document.any_entry(lambda entry: bool(_asked(entry))):
        entries = _conversations(document.in_place)
    return document.read_each(entries, lambda entry, name: chat_run(entry, name, document.source))


def chat_run(saved: Json, fallback_id: str, source: str) -> Run:
    """The run in a list of messages, or in an envelope that holds one."""
    envelope = Fields(saved)
    conversation = read_messages(_messages(saved), normalise=join_executions)
    steps = conversation.steps
    if steps[-1].role == "agent" and (stop := stop_in(envelope) or stop_in(Fields(envelope.get("response")))):
        steps[-1] = replace(steps[-1], stop=stop)
    if envelope.get("previous_response_id"):
        conversation.gaps.append(_EARLIER_TURNS)
    _declare_effects(steps, envelope.get("tools"))
    outcome, score = recorded_verdict(envelope)
    failure = as_str(envelope.get("failure") or dig(envelope, "error", "message"))
    instructions = envelope.take("system", "instructions", "system_instruction")
    return conversation.as_run(
        as_str(envelope.get("id")) or fallback_id,
        source,
        format=NAME,
        outcome=outcome,
        score=score,
        failure=Failure(failure) if failure else None,
        task=content_text(envelope.get("task")),
        task_id=as_str(envelope.get("task_id")),
        suite=as_str(envelope.get("suite")) or as_str(envelope.get("domain")),
        agent=as_str(envelope.take("agent", "model", "model_id", "app_name")),
        instructions=content_text(dig(instructions, "parts") or instructions) or None,
        expected=content_text(envelope.take("expected", "expected_answer", "expected_output")) or None,
    )


def _conversations(messages: list[Json]) -> list[Json]:
    """Messages by the conversation that they name. One that names none belongs with the one before it."""
    groups: dict[str | None, list[Json]] = {}
    name = next(filter(None, map(_conversation_of, messages)), None)
    for message in messages:
        name = _conversation_of(message) or name
        groups.setdefault(name, []).append(message)
    return [{"id": name, "messages": own} for name, own in groups.items()] if len(groups) > 1 else [messages]


def _conversation_of(message: Json) -> str | None:
    fields = Fields(dig(message, "metadata")) | Fields(message)
    # The frameworks that give each request a `run_id` write no `role`.
    keys = [*filter(_CONVERSATION.fullmatch, fields), *(("run_id", "trace_id") if "role" in fields else ())]
    return next(filter(None, (as_str(fields.get(key)) for key in keys)), None)


def _asked(entry: Json) -> list[Json]:
    if not isinstance(entry, dict):
        return list(entry) if isinstance(entry, list | tuple) else []
    # An owner's record about a run has an `input` too, and what `show --json` prints has `steps`.
    if entry.get("kind") == "request_input" or {"schema", "run"} <= entry.keys():
        return []
    entry = as_dict(entry.get("request")) or entry
    lists = [as_list(entry.get(key)) for key in _LISTS]
    # A saved state holds them one level down. Of several such lists, none is known to be the run.
    inner = [own for field in entry.values() if (own := as_list(as_dict(field).get("messages")))]
    lists += inner if len(inner) == 1 and not is_message(entry) else []
    return next((each for each in lists if any(map(is_message, each[:20]))), lists[0])


def _messages(entry: Json) -> list[Json]:
    """The list itself, or a request's messages followed by the reply that was saved with them."""
    asked, reply = _asked(entry), Fields(as_dict(dig(entry, "response")) or entry)
    replied: list[Json] = []
    if any(map(is_message, as_list(reply.get("output")))):
        replied = reply["output"]
    elif reply.get("choices") or reply.get("candidates") or dig(reply, "output", "message"):
        replied = [{key: reply.get(key) for key in _REPLY}]
    elif reply.get("role") == "assistant":
        replied = [{key: reply.get(key) for key in ("role", "content", "tool_calls", *_REPLY)}]
    if replied and isinstance(question := dig(entry, "input"), str):
        asked = [{"role": "user", "content": question}]
    return [*asked, *replied]


def _declare_effects(steps: list[Step], tools: Json) -> None:
    """Give each call the effect that its tool's MCP annotations declare."""
    effects: dict[str | None, Effect] = {}
    for tool in map(as_dict, as_list(tools)):
        definition = tool | as_dict(tool.get("function"))
        if effect := _effect(definition.get("annotations")):
            effects[as_str(definition.get("name"))] = effect
    for position, step in enumerate(steps if effects else ()):
        calls = (replace(call, effect=effects.get(call.name)) for call in step.calls)
        steps[position] = replace(step, calls=tuple(calls))


def _effect(annotations: Json) -> Effect | None:
    read_only, destructive = (as_bool(dig(annotations, hint)) for hint in ("readOnlyHint", "destructiveHint"))
    if read_only:
        return "read"
    if destructive:
        return "irreversible"
    return None if read_only is None else "write"
