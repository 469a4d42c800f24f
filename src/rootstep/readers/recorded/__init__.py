"""A recording as a run: `lines` sorts its records, `steps` numbers them, `gaps` says what is lost."""

from msgspec import convert
from msgspec.structs import replace

from rootstep.model import STAGES, Capture, Event, Failure, Json, Receipt, Run, as_text
from rootstep.readers.document import Document
from rootstep.readers.recorded.gaps import run_gaps, step_gaps
from rootstep.readers.recorded.lines import RecordedLines
from rootstep.readers.recorded.steps import RecordedSteps
from rootstep.recording.format import EndRecord


def read_recording(document: Document) -> list[Run]:
    lines = RecordedLines(document)
    if lines.spans:
        return _span_runs(lines, document.source)
    header, steps = lines.header, RecordedSteps(lines)
    end = lines.end or EndRecord("unknown", 0)
    run = Run(
        header.id,
        document.source,
        steps.steps,
        outcome=end.outcome,
        score=end.score,
        failure=_failure(end, steps),
        task=_text(header.task) or steps.first_said("user"),
        task_id=header.task_id,
        suite=header.suite,
        agent=header.agent or next((step.model for step in steps.steps if step.model), None),
        instructions=_text(header.instructions) or steps.first_said("system"),
        gaps=(*step_gaps(lines, steps), *run_gaps(lines, steps.steps, steps.number)),
        capture=_capture(lines, steps),
        replay_of=header.replay_of,
    )
    return [run]


def _text(value: Json) -> str | None:
    return None if value is None else as_text(value)


def _failure(end: EndRecord, steps: RecordedSteps) -> Failure | None:
    surface = None if end.surface_step is None else steps.number(end.surface_step)
    failure = Failure(_text(end.message), end.error_code, surface, tuple(map(steps.number, end.suspects)))
    return None if failure == Failure() else failure


def _capture(lines: RecordedLines, steps: RecordedSteps) -> Capture:
    stages = {*Capture().stages, "dispatched", *(event.stage for event in lines.events)}
    receipts = (
        replace(
            convert(r, Receipt, from_attributes=True),
            scope=r.scope or lines.header.scope,
            call=r.call_id or steps.call_at(r.step),
            step=None if r.step is None else steps.number(r.step),
        )
        for r in lines.receipts
    )
    return Capture(
        tuple(stage for stage in STAGES if stage in stages),
        tuple(Event(event.stage, event.call_id, event.time) for event in lines.events),
        tuple(steps.turns),
        tuple("\n".join(step.text for step in message) for message in steps.messages.values()),
        tuple(receipts),
        lines.header.scope,
    )


def _span_runs(lines: RecordedLines, source: str) -> list[Run]:
    from rootstep.readers.spans import Span, Telemetry, build_runs

    spans = (
        replace(convert(span, Span, from_attributes=True), status_message=_text(span.message) or "")
        for span in lines.spans
    )
    runs = list(build_runs(Telemetry(list(spans)), source))
    if (end := lines.end) and end.outcome != "unknown":
        failure = Failure(_text(end.message), end.error_code) if end.message else None
        runs = [replace(run, outcome=end.outcome, failure=failure) for run in runs]
    return [replace(run, gaps=(*run.gaps, *run_gaps(lines, run.steps))) for run in runs]
