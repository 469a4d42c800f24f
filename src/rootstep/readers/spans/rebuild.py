"""From a run's operations to its draft: requests first, then whatever can stand in for lost ones."""

from collections.abc import Sequence

from rootstep.model import Step, as_text
from rootstep.model.fields import as_dict, as_list
from rootstep.readers.spans.dialects import step_log
from rootstep.readers.spans.entries import BEFORE, REPLY, DraftStep
from rootstep.readers.spans.errors import add_other_errors, blame_silent_tools
from rootstep.readers.spans.history import Draft
from rootstep.readers.spans.marks import WITHHELD, decode, is_whole, unmarked
from rootstep.readers.spans.operation import Messages, Operation
from rootstep.readers.spans.shapes import holds_messages, read_messages
from rootstep.readers.spans.tools import add_tool_spans

_TASK_KEYS = ("task", "input", "query", "question", "prompt", "message")


def rebuild(operations: Sequence[Operation]) -> Draft:
    draft = Draft()
    for operation in operations:
        if operation.kind == "model":
            draft.add_request(operation)
    outer = _outer_spans(operations)
    _add_closing_state(draft, outer)
    blame_silent_tools(operations)
    add_tool_spans(draft, operations)
    add_other_errors(draft, operations)
    _add_declared_steps(draft, operations)
    if draft.entries:
        _add_task(draft, outer)
        _add_answer(draft, outer)
    return draft


def _outer_spans(operations: Sequence[Operation]) -> list[Operation]:
    """The spans around the whole run, which often record its task and answer."""
    return [
        operation
        for operation in operations
        if operation.kind in ("agent", "other")
        and not step_log.is_step(operation.span)
        and (operation.span.parent_id is None or (operation.kind == "agent" and not _is_nested(operation)))
    ]


def _is_nested(operation: Operation) -> bool:
    return operation.scope is not None and operation.scope.kind != "other"


def _add_closing_state(draft: Draft, outer: list[Operation]) -> None:
    """Adds the messages that a root kept, since the last requests have no later history to rebuild them."""
    if not outer or _looks_whole(draft, outer[-1]):
        return
    for operation in reversed(outer):
        state = holds_messages(decode(operation.output)) and read_messages(operation.output, "assistant")
        if state and not state.cut and any(step.role == "user" for step in state.steps):
            first = draft.entries[0] if draft.entries else None
            if first and first.role == "system" and state.steps[0].role != "system":
                state = Messages((Step(0, "", "system", first.text), *state.steps))
            draft.add_history(state, operation)
            return


def _looks_whole(draft: Draft, last_outer: Operation) -> bool:
    last = next(reversed(draft.replies.values()), None)
    if last is None or last.slots or last_outer.start_ns > last.source.end_ns:
        return False
    return not any(entry.partial or (entry.slots and not entry.request) for entry in draft.entries)


def _add_declared_steps(draft: Draft, operations: Sequence[Operation]) -> None:
    """Spans that are neither requests nor tools, but that their writer called steps, such as a plan."""
    wrappers = {operation.parent for operation in operations if operation.kind in ("model", "tool")}
    for operation in operations:
        if operation.kind == "other" and operation not in wrappers and step_log.is_step(operation.span):
            given, said = (as_text(value or "") for value in (operation.input, operation.output))
            place = draft.place_at(operation.start_ns)
            draft.append(DraftStep("agent", place, operation, said or operation.span.name, given))


def _add_task(draft: Draft, outer: list[Operation]) -> None:
    if any(entry.role == "user" for entry in draft.entries):
        return
    for operation in outer:
        if task := _task(operation):
            place = (0, REPLY, -1) if draft.entries[0].role == "system" else (-1, BEFORE)
            draft.append(DraftStep("user", place, operation, task))
            return


def _task(operation: Operation) -> str | None:
    value = decode(step_log.field(operation.span, "task") or operation.input)
    fields = as_dict(value)
    if "args" in fields and "kwargs" in fields:
        fields = as_dict(fields["kwargs"])
        value = next(iter(as_list(value["args"])), fields)
    value = next((fields[key] for key in _TASK_KEYS if isinstance(fields.get(key), str)), value)
    messages = read_messages(value, "user")
    steps = messages.steps if messages else ()
    return next((step.message for step in steps if step.role == "user" and unmarked(step.message)), None)


def _add_answer(draft: Draft, outer: list[Operation]) -> None:
    """Take the answer from the root, where the span of the last reply or its content is lost."""
    recorded = ((operation, decode(operation.output)) for operation in reversed(outer))
    source, answer = next(
        ((o, a) for o, a in recorded if isinstance(a, str) and a not in ("", "null", WITHHELD)), (None, "")
    )
    last = max(draft.entries, key=lambda entry: entry.place)
    if source is None or (last.result and answer.strip() == last.result.text.strip()):
        return
    if last.role == "agent" and last.partial and not last.slots:
        if not (last.text and is_whole(last.text)) and len(answer) >= len(unmarked(last.text)):
            last.text, last.partial = answer, False
    elif last.role == "tool" and not (
        last.answers and last.answers.entry.slots[-1].call.name.startswith("final_")
    ):
        draft.append(DraftStep("agent", (len(draft.requests), REPLY), source, answer))
