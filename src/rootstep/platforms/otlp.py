"""A run and its diagnosis as OTLP, for any backend: a root span, and a span for each step.

The attributes are the fields of the step log. `readers.spans.exported` reads them back as the same run.
"""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from rootstep.links import link
from rootstep.model import Diagnosis, Json, Run, Step
from rootstep.platforms.notes import key_facts, stable_id
from rootstep.readers import step_log_writer
from rootstep.readers.spans import exported
from rootstep.settings import Settings

_TRACE_ID_BYTES = 16
_SPAN_ID_BYTES = 8
_LATEST_NS = 2**63


def export_request(
    run: Run, diagnosis: Diagnosis, settings: Settings, now: float
) -> ExportTraceServiceRequest:
    """Returns a run as a request. A backend needs times, so a run that has none is put at `now`."""
    log = step_log_writer.write(run, diagnosis, link(run, settings).dependencies())
    trace = _Trace(run, diagnosis)
    times = list(_times(run, now))
    steps = [trace.step_span(*parts) for parts in zip(run.steps, log.pop("steps"), times, strict=True)]
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.extend(_attributes({"service.name": "rootstep"}))
    scope = resource.scope_spans.add()
    scope.scope.name = exported.SCOPE
    scope.spans.extend([trace.root_span(log, times or [(_nanoseconds(now),) * 2]), *steps])
    return request


def as_json(request: ExportTraceServiceRequest) -> Json:
    """Returns OTLP/JSON, which unlike protobuf's own has numbers for enums, and hex for ids."""
    document = MessageToDict(request, use_integers_for_enums=True)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for holder in (span, *span.get("links", ())):
            for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                holder[key] = base64.b64decode(holder[key]).hex()
    return document


class _Trace:
    """Makes a run's spans, under ids of their own, so that they never mingle with its original trace."""

    def __init__(self, run: Run, diagnosis: Diagnosis) -> None:
        self._run = run
        self._diagnosis = diagnosis
        self._id = stable_id(run.source, run.id).bytes

    def root_span(self, log: dict[str, Json], times: list[tuple[int, int]]) -> Span:
        run, diagnosis = self._run, self._diagnosis
        facts = key_facts(diagnosis) | {"run": run.id, "outcome": run.outcome, "summary": diagnosis.summary}
        attributes = {f"rootstep.{name}": value for name, value in facts.items()} | {
            "openinference.span.kind": "AGENT",
            "input.value": run.task,
            exported.STEP_COUNT: len(run.steps),
            exported.LOG: log,
        }
        return Span(
            trace_id=self._id,
            span_id=self._span_id(None),
            name=run.id,
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=min(start for start, _ in times),
            end_time_unix_nano=max(end for _, end in times),
            attributes=_attributes(attributes),
            status=_status(run.outcome == "failed", run.failure.message if run.failure else None),
        )

    def step_span(self, step: Step, record: dict[str, Json], time: tuple[int, int]) -> Span:
        attributes = {exported.attribute(field): value for field, value in record.items()} | {
            "openinference.span.kind": "TOOL" if step.calls else "CHAIN",
            "tool.name": record["tool_name"],
            "rootstep.role": step.role,
            "rootstep.critical": step.number == self._diagnosis.critical_step or None,
        }
        used = (number for number in record["dependency_step_ids"] if number in self._run.by_number)
        links = [Span.Link(trace_id=self._id, span_id=self._span_id(number)) for number in used]
        return Span(
            trace_id=self._id,
            span_id=self._span_id(step.number),
            parent_span_id=self._span_id(None),
            name=f"step {step.number}: {record['tool_name'] or step.kind or step.role}",
            kind=Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=time[0],
            end_time_unix_nano=time[1],
            attributes=_attributes(attributes),
            links=[*links, *_link_to_original(step)],
            status=_status(bool(record["error_code"]), record["error_code"]),
        )

    def _span_id(self, number: int | None) -> bytes:
        return stable_id(self._id.hex(), str(number)).bytes[-_SPAN_ID_BYTES:]


def _link_to_original(step: Step) -> Iterator[Span.Link]:
    with suppress(ValueError):
        trace_id, span_id = bytes.fromhex(step.trace_id or ""), bytes.fromhex(step.span_id or "")
        if (len(trace_id), len(span_id)) == (_TRACE_ID_BYTES, _SPAN_ID_BYTES):
            yield Span.Link(trace_id=trace_id, span_id=span_id)


def _times(run: Run, now: float) -> Iterator[tuple[int, int]]:
    """When each step starts and ends. One that does not say comes a millisecond after the one before."""
    start = next((step.time for step in run.steps if step.time is not None), now)
    for step in run.steps:
        start = start + 1e-3 if step.time is None else step.time
        yield _nanoseconds(start), _nanoseconds(start + max(step.duration_s or 0, 0))


def _nanoseconds(seconds: float) -> int:
    return min(round(min(max(0, seconds), _LATEST_NS) * 1e6) * 1000, _LATEST_NS)


def _status(failed: bool, message: str | None) -> Status | None:
    return Status(code=Status.STATUS_CODE_ERROR, message=message or "") if failed else None


def _attributes(values: dict[str, Json]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_any_value(value)) for key, value in values.items() if value is not None]


def _any_value(value: Any) -> AnyValue:
    """Returns an attribute's value. Objects go as JSON, since many backends drop nested attributes."""
    if isinstance(value, bool):
        return AnyValue(bool_value=value)
    if isinstance(value, int) and abs(value) < 2**63:
        return AnyValue(int_value=value)
    if isinstance(value, float):
        return AnyValue(double_value=value)
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
    return AnyValue(string_value=value if isinstance(value, str) else msgspec.json.encode(value).decode())
