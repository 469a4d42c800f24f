"""Copies the agent's values as they are now, whatever they are, without consuming or changing them."""

import math
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec
from msgspec import UNSET, Raw

from rootstep.model import Json
from rootstep.recording.faults import Faults
from rootstep.recording.format import Cuttable, encode

_MAX_DEPTH = 40
_MAX_PARTS = 200_000
_parse = msgspec.json.Decoder().decode


def well_formed(text: str) -> str:
    """Return the text as a plain string that UTF-8 can hold."""
    return str.encode(text, errors="backslashreplace").decode()


def describe(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:
        return type(error).__name__


def shorten(text: str, keep_chars: int) -> tuple[str, int]:
    """Return the start and the end of a text, and how many characters were left out."""
    omitted = len(text) - keep_chars
    if omitted <= 0:
        return text, 0
    head = keep_chars * 3 // 4
    return f"{text[:head]} [… cut …] {text[head + omitted :]}", omitted


class Copier:
    def __init__(self, content_chars: int, faults: Faults, count_error: Callable[[], None]) -> None:
        # The real cut comes after redaction. This one only bounds memory, and leaves so wide a margin
        # that a secret which it splits is cut away later.
        self.max_chars = 4 * content_chars + 32_768
        self._faults = faults
        self._count_error = count_error

    def copy(self, value: object, record: Cuttable) -> Json:
        """Return the value ready to encode, and count in the record what had to be left out."""
        if value is None or value is UNSET:
            return value
        if type(value) is str:
            text = value if value.isascii() else well_formed(value)
        else:
            encoded = self._exact(value) or encode(self.plain(value))
            if len(encoded) <= self.max_chars:
                return Raw(encoded)
            text = encoded.decode()
        if len(text) > self.max_chars:
            text, omitted = shorten(text, self.max_chars)
            record.cut += omitted
        return text

    def _exact(self, value: object) -> bytes | None:
        """Return the value's JSON if it reads back equal. Bytes would pass redaction as base64."""
        try:
            encoded = encode(value)
            return encoded if len(encoded) <= self.max_chars and _parse(encoded) == value else None
        except Exception:
            return None

    def plain(self, value: object) -> Json:
        """Return the value in JSON's own types. A part that has no such form stands as its `repr`."""
        parts_left = _MAX_PARTS
        ancestors: set[int] = set()

        def walk(part: object) -> Json:
            nonlocal parts_left
            parts_left -= 1
            if id(part) in ancestors:
                return "<cycle>"
            if parts_left < 0 or len(ancestors) > _MAX_DEPTH:
                self._lose(part, "it is too large or too deeply nested", count=parts_left >= -1)
                return "<left out>"
            ancestors.add(id(part))
            try:
                return self._convert(part, walk)
            except Exception as error:
                self._lose(part, f"reading it raised {type(error).__name__}")
                return f"<unreadable {type(part).__name__}>"
            finally:
                ancestors.discard(id(part))

        return walk(value)

    def _convert(self, value: Any, walk: Callable[[object], Json]) -> Json:
        if value is None or type(value) is bool:
            return value
        if isinstance(value, Enum):
            return walk(value.value)
        if isinstance(value, str):
            return well_formed(value)
        if isinstance(value, int):
            return int(value) if value.bit_length() < 64 else str(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return bytes(value).decode(errors="backslashreplace")
        if isinstance(value, dict):
            return {str(walk(key)): walk(item) for key, item in list(value.items())}
        if isinstance(value, list | tuple | set | frozenset):
            return [walk(item) for item in list(value)]
        if isinstance(value, PurePath | UUID | Decimal | date | time | BaseException):
            return well_formed(str(value))
        kind = type(value)
        if hasattr(kind, "__pydantic_serializer__"):
            return walk(value.model_dump(exclude_none=True, warnings=False))
        if fields := getattr(kind, "__struct_fields__", None) or getattr(kind, "__dataclass_fields__", None):
            return {field: walk(getattr(value, field, None)) for field in fields}
        text = well_formed(repr(value))
        self._faults.warn("value", f"a value of type {kind.__name__} is no JSON, so its repr is recorded")
        return text

    def _lose(self, value: object, cause: str, count: bool = True) -> None:
        if count:
            self._count_error()
        self._faults.warn("value", f"a value of type {type(value).__name__} is not recorded: {cause}")
