"""Cline's tasks: the extension's `api_conversation_history.json`, and the CLI's `*.messages.json`."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rootstep.messages import content_text, parse_arguments
from rootstep.model import Call, Json, Run
from rootstep.model.fields import as_dict, as_dicts, as_list, as_str, as_string, dig
from rootstep.readers.document import Document
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.thread import Thread, join_lines
from rootstep.readers.logs.tools import is_finish, is_refusal, make_call

NAME = "cline"

_RESULT = re.compile(r"\[(\w+)(?: [\s\S]{0,20000}?)?\] Result:(?:\n|\Z)")
_TYPED = ("task", "user_input", "user_message", "feedback", "answer")
_CONTEXT = re.compile(
    r"\s*(?:<environment_details>|#+ (?:task_progress|TODO LIST)|\[(?:ERROR|TASK RESUMPTION)\])"
)
_FAILURES = ("The tool execution failed", "Error executing ", "The user denied")
_TAG = re.compile(r"<(\w+)(?: [^<>\n]*)?>")


def recognises(document: Document) -> bool:
    first, messages = as_dict(document.first), _messages(document)
    opening = content_text(dig(messages, 0, "content"))
    if opening.startswith("<task>"):
        answer = content_text(dig(messages, 2, "content"))
        return "<environment_details>" in opening or _RESULT.match(answer) is not None
    is_cli = "sessionId" in first and (
        opening.startswith("<user_input") or {"origin", "agent"} <= first.keys()
    )
    return is_cli or _is_companion(document)


def _is_companion(document: Document) -> bool:
    """Whether it is what the CLI keeps beside a session: its description, or its compacted context."""
    return bool(as_dict(document.first).keys() & {"messages_path", "source_prefix_hash"})


def _messages(document: Document) -> list[Json]:
    return as_list(dig(document.first, "messages") or document.first)


def read(document: Document) -> Iterator[Run]:
    if _is_companion(document):
        return
    thread = Thread()
    unanswered: list[Call] = []
    for message in thread.objects(_messages(document)):
        thread.at(message.get("id"), message.get("ts"))
        if dig(message, "metadata", "displayRole") == "error":
            thread.add_provider_error(thread.text_of(message.get("content")), None)
        elif message.get("role") == "assistant":
            model = as_str(dig(message, "modelInfo", "modelId") or dig(message, "modelInfo", "id"))
            usage = dig(message, "metrics", "tokens") or message.get("metrics")
            for step in thread.parse(message | {"model": model, "usage": usage}):
                calls = step.calls or _written_calls(step.message)
                kind = "answer" if any(is_finish(call.name) for call in calls) else None
                thread.add(replace(step, calls=calls, kind=kind))
                unanswered = list(calls)
                if step.message.rstrip().endswith("[Response interrupted by user]"):
                    thread.add_interrupt()
        else:
            _read_user(thread, message, unanswered)
    first, in_task = as_dict(document.first), document.stem == "api_conversation_history"
    run_id = Path(document.source).parent.name if in_task else as_string(first.get("sessionId"))
    yield session_of(thread, document, run_id, as_string(first.get("system_prompt")))


def _elements(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the name, content and whole text of each outermost XML element."""
    position, unclosed = 0, set()
    while tag := _TAG.search(text, position):
        position, closing = tag.end(), f"</{tag[1]}>"
        if closing in unclosed or (end := text.find(closing, position)) < 0:
            unclosed.add(closing)
        else:
            position = end + len(closing)
            yield tag[1], text[tag.end() : end].strip(), text[tag.start() : position]


def _written_calls(text: str) -> tuple[Call, ...]:
    """Return the calls that a model without native tool calls wrote as XML."""
    return tuple(
        replace(make_call(name, name, {key: value for key, value, _ in _elements(inner)}), written=whole)
        for name, inner, whole in _elements(text)
        if "_" in name and name != "task_progress" and inner.startswith("<")
    )


def _read_user(thread: Thread, message: dict[str, Json], unanswered: list[Call]) -> None:
    """Read what is sent in the user's name: results, context, and the user's own words between tags."""
    content = message.get("content")
    pieces: list[tuple[str | None, str, bool]] = []
    """Each text, with the call that it answers and whether that failed."""
    awaits_text = False
    for block in content if isinstance(content, list) else [content]:
        is_result = dig(block, "type") == "tool_result"
        text, failed = _output(thread, block) if is_result else (thread.text_of(block), False)
        header = _RESULT.match(text)
        if is_result or header:
            wanted = as_string(dig(block, "tool_use_id")) or (header[1] if header else "")
            call = next((call for call in unanswered if wanted in (call.id, call.name)), None)
            unanswered[:] = (other for other in unanswered if other is not call)
            pieces.append((call.id if call else wanted, text[header.end() if header else 0 :], failed))
        elif awaits_text and not _CONTEXT.match(text):  # The header and the result may be two blocks.
            pieces[-1] = (pieces[-1][0], text, False)
        elif text:
            pieces.append((None, text, False))
        awaits_text = header is not None and header.end() == len(text)
    for call_id, text, failed in pieces:
        tool = thread.tool_of(call_id or "")
        spoke = call_id is None or is_finish(tool) or tool.startswith(("ask_", "plan_")) or is_refusal(text)
        typed = next((inner for name, inner, _ in _elements(text) if name in _TYPED), None) if spoke else None
        if call_id is not None:
            failed = failed or text.startswith(_FAILURES)
            thread.add_output(call_id, text, failed=failed)
        if typed is not None:
            opens = is_finish(tool) or (call_id is None and not text.startswith("The user provided"))
            thread.add_user(typed if call_id else text, typed if opens else None)
        elif call_id is None:
            thread.add_note("bookkeeping", text)


def _output(thread: Thread, block: Json) -> tuple[str, bool]:
    """Return a result's text and whether it failed. The CLI's tools answer with a list of operations."""
    content, failed = parse_arguments(block.get("content")), block.get("is_error") is True
    operations = as_dicts(content if isinstance(content, list) else [content])
    if not operations or not all(
        each.keys() == {"error"} or {"query", "success"} <= each.keys() for each in operations
    ):
        return thread.text_of(block.get("content")), failed
    # The first failure leads, as its exit code stands for the call.
    operations.sort(key=lambda each: each.get("success") is True)
    texts = (thread.text_of(each.get("result") or each.get("error")) for each in operations)
    return join_lines(*texts), failed or operations[0].get("success") is not True
