"""Qwen Code's sessions: Gemini's messages, on lines that look like Claude Code's."""

from collections.abc import Iterator

from rootstep.model import Run
from rootstep.model.fields import as_dict, as_list, as_string, dig
from rootstep.readers.document import Document, is_plain_name
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import Thread, lines_of

NAME = "qwen-code"


def recognises(document: Document) -> bool:
    return document.any_entry(lambda line: bool(dig(line, "uuid") and dig(line, "message", "parts")))


def read(document: Document) -> Iterator[Run]:
    first = as_dict(document.first)
    session_id = as_string(first.get("sessionId"))
    if first.get("isSidechain") and not document.given and document.open(f"../../chats/{session_id}.jsonl"):
        return
    thread = _read_thread(document)
    for path in document.nearby(f"../subagents/{session_id}/*.jsonl") if is_plain_name(session_id) else ():
        log, meta = document.open(path), document.open(path.with_suffix(".meta.json"))
        if log is None:
            thread.add_missing_file(None, f"the subagent's log {path.name}")
        else:
            call_id = as_string(dig(meta and meta.first, "toolUseId"))
            thread.add_subagent(as_string(dig(log.first, "agentName")), _read_thread(log), call_id)
    yield session_of(thread, document, as_string(first.get("agentId")) or session_id)


def _read_thread(document: Document) -> Thread:
    thread = Thread()
    for line in thread.objects(lines_of(document), unique_by="uuid"):
        thread.at(line.get("uuid"), line.get("timestamp"))
        event = as_dict(dig(line, "systemPayload", "uiEvent"))
        if dig(line, "message", "parts"):
            message = line["message"] | {"model": line.get("model"), "usage": line.get("usageMetadata")}
            if (status := dig(line, "toolCallResult", "status")) in ("error", "cancelled"):
                flag = {"status": "denied" if status == "cancelled" else status}
                message["parts"] = [as_dict(part) | flag for part in as_list(message["parts"])]
            is_typed = line.get("type") == "user" and line.get("provenance", "real_user") == "real_user"
            thread.add_message(message, is_request=is_typed)
        elif line.get("subtype") == "chat_compression":
            summary = dig(line, "systemPayload", "compressedHistory", 0, "parts")
            thread.add_compaction(thread.text_of(summary))
        elif as_string(event.get("event.name")).endswith("api_error"):
            message = as_string(event.get("error_message") or event.get("error"))
            thread.add_provider_error(message, as_string(event.get("error_type")))
        elif line.get("type") != "system" and dig(line, "message", "parts") != []:  # The model sees neither.
            thread.add_unknown(as_string(line.get("type")), line)
    return thread
