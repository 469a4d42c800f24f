"""One OTLP/HTTP exchange: the request's encodings, and the answers that the specification asks for."""

import gzip
import io
import json
import zlib
from typing import Literal, TypeAlias

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from starlette.datastructures import Headers
from starlette.responses import Response

from rootstep.readers.decoding import parse_records
from rootstep.readers.spans import OtlpError, Telemetry, decode_json, decode_protobuf
from rootstep.web.receiver_limits import json_is_crowded, protobuf_is_crowded

Signal: TypeAlias = Literal["traces", "logs"]

SIGNALS: tuple[Signal, ...] = ("traces", "logs")
MAX_BYTES = 64 * 2**20
"""Of a request's body, both as it is sent and after decompression."""
TOO_LARGE = f"the request is larger than the limit of {MAX_BYTES // 2**20} MiB"

_PROTOBUF = "application/x-protobuf"
_JSON = "application/json"
_REJECTED = {"traces": "rejectedSpans", "logs": "rejectedLogRecords"}
_WHY_REJECTED = "they are malformed, or belong to no trace"
_RETRY_AFTER_S = 1
_INVALID_ARGUMENT, _UNAVAILABLE = 3, 14


class Refusal(Exception):
    """Nothing of the request was stored. Exporters send it again after a 503, and only then."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Export:
    def __init__(self, signal: Signal, headers: Headers) -> None:
        self._signal = signal
        self._type = headers.get("content-type", "").partition(";")[0].strip().lower()
        self._encoding = headers.get("content-encoding", "").strip().lower()

    def decode(self, body: bytes) -> Telemetry:
        if self._type not in (_PROTOBUF, _JSON):
            raise Refusal(415, f"the content type must be {_PROTOBUF} or {_JSON}")
        data = self._decompress(body)
        schema = (LogsData if self._signal == "logs" else TracesData).DESCRIPTOR
        if json_is_crowded(data) if self._type == _JSON else protobuf_is_crowded(data, schema):
            raise Refusal(413, "the request has too many spans or values; send smaller batches")
        try:
            telemetry = _from_json(data) if self._type == _JSON else decode_protobuf(data, self._signal)
        except OtlpError as error:
            raise Refusal(400, str(error)) from error
        logs = [record for record in telemetry.logs if record.trace_id.strip("0")]
        return Telemetry(telemetry.spans, logs, telemetry.rejected + len(telemetry.logs) - len(logs))

    def accept(self, rejected: int) -> Response:
        if self._type == _JSON:
            partial = {_REJECTED[self._signal]: str(rejected), "errorMessage": _WHY_REJECTED}
            return Response(json.dumps({"partialSuccess": partial} if rejected else {}), media_type=_JSON)
        # On the wire, the answer for logs is the same as that for traces.
        answer = ExportTraceServiceResponse(
            partial_success=_counted(rejected, _WHY_REJECTED) if rejected else None
        )
        return Response(answer.SerializeToString(), media_type=_PROTOBUF)

    def refuse(self, refusal: Refusal) -> Response:
        again = refusal.status == 503
        code = _UNAVAILABLE if again else _INVALID_ARGUMENT
        headers = {"retry-after": str(_RETRY_AFTER_S)} if again else None
        if self._type == _PROTOBUF:
            return Response(
                _counted(code, str(refusal)).SerializeToString(), refusal.status, headers, _PROTOBUF
            )
        return Response(json.dumps({"code": code, "message": str(refusal)}), refusal.status, headers, _JSON)

    def _decompress(self, body: bytes) -> bytes:
        if self._encoding in ("", "identity"):
            return body
        if self._encoding not in ("gzip", "deflate"):
            raise Refusal(415, "the content encoding must be gzip or deflate")
        try:
            data = _gunzip(body) if self._encoding == "gzip" else _inflate(body)
        except (OSError, EOFError, zlib.error) as error:
            raise Refusal(400, f"the {self._encoding} data is corrupt or cut short") from error
        if len(data) > MAX_BYTES:
            raise Refusal(413, f"{TOO_LARGE} after decompression")
        return data


def _from_json(data: bytes) -> Telemetry:
    if not data.strip():
        return Telemetry()
    records = parse_records(data)
    if len(records.values) != 1 or records.bad_lines:
        raise OtlpError(records.fault or "the body must be one JSON object")
    return decode_json(records.values[0])


def _counted(number: int, message: str) -> ExportTracePartialSuccess:
    """Returns a number and a message. On the wire this is also a `google.rpc.Status`."""
    return ExportTracePartialSuccess(rejected_spans=number, error_message=message)


def _gunzip(body: bytes) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BYTES + 1)


def _inflate(body: bytes) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(body, MAX_BYTES + 1)
    if not inflater.eof and len(data) <= MAX_BYTES:
        raise EOFError
    return data
