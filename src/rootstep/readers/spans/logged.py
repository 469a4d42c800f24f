"""A trace that is a step log: its spans are numbered steps, and none is a model request."""

from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.model import Json, Run
from rootstep.model.fields import as_int
from rootstep.readers.formats.step_log import parse_log
from rootstep.readers.spans.dialects.step_log import dependencies, field
from rootstep.readers.spans.marks import unmarked_value
from rootstep.readers.spans.operation import Operation

_FIELDS = ("step_id", "step_type", "error_phase", "state_changed", "retry_count", "context_window_used")


def is_step_log(operations: Sequence[Operation]) -> bool:
    work = [o for o in operations if o.kind in ("model", "tool") or _number(o) is not None]
    return bool(work) and all(o.kind != "model" and _number(o) is not None for o in work)


def read_step_log(operations: Sequence[Operation], run_id: str, source: str) -> Run:
    """Returns the run. Its steps keep their numbers, and a call keeps its result, as in a step log's file."""
    numbered = [operation for operation in operations if _number(operation) is not None]
    numbers = {operation.span.span_id: _number(operation) for operation in numbered}
    roots = [operation.span for operation in operations if operation.parent is None]
    log = {name: field(roots[0], name) for name in ("task", "status")}
    log["steps"] = [_record(operation, numbers) for operation in numbered]
    run = parse_log(log, run_id, source)
    spans = {_number(operation): operation.span for operation in numbered}
    steps = (
        replace(step, trace_id=span.trace_id, span_id=span.span_id)
        if (span := spans.get(step.number))
        else step
        for step in run.steps
    )
    return replace(run, steps=tuple(steps))


def _number(operation: Operation) -> int | None:
    return as_int(field(operation.span, "step_id"))


def _record(operation: Operation, numbers: dict[str, int | None]) -> dict[str, Json]:
    span = operation.span
    is_tool, failed = operation.kind == "tool", operation.status == "error"
    output = operation.output if operation.output is not None else operation.error or None
    return {name: field(span, name) for name in _FIELDS} | {
        "tool_name": operation.name if is_tool else None,
        "call_id": operation.call_id,
        "input_summary": unmarked_value(operation.input),
        "output_summary": unmarked_value(output) or ("" if is_tool or operation.input else span.name),
        "error_code": (operation.error_code or "error") if failed else None,
        "dependency_step_ids": [numbers.get(name, name) for name in dependencies(span)],
        "agent": operation.agent,
        "timestamp": span.start_ns / 1e9 or None,
    }
