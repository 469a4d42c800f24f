"""Errors outside tool spans: a model request that failed, or an exception in the code between."""

from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.model import Result
from rootstep.readers.spans.entries import DraftStep
from rootstep.readers.spans.history import Draft, plain
from rootstep.readers.spans.operation import Operation


def blame_silent_tools(operations: Sequence[Operation]) -> None:
    """Gives a tool that has no status and returned nothing the exception that was raised inside it."""
    for operation in operations:
        tool = operation.scope
        if operation.status and tool and tool.kind == "tool" and not tool.status and tool.output is None:
            tool.status, tool.error, tool.error_code = operation.status, operation.error, operation.error_code


def add_other_errors(draft: Draft, operations: Sequence[Operation]) -> None:
    shown = {entry.place[0]: entry for entry in draft.entries if entry.result}
    for operation in _first_to_fail(operations):
        text = operation.error or operation.error_code or f"{operation.span.name} failed"
        result = Result(text, status=operation.status, error_code=operation.error_code)
        place = draft.place_at(operation.end_ns)
        told = shown.get(place[0])
        if told and told.result and plain(text) in told.result.text:
            told.result = replace(told.result, status=told.result.status or result.status)
        else:
            kind = "model_error" if operation.kind == "model" else "exception"
            kind = "pause" if operation.status == "refused" else kind
            draft.append(DraftStep("tool", place, operation, result=result, kind=kind))


def _first_to_fail(operations: Sequence[Operation]) -> list[Operation]:
    """Returns the spans in which errors began, but for those that a tool or a request reports itself."""
    failed = [operation for operation in operations if operation.status and _is_outermost(operation)]
    above: set[Operation] = set()
    for operation in failed:
        parent = operation.parent
        while parent is not None and parent not in above:
            above.add(parent)
            parent = parent.parent
    return [o for o in failed if o not in above and o.kind != "tool" and not (o.kind == "model" and o.reply)]


def _is_outermost(operation: Operation) -> bool:
    around = (operation.parent, operation.scope)
    return operation.kind != "other" or not any(outer and outer.kind in ("tool", "model") for outer in around)
