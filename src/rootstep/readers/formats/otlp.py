"""OpenTelemetry's OTLP: export requests as JSON, JSON Lines or protobuf, with their log records."""

import glob
from collections.abc import Iterator
from pathlib import Path

from rootstep.model import Run
from rootstep.model.fields import as_dict
from rootstep.readers.document import Document
from rootstep.readers.spans import OtlpError, Telemetry, build_runs, decode_json, decode_protobuf
from rootstep.readers.spans.folder import with_other_files
from rootstep.readers.spans.otlp import TooDeep

NAME = "otlp"

_SIGNALS = frozenset({"resourceSpans", "resourceLogs", "resourceMetrics"})
_FIRST_PROTOBUF_TAG = b"\n"
_TRACE_ID_DIGITS = 32


def recognises(document: Document) -> bool:
    is_json = document.any_entry(lambda request: not _SIGNALS.isdisjoint(as_dict(request)))
    try:
        return is_json or _binary(document) is not None
    except TooDeep:
        return True


def read(document: Document) -> Iterator[Run]:
    own = _telemetry(document)
    if document.given:
        others = [_telemetry(companion) for companion in _log_files(document)]
        traces = {span.trace_id for span in own.spans}
        logs = own.logs + [record for other in others for record in other.logs if record.trace_id in traces]
        own = Telemetry(own.spans, logs, own.rejected + sum(other.rejected for other in others))
    if own.spans or document.given:
        yield from build_runs(with_other_files(document, own, _if_otlp), document.source)


def _if_otlp(document: Document) -> Telemetry:
    may_be = document.data.startswith(_FIRST_PROTOBUF_TAG) or b'"resource' in document.utf8
    return _telemetry(document) if may_be else Telemetry()


def _telemetry(document: Document) -> Telemetry:
    if binary := _binary(document):
        return binary
    requests = []
    for position, request in enumerate(document.entries):
        try:
            requests.append(decode_json(request))
        except OtlpError as error:
            document.report(str(error), document.line_of(position))
            requests.append(Telemetry(rejected=1))
    return Telemetry(
        [span for request in requests for span in request.spans],
        [record for request in requests for record in request.logs],
        sum(request.rejected for request in requests),
    )


def _binary(document: Document) -> Telemetry | None:
    """Decodes protobuf, if it is that. Traces and logs parse as each other, so whole trace ids tell."""
    if not document.data.startswith(_FIRST_PROTOBUF_TAG):
        return None
    for signal in ("traces", "logs"):
        try:
            telemetry = decode_protobuf(document.data, signal)
        except TooDeep:
            raise
        except OtlpError:
            continue
        ids = [span.trace_id for span in telemetry.spans] + [record.trace_id for record in telemetry.logs]
        if _TRACE_ID_DIGITS in map(len, ids):
            return telemetry
    return None


def _log_files(document: Document) -> Iterator[Document]:
    """Yields `run.logs.jsonl` beside `run.jsonl`, or `logs.jsonl` beside `traces.jsonl`."""
    name = glob.escape(Path(document.source).name)
    patterns = (f"{glob.escape(document.stem)}[._-]logs.*", "logs.*")
    renamed = {name.replace(word, "logs") for word in ("traces", "spans") if word in name}
    for path in sorted({path for pattern in (*patterns, *renamed) for path in document.nearby(pattern)}):
        companion = document.open(path)
        if companion and recognises(companion):
            yield companion
