"""Reads one span as an operation: what its dialects say, its messages, and how it ended."""

import re

from rootstep.messages import parse_arguments
from rootstep.model import Json, Status, Step, as_text
from rootstep.model.fields import as_dict, as_list, as_str
from rootstep.readers.spans.dialects import DIALECTS
from rootstep.readers.spans.marks import CUT, WITHHELD, decode
from rootstep.readers.spans.operation import Messages, Operation
from rootstep.readers.spans.shapes import langchain_message, read_messages, tool_content
from rootstep.readers.spans.span import Span

_STACK = re.compile(r"Traceback \(most recent call last\)|\n {2,4}at \S")
_PAUSE = re.compile(
    r"(?:\w+\.)*(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred|ToolDenied)\b"
    r"|[(\[]Interrupt\(|Interrupt\(value"
)
_CONTROL_FLOW = re.compile(r"(?:\w+\.)*(?:ParentCommand|GraphBubbleUp|GeneratorExit|StopIteration)\b")


def describe(span: Span) -> Operation:
    operation = Operation(span)
    for dialect in DIALECTS:
        dialect.describe(operation)
    operation.fill(kind="other")
    if operation.call_id and CUT in operation.call_id:
        operation.call_id = None
    _read_ending(operation)
    if operation.kind == "model":
        _read_request(operation)
    elif operation.kind == "tool":
        read_as_tool(operation)
    return operation


def read_as_tool(operation: Operation) -> None:
    """Take the framework's wrapping off a tool's arguments and answer."""
    operation.kind = "tool"
    operation.fill(name=operation.span.name.removeprefix("execute_tool ") or "unnamed")
    operation.input = None if operation.input == WITHHELD else _arguments(operation.input)
    recorded = operation.output
    if recorded is None or recorded == WITHHELD:
        operation.output = None
        return
    value = decode(recorded)
    cut = isinstance(recorded, str) and recorded.endswith(CUT)
    message = langchain_message(value)
    if message:
        operation.fill(call_id=None if cut else as_str(message.get("tool_call_id")))
        content = message["content"]
    else:
        content = tool_content(value)
        if content is value and not isinstance(value, str):
            # The tool's own JSON, spaced as the model saw it.
            content = decode(recorded, 1) if as_text(recorded).startswith('"') else recorded
    flags = message or as_dict(value)
    is_flagged = flags.get("isError") is True or flags.get("is_error") is True
    if is_flagged or (message and message.get("status") == "error"):
        operation.fill(status="error")
    operation.output = content if isinstance(content, str) else _text_of(content)


def _text_of(content: Json) -> str:
    answer = read_messages([{"role": "tool", "content": content}], "tool")
    return "\n".join(step.results[0].text for step in answer.steps if step.results) if answer else ""


def _arguments(recorded: Json) -> Json:
    arguments = _unwrapped(decode(recorded))
    cut = isinstance(recorded, str) and recorded.endswith(CUT)
    return recorded if cut and CUT not in as_text(arguments) else arguments


def _unwrapped(value: Json) -> Json:
    fields = as_dict(value)
    if "args" in fields and "kwargs" in fields:
        positional = {f"arg{position}": item for position, item in enumerate(as_list(fields["args"]))}
        return positional | as_dict(fields["kwargs"])
    if fields.get("type") == "tool_call" and "args" in fields:
        return fields["args"]
    return parse_arguments(value)


def _read_request(operation: Operation) -> None:
    prompt = operation.prompt or read_messages(operation.input, "user")
    instructions = operation.instructions or as_dict(decode(operation.output)).get("instructions")
    if prompt and instructions and not any(step.role == "system" for step in prompt.steps):
        prompt = Messages((*_system(instructions), *prompt.steps), prompt.cut)
    operation.prompt = prompt
    operation.reply = operation.reply or read_messages(operation.output, "assistant")


def _system(instructions: Json) -> tuple[Step, ...]:
    parts = decode(instructions)
    field = "parts" if isinstance(parts, list) else "content"
    messages = read_messages([{"role": "system", field: parts}], "system")
    return messages.steps if messages else ()


def _read_ending(operation: Operation) -> None:
    span = operation.span
    exception = next((event.attributes for event in reversed(span.events) if event.name == "exception"), None)
    code = as_str((exception or {}).get("exception.type") or span.attributes.get("error.type"))
    if not (span.failed or operation.status or exception is not None or code):
        return
    message = as_str((exception or {}).get("exception.message")) or operation.error or span.status_message
    operation.error = _without_stack(message)
    operation.fill(error_code=code and code.rpartition(".")[2])
    operation.status = _status(code or "", operation.error)


def _status(code: str, message: str) -> Status | None:
    if _PAUSE.match(code) or _PAUSE.match(message):
        return "refused"
    return None if _CONTROL_FLOW.match(code) or _CONTROL_FLOW.match(message) else "error"


def _without_stack(message: str) -> str:
    """Removes a stack trace, which the agent never saw, and whose source lines would pass for evidence."""
    stack = _STACK.search(message)
    if stack is None:
        return message.strip()
    return message[: stack.start()].strip() or message.strip().rpartition("\n")[2]
