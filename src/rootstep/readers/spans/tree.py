"""One trace's spans as a tree of operations, in which each model request and tool run appears once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from rootstep.readers.spans.describe import describe
from rootstep.readers.spans.dialects.genai import as_event
from rootstep.readers.spans.marks import better, length_limit, mark_cuts
from rootstep.readers.spans.operation import Messages, Operation
from rootstep.readers.spans.shapes import parsing_once
from rootstep.readers.spans.span import LogRecord, Span

_SHARED_FIELDS = ("model", "request_id", "input_tokens", "output_tokens", "cost", "agent", "call_id")


def read_trace(spans: Sequence[Span], logs: Iterable[LogRecord]) -> list[Operation]:
    """The operations of spans that share a trace id, in the order in which they started."""
    spans = with_logs(spans, logs)
    limit = length_limit(spans)
    with parsing_once():
        operations = [describe(mark_cuts(span, limit) if limit else span) for span in spans]
    operations.sort(key=lambda operation: (operation.start_ns, operation.end_ns, operation.span.span_id))
    downward = _link(operations)
    _unwrap(downward)
    for operation in downward:
        operation.length_limit = limit
        _inherit(operation)
    return operations


def with_logs(spans: Sequence[Span], logs: Iterable[LogRecord]) -> list[Span]:
    """Spans with the records that were logged for them, as events. A record sent twice counts once."""
    by_span: dict[str, list[LogRecord]] = defaultdict(list)
    seen = set()
    for record in sorted(logs, key=lambda record: record.time_ns):
        key = (record.span_id, record.time_ns, record.name, repr(record.body))
        if key not in seen:
            seen.add(key)
            by_span[record.span_id].append(record)
    return [
        replace(span, events=(*span.events, *map(as_event, by_span[span.span_id])))
        if span.span_id in by_span
        else span
        for span in spans
    ]


def absorb(kept: Operation, duplicate: Operation) -> None:
    """Keep the best of what two instrumentations recorded about one request or tool run."""
    kept.fill(**{field: getattr(duplicate, field) for field in _SHARED_FIELDS})
    kept.prompt = _fuller(kept.prompt, duplicate.prompt)
    kept.reply = _fuller(kept.reply, duplicate.reply)
    if kept.kind == "tool":
        kept.input, kept.output = better(kept.input, duplicate.input), better(kept.output, duplicate.output)
        kept.fill(status=duplicate.status, error_code=duplicate.error_code)
        kept.error = kept.error or duplicate.error
    duplicate.kind, duplicate.status = "other", None


def _fuller(first: Messages | None, second: Messages | None) -> Messages | None:
    if first is None or second is None:
        return first or second
    return second if first.cut and (not second.cut or len(second.steps) > len(first.steps)) else first


def _link(operations: list[Operation]) -> list[Operation]:
    """Set each parent, and list parents before their children. A cycle is opened at its earliest span."""
    known = {operation.span.span_id for operation in operations}
    children: dict[str | None, list[Operation]] = defaultdict(list)
    for operation in operations:
        children[operation.span.parent_id].append(operation)
    placed: dict[Operation, None] = {}
    for top in sorted(operations, key=lambda operation: operation.span.parent_id in known):
        pending = [] if top in placed else [top]
        while pending:
            parent = pending.pop()
            placed[parent] = None
            for child in children[parent.span.span_id]:
                if child not in placed:
                    child.parent = parent
                    pending.append(child)
    return list(placed)


def _unwrap(downward: list[Operation]) -> None:
    """Merges doubled spans, and makes a model span around several others no request of its own."""
    enclosing: dict[Operation | None, Operation | None] = {None: None}
    inner: dict[Operation, list[Operation]] = defaultdict(list)
    for operation in downward:
        outer = enclosing[operation.parent]
        enclosing[operation] = outer if operation.kind == "other" else operation
        if outer and outer.kind == operation.kind and (outer.kind == "model" or outer.name == operation.name):
            inner[outer].append(operation)
    for outer, nested in inner.items():
        if len(nested) == 1 and outer.kind != "agent":
            absorb(nested[0], outer)
        elif outer.kind == "model":
            outer.kind = "other"


def _inherit(operation: Operation) -> None:
    parent = operation.parent
    if operation.kind == "agent":
        operation.fill(agent=operation.name or operation.span.name.removesuffix(".run") or None)
    if parent is not None:
        bounds = parent.kind in ("agent", "tool") or parent.span.parent_id is None
        operation.scope = parent if bounds else parent.scope
        operation.fill(agent=parent.agent)
