"""The event stream of `codex exec --json`."""

from collections.abc import Iterator

from rootstep.model import Json, Run, Step, as_text
from rootstep.model.fields import as_dict, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.codex_items import read_item
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import UNFINISHED, Thread, lines_of

NAME = "codex-exec"


def recognises(document: Document) -> bool:
    return document.any_entry(lambda line: dig(line, "type") in ("thread.started", "item.completed"))


def read(document: Document) -> Iterator[Run]:
    thread, run_id, ended = Thread(), "", True
    started: set[str] = set()
    for event in thread.objects(lines_of(document)):
        match kind := as_string(event.get("type")):
            case "thread.started":
                run_id = run_id or as_string(event.get("thread_id"))
            case "turn.started":
                thread.awaits_prompt, ended = True, False
            case "item.started" | "item.updated" | "item.completed":
                _read_item(thread, as_dict(event.get("item")), started, completed=kind == "item.completed")
            case "turn.completed":
                ended = True
            case "turn.failed" | "error":
                message = as_string(dig(event, "error", "message") or event.get("message"))
                ended = ended or kind == "turn.failed"
                if not thread.entries or thread.last.message != message:
                    thread.add_provider_error(message, None)
    if not ended:
        thread.add_gap(UNFINISHED)
    yield session_of(thread, document, run_id)


def _read_item(thread: Thread, item: dict[str, Json], started: set[str], completed: bool) -> None:
    kind, text = as_string(item.get("type") or item.get("item_type")), as_string(item.get("text"))
    if made := read_item(item | {"type": kind}, thread):
        call, result = made
        if call.id not in started:
            thread.add_reply(Step(0, "", "agent", calls=(call,)))
            started.add(call.id)
        if completed:
            thread.add_result(result)
            started.remove(call.id)  # A resumed thread counts its items from zero again.
    elif not completed:
        return
    elif kind in ("agent_message", "assistant_message", "plan"):
        thread.add_reply(Step(0, "", "agent", text))
    elif kind == "reasoning":
        thread.add_reply(Step(0, "", "agent", reasoning=text))
    elif kind in ("error", "todo_list"):  # Such an error is only a warning.
        thread.add_note("bookkeeping", as_text(item.get("message") or item.get("items")))
    elif kind == "web_search":
        thread.add_hosted(kind, item.get("query"), "web search")
    else:
        thread.add_unknown(kind, item)
