"""The sessions of the pi coding agent, and the stream of `pi --mode json`."""

from collections.abc import Iterator

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_string, dig, strings_in
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import Thread, join_lines, lines_of

NAME = "pi"


def recognises(document: Document) -> bool:
    return document.any_entry(
        lambda line: (
            (dig(line, "type") == "session" and {"id", "cwd"} <= line.keys())
            or (dig(line, "type") == "message" and "parentId" in line and bool(dig(line, "message", "role")))
        )
    )


def read(document: Document) -> Iterator[Run]:
    thread, run_id = Thread(), ""
    for line in thread.objects(lines_of(document)):
        thread.at(line.get("id"), line.get("timestamp") or dig(line, "message", "timestamp"))
        match kind := as_string(line.get("type")):
            case "session":
                run_id = run_id or as_string(line.get("id"))
            case "message" | "message_end":
                _read_message(thread, as_dict(line.get("message")))
            case "compaction" | "compaction_end":
                summary = line.get("summary") or dig(line, "result", "summary")
                thread.add_compaction(as_string(summary))
            case "branch_summary" | "custom_message":
                _read_message(thread, line | {"role": "custom"})
            # The stream's other events have no id, and repeat the messages. The model never sees these three.
            case _ if line.get("id") and kind not in ("custom", "label", "session_info"):
                thread.add_unknown(kind, line)
    yield session_of(thread, document, run_id)


def _read_message(thread: Thread, message: dict[str, Json]) -> None:
    if message.get("stopReason") == "aborted":
        if message.get("content"):
            thread.add_message(message | {"errorMessage": None})
        thread.add_interrupt(as_string(message.get("errorMessage")))
    elif message.get("role") in ("user", "assistant", "toolResult"):
        thread.add_message(message | {"details": None})  # Details are for the screen.
    elif message.get("role"):  # Context from pi or an extension, or a command that the user ran.
        said = strings_in([message.get(key) for key in ("sections", "summary", "command", "output")])
        thread.add_note("bookkeeping", join_lines(thread.text_of(message.get("content")), *said))
    else:
        thread.add_damaged()
