"""Tells, without decoding a request, whether it has too many parts to decode.

An empty span is two bytes on the wire and a hundred times that in memory, so a limit on bytes is not enough.
"""

import re
from typing import Any

MOST_PARTS = 4_000_000
_FREE_PARTS = 100_000
"""Beyond these, each part must come with as many bytes as the smallest real one has."""
_JSON_PART_BYTES, _PROTOBUF_PART_BYTES = 6, 4
_PARTS_A_RECORD = 10
_RECORDS = ("Span", "LogRecord")
_SMALL_BYTES = 2**20
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)


def json_is_crowded(data: bytes) -> bool:
    most = min(MOST_PARTS, _FREE_PARTS + len(data) // _JSON_PART_BYTES)
    if _json_parts(data) <= most:
        return False
    quotes = data.count(b'"') - data.count(b'\\"')
    return quotes > most or _json_parts(_STRING.sub(b"", data)) > most


def _json_parts(data: bytes) -> int:
    return sum(map(data.count, (b"{", b"[", b",")))


def protobuf_is_crowded(data: bytes, descriptor: Any) -> bool:
    """Walks the wire format. Where that is malformed, the decoder says so."""
    parts, at = 0, 0
    inside = [(len(data), descriptor.fields_by_number)]
    try:
        while at < len(data):
            while at >= inside[-1][0]:
                inside.pop()
            tag, at = _varint(data, at)
            if tag & 7 != 2:
                at = _varint(data, at)[1] if tag & 7 == 0 else at + {1: 8, 5: 4}.get(tag & 7, 0)
                parts += tag >> 3 not in inside[-1][1]
            else:
                size, at = _varint(data, at)
                field = inside[-1][1].get(tag >> 3)
                message = field and field.message_type
                is_record = bool(message) and message.name in _RECORDS
                parts += _PARTS_A_RECORD if is_record else bool(message or not field)
                if message and not (is_record and len(data) < _SMALL_BYTES):
                    inside.append((at + size, message.fields_by_number))
                else:
                    at += size
            if parts > _FREE_PARTS + at // _PROTOBUF_PART_BYTES or parts > MOST_PARTS:
                return True
    except IndexError:
        pass
    return False


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return value, at
    raise IndexError
