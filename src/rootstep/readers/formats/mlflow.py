"""MLflow traces, as `Trace.to_json()` writes them: one, an array, or one a line."""

from collections.abc import Iterable, Iterator

from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_list, as_str, dig, pick
from rootstep.readers.document import Document
from rootstep.readers.spans import Span, Telemetry, build_runs
from rootstep.readers.spans.attributes import as_records
from rootstep.readers.spans.dialects.mlflow import as_span

NAME = "mlflow"


def recognises(document: Document) -> bool:
    return document.any_entry(lambda trace: bool(_trace_id(trace)) and "spans" in as_dict(trace.get("data")))


def read(document: Document) -> Iterator[Run]:
    for position, trace in enumerate(document.entries):
        if not _trace_id(trace) or not as_list(dig(trace, "data", "spans")):
            document.report(
                "a trace has no spans; fetch it with include_spans=True", document.line_of(position)
            )
    return build_runs(spans_from(document.entries), document.source)


def spans_from(traces: Iterable[Json]) -> Telemetry:
    """Returns the spans and scores in the values of `Trace.to_dict()`."""
    spans: list[Span] = []
    scores: dict[str, dict[str, Json]] = {}
    for trace in as_records(traces):
        if trace_id := _trace_id(trace):
            info = trace["info"]
            session = as_str(dig(pick(info, "trace_metadata", "request_metadata"), "mlflow.trace.session"))
            records = map(as_dict, as_list(dig(trace, "data", "spans")))
            spans += filter(None, (as_span(record, trace_id, session) for record in records))
            scores[trace_id] = dict(_feedback(info))
    return Telemetry(spans, scores=scores)


def _trace_id(trace: Json) -> str | None:
    return as_str(pick(as_dict(dig(trace, "info")), "trace_id", "request_id"))


def _feedback(info: dict[str, Json]) -> Iterator[tuple[str, Json]]:
    """Yields each assessment's name and value. Overridden ones stay in the trace, marked as not valid."""
    for assessment in map(as_dict, as_list(info.get("assessments"))):
        name = as_str(pick(assessment, "assessment_name", "name"))
        if name and assessment.get("valid") is not False:
            yield name, dig(assessment, "feedback", "value")
