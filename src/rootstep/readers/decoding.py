"""Parses bytes as JSON records, and says in plain words what is wrong with bytes that are none."""

import codecs
import gzip
import io
import json
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from rootstep.errors import InputError
from rootstep.model import Json
from rootstep.readers.limits import MAX_BYTES, TOO_DEEP, TOO_LARGE
from rootstep.regexes import regex

EMPTY = "the file is empty"
BINARY = "binary data, not a trace"
NOT_JSON = "text that is not JSON"

_SURROGATE = regex("[\ud800-\udfff]")
_CONTROL = regex(r"[\x00-\x08\x0e-\x1a]")
_SPACE = regex(r"\s*")
_OPENS_JSON = regex(rb"\s*[{\[]")
_CONTINUES = regex(rb"\s*+(?=[{\[])[^\n]*[{\[,][ \r]{0,8}\n")
_LINES_BEFORE_A_RECORD = 1000
_SURE_TO_FIT = MAX_BYTES // 8


@dataclass
class ParsedJson:
    values: list[Json] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """The line of each value, in a JSON Lines file."""
    bad_lines: dict[int, str] = field(default_factory=dict)
    """Each line that could not be read, and why."""
    fault: str | None = None
    """Why there are no values."""


def decompress(source: str, data: bytes) -> bytes:
    """Unpack gzip or zstd data, and return any other as it is."""
    if data.startswith(b"\x1f\x8b"):
        return _unpack(source, "gzip", gzip.open(io.BytesIO(data)), zlib.error)
    if not data.startswith(b"\x28\xb5\x2f\xfd"):
        return data
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return _unpack(source, "zstd", zstd.open(io.BytesIO(data)), zstd.ZstdError)


def _unpack(source: str, packing: str, file: io.BufferedIOBase, corrupt: type[Exception]) -> bytes:
    try:
        with file:
            head = file.read(_SURE_TO_FIT)
            if len(head) < _SURE_TO_FIT:
                return head
            # Seeking measures the rest without holding it.
            if file.seek(MAX_BYTES + 1) > MAX_BYTES:
                raise InputError(source, f"{TOO_LARGE} after decompression")
            file.seek(0)
            return file.read()
    except EOFError as error:
        raise InputError(source, f"the {packing} data ends early") from error
    except (OSError, corrupt) as error:
        raise InputError(source, f"the {packing} data is corrupt") from error


def as_utf8(data: bytes) -> bytes:
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def parse_records(data: bytes) -> ParsedJson:
    """Parse the one value of a JSON file, or the lines of a JSON Lines file."""
    text = as_utf8(data)
    if not text or text.isspace():
        return ParsedJson(fault=EMPTY)
    with suppress(ValueError, RecursionError):
        return ParsedJson([_parse_value(text)])
    if records := _parse_lines(text):
        return records
    if not _OPENS_JSON.match(text):
        # Without a byte order mark, only null bytes suggested UTF-16, and binary data has those too.
        unmarked = json.detect_encoding(data).endswith(("-le", "-be"))
        return ParsedJson(fault=BINARY if unmarked or _is_binary(text) else NOT_JSON)
    try:
        return ParsedJson(_parse_sequence(text.decode()))
    except (ValueError, RecursionError) as error:
        return ParsedJson(fault=_cause(error, whole_file=True))


def without_surrogates(value: Json) -> Json:
    """Replace each half of a UTF-16 pair, which is left where text was cut and which UTF-8 cannot hold."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {without_surrogates(key): without_surrogates(item) for key, item in value.items()}
    return [without_surrogates(item) for item in value] if isinstance(value, list | tuple) else value


def _is_record(value: Json) -> bool:
    return any(isinstance(item, dict) and item for item in (value if isinstance(value, list) else [value]))


def _is_binary(data: bytes) -> bool:
    head = data[:4096].decode(errors="replace")
    return bool(_CONTROL.search(head)) or head.count("\ufffd") * 10 > len(head)


def _parse_lines(data: bytes) -> ParsedJson | None:
    """Parse JSON Lines, or return None if the data is something else."""
    records, found = ParsedJson(), False
    for number, line in enumerate(io.BytesIO(data), 1):
        # Files that were joined keep each one's byte order mark.
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        if not found and number > _LINES_BEFORE_A_RECORD:
            return None
        if not line:
            continue
        try:
            records.values.append(_parse_value(line))
        except (ValueError, RecursionError) as error:
            records.bad_lines[number] = _cause(error, whole_file=False)
        else:
            records.lines.append(number)
            found = found or _is_record(records.values[-1])
    # In one damaged value that spans many lines, a few lines happen to be JSON by themselves.
    spans_lines = _CONTINUES.match(data) and len(records.bad_lines) > len(records.lines)
    return records if found and not spans_lines else None


def _parse_value(data: bytes) -> Json:
    # msgspec is faster, and what it refuses (NaN, lone surrogates) is just what needs cleaning.
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return without_surrogates(json.loads(data.decode()))


def _parse_sequence(text: str) -> list[Json]:
    """Parse one value or, as `jq` prints them, several in a row."""
    decoder, values, position = json.JSONDecoder(), [], 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        values.append(without_surrogates(value))
    return values


def _cause(error: Exception, *, whole_file: bool) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, UnicodeError):
        return "not UTF-8 text; save it as UTF-8"
    if not isinstance(error, json.JSONDecodeError):
        return "not valid JSON: a number is too long"
    if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
        return "the JSON ends early: it was cut short, or is still being written"
    line = f"line {error.lineno}, " if whole_file else ""
    return f"not valid JSON at {line}column {error.colno}: {error.msg.removesuffix(' at').lower()}"
