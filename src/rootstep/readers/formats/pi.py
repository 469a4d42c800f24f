"""The sessions of the pi coding agent, and the stream of `pi --mode json`."""

from collections.abc import Iterator

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_time, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.fields import as_string, strings_in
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
        step_id, time = as_string(line.get("id")), as_time(line.get("timestamp"))
        match kind := as_string(line.get("type")):
            case "session":
                run_id = run_id or step_id
            case "message" | "message_end":
                _read_message(thread, as_dict(line.get("message")), step_id, time)
            case "compaction" | "compaction_end":
                summary = line.get("summary") or dig(line, "result", "summary")
                thread.add_compaction(as_string(summary), step_id, time)
            case "branch_summary" | "custom_message":
                _read_message(thread, line | {"role": "custom"}, step_id, time)
            # The stream's other events have no id, and repeat the messages. The model never sees these three.
            case _ if step_id and kind not in ("custom", "label", "session_info"):
                thread.add_unknown(kind, line)
    yield session_of(thread, document, NAME, run_id)


def _read_message(thread: Thread, message: dict[str, Json], step_id: str, time: float | None) -> None:
    if message.get("stopReason") == "aborted":
        if message.get("content"):
            thread.add_message(message | {"errorMessage": None}, step_id, time)
        thread.add_interrupt(as_string(message.get("errorMessage")), step_id, time)
    elif message.get("role") in ("user", "assistant", "toolResult"):
        thread.add_message(message | {"details": None}, step_id, time)  # Details are for the screen.
    elif message.get("role"):  # Context from pi or an extension, or a command that the user ran.
        said = strings_in([message.get(key) for key in ("sections", "summary", "command", "output")])
        thread.add_note(
            "bookkeeping", join_lines(thread.text_of(message.get("content")), *said), step_id, time
        )
    else:
        thread.add_damaged()
