"""Gemini CLI sessions: one JSON object, JSON Lines that update earlier lines, or the headless stream."""

from collections.abc import Iterator
from pathlib import Path

from rootstep.model import Gap, Json, Run
from rootstep.model.fields import as_dict, as_dicts, as_int, as_string, dig
from rootstep.readers.document import Document, is_plain_name
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.subagents import MAX_DEPTH
from rootstep.readers.logs.thread import UNFINISHED, Thread, join_lines, lines_of
from rootstep.readers.logs.tools import is_refusal, is_shell

NAME = "gemini-cli"

_INJECTED = ("<session_context>", "<hook_context>", "This is the Gemini CLI. We are setting up", "System: ")
_REFERENCED_FILES = "--- Content from referenced files ---"
_REWIND = {"type": "info", "content": "The user rewound the conversation to an earlier message."}
_NO_EXIT_CODE = Gap(
    "truncated", reason="the stream has no exit codes", remedy="Give the session's own log, which has them."
)


def recognises(document: Document) -> bool:
    return _is_stream(document) or any(
        ("sessionId" in line and "projectHash" in line) or (line.get("type") == "gemini" and "id" in line)
        for line in as_dicts(document.records[:20])
    )


def _is_stream(document: Document) -> bool:
    return dig(document.first, "type") == "init" and {"session_id", "model"} <= as_dict(document.first).keys()


def read(document: Document) -> Iterator[Run]:
    header = as_dict(document.first)
    session_id = as_string(header.get("sessionId") or header.get("session_id"))
    if not document.given and _is_read_elsewhere(document, header):
        return
    is_stream = _is_stream(document)
    thread = _read_stream(document) if is_stream else _read_session(document, document, {session_id}, 0)
    if any(not (each.status or each.exit_code) for each in thread.last.results):
        thread.add_gap(UNFINISHED)  # A headless session does not record the provider's error that ended it.
    yield session_of(thread, document, session_id)


def _read_stream(document: Document) -> Thread:
    thread = Thread()
    for event in thread.objects(lines_of(document)):
        kind, call_id = as_string(event.get("type")), as_string(event.get("tool_id"))
        error = as_string(dig(event, "error", "message"))
        thread.at(None, event.get("timestamp"))
        if event.get("delta") and thread.last.role == "agent":
            thread.entries[-1].amend(message=thread.last.message + thread.text_of(event.get("content")))
        elif kind == "message":
            thread.add_message(event)
        elif kind == "tool_use":
            thread.add_call(call_id, event.get("tool_name"), event.get("parameters"))
        elif kind == "tool_result":
            text = thread.text_of(event.get("output")) or error
            thread.add_output(call_id, text, failed=event.get("status") == "error")
            if is_shell(thread.tool_of(call_id)):
                thread.add_gap(_NO_EXIT_CODE)
        elif error or kind == "error":
            thread.add_error(error or as_string(event.get("message")))
        else:
            thread.add_unknown(kind, event | {"stats": None})
    return thread


def _is_read_elsewhere(document: Document, header: dict[str, Json]) -> bool:
    path = Path(document.source).absolute()
    if path.suffix == ".json" and document.open(f"{path.name}l"):
        return True  # Resuming an old session copies it into the newer format.
    if header.get("kind") != "subagent":
        return False
    # A subagent's folder is named for its parent, whose file name ends in the start of that name.
    patterns = [f"../*{path.parent.name[:8]}.json*"] if is_plain_name(path.parent.name) else []
    parents = (
        document.open(other) for pattern in (*patterns, "*.json*") for other in document.nearby(pattern)
    )
    own_id = as_string(header.get("sessionId"))
    return any(parent and own_id in _started_agents(_messages(parent)) for parent in parents)


def _read_session(document: Document, top: Document, taken: set[str], depth: int) -> Thread:
    thread = Thread()
    messages = _messages(document)
    answered: set[str] = set()
    for message in thread.objects(messages):
        _read_message(thread, message, answered)
    folder = as_string(as_dict(document.first).get("sessionId"))
    for agent_id, call in _started_agents(messages).items():
        if agent_id in taken:
            continue
        taken.add(agent_id)
        names = (
            f"{place}{agent_id}{ending}" for place in (f"{folder}/", "") for ending in (".jsonl", ".json")
        )
        log = next(filter(None, map(top.open, names)), None) if depth < MAX_DEPTH else None
        call_id = as_string(call.get("id"))
        if log is None:
            thread.add_missing_file(call_id, f"the session of subagent {agent_id}")
        else:
            name = as_string(as_dict(call.get("args")).get("agent_name") or call.get("name"))
            thread.add_subagent(name, _read_session(log, top, taken, depth + 1), call_id)
    return thread


def _started_agents(messages: list[Json]) -> dict[str, dict[str, Json]]:
    calls = (call for message in as_dicts(messages) for call in as_dicts(message.get("toolCalls")))
    return {agent_id: call for call in calls if (agent_id := as_string(call.get("agentId")))}


def _messages(document: Document) -> list[Json]:
    """Return each message in its last form. Those that were rewound or compressed stay: they happened."""
    messages: dict[str | int, Json] = {}

    def put(message: Json) -> None:
        messages[as_string(as_dict(message).get("id")) or len(messages)] = message

    for line in lines_of(document):
        record = as_dict(line)
        if "sessionId" in record:
            listed = record.get("messages") or []
            for message in listed if isinstance(listed, list) else [None]:
                put(message)
        elif "$set" in record:
            for message in as_dicts(as_dict(record["$set"]).get("messages")):
                if as_string(message.get("id")) not in messages:
                    put(message)
        elif "$patch" in record:
            patch = as_dict(record["$patch"])
            for update in (patch, *as_dicts(patch.get("updates"))):
                if known := as_dict(messages.get(as_string(update.get("id")))):
                    put(_patched(known, update))
        elif "$rewindTo" in record:
            put(_REWIND)
        elif not any(key.startswith("$") for key in record):  # Any other operator only updates the metadata.
            put(line)
    return list(messages.values())


def _patched(message: dict[str, Json], update: dict[str, Json]) -> dict[str, Json]:
    # Patches also mask old outputs to save context, so they only fill in what is missing.
    results = {as_string(call.get("id")): call.get("result") for call in as_dicts(update.get("toolCalls"))}
    calls = [
        {**call, "result": call.get("result") or results.get(as_string(call.get("id")))}
        for call in as_dicts(message.get("toolCalls"))
    ]
    return {**message, "content": message.get("content") or update.get("content"), "toolCalls": calls}


def _read_message(thread: Thread, message: dict[str, Json], answered: set[str]) -> None:
    thread.at(message.get("id"), message.get("timestamp"))
    kind = as_string(message.get("type"))
    if kind == "gemini":
        _read_reply(thread, message, answered)
        return
    if kind not in ("user", "info", "warning", "error"):
        thread.add_unknown(kind, message)
        return
    responses = _responses(message.get("content"))
    for response in responses:
        if (call_id := as_string(response.get("id"))) and call_id not in answered:
            _add_result(thread, {**response, "result": [{"functionResponse": response}]}, answered)
    text = _text(thread, message.get("content"))
    if "<state_snapshot>" in text or (kind == "info" and text.startswith("Chat history compressed")):
        thread.add_compaction(text)
    elif kind == "error":
        thread.add_error(text)
    elif kind == "info" and text.startswith(("Request cancelled", "User cancelled")):
        thread.add_interrupt(text)
    elif kind == "user" and not responses and not text.startswith(_INJECTED):
        request = text.partition(_REFERENCED_FILES)[0].strip()
        thread.add_user(text, request)
    elif text:
        thread.add_note("bookkeeping", text)


def _read_reply(thread: Thread, message: dict[str, Json], answered: set[str]) -> None:
    calls, tokens = list(thread.objects(message.get("toolCalls"))), as_dict(message.get("tokens"))
    thoughts = (
        each.get(key) for each in as_dicts(message.get("thoughts")) for key in ("subject", "description")
    )
    written = sum(as_int(tokens.get(key)) or 0 for key in ("output", "thoughts")) or None
    said = {
        "role": "model",
        "content": message.get("content"),
        "reasoning": join_lines(*map(as_string, thoughts)),
        "tool_calls": [{key: call.get(key) for key in ("id", "name", "args")} for call in calls],
        "usage": {"input": tokens.get("input"), "output": written},
    }
    thread.add_message(said | {"model": message.get("model")})
    for call in calls:
        if call.get("result") or call.get("status") in ("error", "cancelled"):
            thread.at(call.get("id") and f"{call['id']}.result", call.get("timestamp"))
            _add_result(thread, call, answered)


def _text(thread: Thread, content: Json) -> str:
    """Return the text of parts, other than calls' responses, which are also recorded apart."""
    parts = content if isinstance(content, list) else [content]
    others = [part for part in parts if not dig(part, "functionResponse")]
    return join_lines(*(step.text for step in thread.parse({"role": "user", "parts": others})))


def _responses(parts: Json) -> list[dict[str, Json]]:
    parts = [parts] if isinstance(parts, dict) else as_dicts(parts)
    return [as_dict(part["functionResponse"]) for part in parts if "functionResponse" in part]


def _add_result(thread: Thread, call: dict[str, Json], answered: set[str]) -> None:
    responses = [as_dict(each.get("response")) for each in _responses(call.get("result"))]
    texts = [thread.text_of(each.get("error") or each.get("output", each or None)) for each in responses]
    text = join_lines(*texts, _text(thread, call.get("result"))) or as_string(call.get("resultDisplay"))
    failed = call.get("status") == "error" or any(response.get("error") for response in responses)
    stopped = call.get("status") == "cancelled" or (
        is_shell(as_string(call.get("name"))) and is_refusal(text)
    )
    answered.add(call_id := as_string(call.get("id")))
    thread.add_output(call_id, text, failed=failed, refused=stopped)
