"""Spans in, runs out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from rootstep.model import Failure, Gap, Json, Outcome, Run, Step
from rootstep.model.fields import as_float, as_str, pick
from rootstep.model.run import AGENT_ATTRIBUTES
from rootstep.readers.limits import check_steps
from rootstep.readers.spans.dialects import genai, step_log
from rootstep.readers.spans.exported import is_exported, read_exported
from rootstep.readers.spans.grouping import group
from rootstep.readers.spans.logged import is_step_log, read_step_log
from rootstep.readers.spans.losses import Losses
from rootstep.readers.spans.marks import decode, unmarked
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.rebuild import rebuild
from rootstep.readers.spans.span import LogRecord, Scores, Span, Telemetry
from rootstep.readers.spans.steps import Numbering, capture
from rootstep.readers.spans.tree import read_trace
from rootstep.readers.verdicts import parse_outcome, score_outcome

_PAGES_UNREAD = Gap(
    "incomplete_pagination",
    reason="pages of the source were not read",
    remedy="fetch every page: follow the cursor, or the page number, until the last",
)
_NO_CONTENT = Gap(
    "content_off",
    reason="no span records a model request or a tool call",
    remedy="instrument the client with OpenInference or opentelemetry-instrumentation-openai-v2",
)
_REJECTED = Gap("bad_record", reason="spans or log records are malformed", unit="records")


def build_runs(found: Telemetry, source: str, complete: bool | None = None) -> Iterator[Run]:
    """The runs that the spans make, unredacted. Spans may repeat and come in any order.

    `complete` says whether a paged source was read to its last page. Each run gets a gap for what was not
    read or was rejected. Traces that hold no agent's work are left out, unless there is nothing else.
    """
    # Making steps of spans is slow, so a span counts as a step, and too long a trace is refused first.
    lengths = Counter(trace_id for trace_id, _ in {(span.trace_id, span.span_id) for span in found.spans})
    check_steps(max(lengths.values(), default=0))
    groups = group(read_traces(found.spans, found.logs))
    lost = [_PAGES_UNREAD] if complete is False else []
    lost += [replace(_REJECTED, size=found.rejected)] if found.rejected else []
    for operations in list(filter(is_agent_work, groups)) or groups:
        run = build_run(operations, source, found.scores)
        run = replace(run, gaps=(*run.gaps, *lost))
        yield replace(run, capture=replace(run.capture, query="all pages")) if complete else run


def build_run(operations: list[Operation], source: str, scores: Scores, score_name: str = "outcome") -> Run:
    """The run of one group that `group` makes. Its outcome is the score or root attribute `score_name`."""
    if is_exported(spans := [operation.span for operation in operations]):
        return read_exported(spans, source)
    run = _run(operations, source)
    return _with_outcome(replace(run, agent=_agent(operations, run.agent)), operations, scores, score_name)


def read_traces(spans: Iterable[Span], logs: Iterable[LogRecord]) -> list[list[Operation]]:
    """The operations of each trace."""
    traces: dict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        earlier = traces[span.trace_id].setdefault(span.span_id, span)
        if (span.end_ns or 0, len(span.attributes)) > (earlier.end_ns or 0, len(earlier.attributes)):
            traces[span.trace_id][span.span_id] = span
    records: dict[str, list[LogRecord]] = defaultdict(list)
    for record in logs:
        records[record.trace_id].append(record)
        if record.trace_id and record.span_id and (stand_in := genai.span_for(record)):
            traces[record.trace_id].setdefault(record.span_id, stand_in)
    return [read_trace(list(trace.values()), records[trace_id]) for trace_id, trace in sorted(traces.items())]


def is_agent_work(operations: list[Operation]) -> bool:
    return any(operation.kind != "other" or step_log.is_step(operation.span) for operation in operations)


def _run(operations: list[Operation], source: str) -> Run:
    name = operations[0].span.trace_id
    if is_step_log(operations):
        return read_step_log(operations, name, source)
    draft = rebuild(operations)
    numbering = Numbering(draft)
    if not numbering.steps:
        return Run(name, source, tuple(_bare_steps(operations)), gaps=(_NO_CONTENT,))
    asked = (step for step in numbering.steps if step.role == "user")
    return Run(
        name,
        source,
        numbering.steps,
        task=next((step.message.removeprefix("New task:\n") for step in asked), None) or None,
        agent=next((request.model for request in draft.requests if request.model), None),
        gaps=Losses(draft, numbering, operations).gaps(),
        capture=capture(draft, numbering, operations),
    )


def _bare_steps(operations: list[Operation]) -> Iterator[Step]:
    """Spans that say nothing of messages or tools are shown by name."""
    for number, span in enumerate(operation.span for operation in operations):
        step = Step(number, span.span_id, "agent", span.name, kind="bookkeeping")
        yield replace(step, trace_id=span.trace_id, span_id=span.span_id)


def _agent(operations: Sequence[Operation], model: str | None) -> str | None:
    """Returns the agent's name. It keeps the model, so that two under one version can be told apart."""

    def first(key: str) -> str | None:
        given = (operation.span.attributes.get(key) for operation in operations)
        return next(filter(None, map(as_str, given)), None)

    label, *versions = map(first, AGENT_ATTRIBUTES)
    version = next(filter(None, versions), None)
    if label or version is None:
        return label or model
    name = model or next((operation.agent for operation in operations if operation.agent), None)
    return f"{name}@{version}" if name else version


def _with_outcome(run: Run, operations: Sequence[Operation], scores: Scores, name: str) -> Run:
    """Adds the latest verdict, or a root's error. A root without one says only that the program ended."""
    roots = [operation for operation in operations if operation.parent is None]
    verdicts = [
        verdict for operation in operations if (verdict := _verdict(operation, scores, name)) is not None
    ]
    outcome, score = _judge(verdicts[-1]) if verdicts else (run.outcome, run.score)
    failure = run.failure
    last = roots[-1]
    if failure is None and last.status == "error" and last.span.parent_id is None and last.kind != "tool":
        failure = Failure(unmarked(last.error) or None, last.error_code, run.steps[-1].number)
        outcome = outcome if verdicts else "failed"
    task_id = next((value for root in roots if (value := as_str(step_log.field(root.span, "task_id")))), None)
    return replace(run, outcome=outcome, score=score, failure=failure, task_id=task_id)


def _verdict(operation: Operation, scores: Scores, name: str) -> Json:
    span = operation.span
    for event in reversed(span.events):
        if event.attributes.get("gen_ai.evaluation.name") == name:
            return pick(event.attributes, "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
    if operation.parent is not None:
        return decode(span.attributes.get(f"rootstep.{name}"))
    scored = scores.get(span.trace_id, {}).get(name)
    return step_log.field(span, name) if scored is None else scored


def _judge(verdict: Json) -> tuple[Outcome, float | None]:
    score = as_float(verdict)
    return (parse_outcome(verdict) or "unknown", None) if score is None else (score_outcome(score), score)
