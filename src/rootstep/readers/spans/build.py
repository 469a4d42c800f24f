"""Spans in, runs out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from rootstep.model import Failure, Gap, Json, Outcome, Run, Step
from rootstep.model.fields import as_float, as_str
from rootstep.readers.limits import check_steps
from rootstep.readers.spans.attributes import pick
from rootstep.readers.spans.dialects import genai, step_log
from rootstep.readers.spans.exported import is_exported, read_exported
from rootstep.readers.spans.grouping import group
from rootstep.readers.spans.logged import is_step_log, read_step_log
from rootstep.readers.spans.losses import find_losses
from rootstep.readers.spans.marks import decode, unmarked
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.rebuild import rebuild
from rootstep.readers.spans.span import LogRecord, Scores, Span
from rootstep.readers.spans.steps import Numbering, capture
from rootstep.readers.spans.tree import read_trace
from rootstep.readers.spans.version import agent_of
from rootstep.readers.verdicts import parse_outcome, score_outcome

_OUTCOME = "outcome"
_PAGES_REMEDY = "fetch every page: follow the cursor, or the page number, until the last"


def build_runs(
    spans: Iterable[Span],
    logs: Iterable[LogRecord] = (),
    *,
    source: str,
    format: str = "otlp",
    scores: Scores | None = None,
    score_name: str | None = None,
    complete: bool | None = None,
) -> Iterator[Run]:
    """The runs that these spans make, unredacted. Spans may repeat and come in any order.

    The outcome is taken from the score or root attribute called `score_name`, or else `outcome`.
    `complete` says whether a paged source was read to its last page. Traces that hold no agent's work are
    left out, unless there is nothing else.
    """
    spans = list(spans)
    # Making steps of spans is slow, so a span counts as a step, and too long a trace is refused first.
    lengths = Counter(trace_id for trace_id, _ in {(span.trace_id, span.span_id) for span in spans})
    check_steps(max(lengths.values(), default=0))
    groups = group(read_traces(spans, logs))
    agents = [operations for operations in groups if is_agent_work(operations)]
    for operations in agents or groups:
        run = build_run(operations, source, format, scores, score_name)
        if complete is False:
            gap = Gap(
                "incomplete_pagination", reason="pages of the source were not read", remedy=_PAGES_REMEDY
            )
            run = replace(run, gaps=(*run.gaps, gap))
        yield replace(run, capture=replace(run.capture, query="all pages")) if complete else run


def build_run(
    operations: list[Operation],
    source: str,
    format: str,
    scores: Scores | None = None,
    score_name: str | None = None,
) -> Run:
    """The run of one of the groups that `group` makes."""
    if is_exported(spans := [operation.span for operation in operations]):
        return replace(read_exported(spans, source), format=format)
    run = _run(operations, source, format)
    run = replace(run, agent=agent_of(operations, run.agent))
    return _with_outcome(run, operations, scores or {}, score_name or _OUTCOME)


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


def _run(operations: list[Operation], source: str, format: str) -> Run:
    name = operations[0].span.trace_id
    if is_step_log(operations):
        return replace(read_step_log(operations, source), id=name, format=format)
    draft = rebuild(operations)
    numbering = Numbering(draft)
    if not numbering.steps:
        return _bare_run(operations, Run(name, source, (), format))
    asked = (step for step in numbering.steps if step.role == "user")
    return Run(
        name,
        source,
        numbering.steps,
        format,
        task=next((step.message.removeprefix("New task:\n") for step in asked), None) or None,
        agent=next((request.model for request in draft.requests if request.model), None),
        gaps=tuple(find_losses(draft, numbering, operations)),
        capture=capture(draft, numbering, operations),
    )


def _bare_run(operations: list[Operation], run: Run) -> Run:
    """Spans that say nothing of messages or tools are shown by name."""
    steps = tuple(
        Step(
            number,
            span.span_id,
            "agent",
            span.name,
            kind="bookkeeping",
            trace_id=span.trace_id,
            span_id=span.span_id,
        )
        for number, span in enumerate(operation.span for operation in operations)
    )
    gap = Gap(
        "content_off",
        reason="no span records a model request or a tool call",
        remedy="instrument the client with OpenInference or opentelemetry-instrumentation-openai-v2",
    )
    return replace(run, steps=steps, gaps=(gap,))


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
