"""One spelling for what SDKs write as objects or as JSON, in snake_case, camelCase or with hyphens."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from rootstep.model import Json

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|-")


@lru_cache(1024)
def snake(name: str) -> str:
    return _WORD_BREAK.sub("_", name).lower()


def parse_arguments(value: Json) -> Json:
    """The object that a JSON string holds. Any other value, broken JSON included, stays as it is."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def as_json(value: object) -> Json:
    """A copy of a value, with an SDK's objects as JSON's own types."""
    return msgspec.to_builtins(value, str_keys=True, enc_hook=_dumped)


def _dumped(value: Any) -> Json:
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str | BaseException) or not hasattr(value, "__dict__"):
        return str(value)
    return {name: field for name, field in vars(value).items() if not name.startswith("_")}


class Fields(dict[str, Json]):
    """The fields of an object that are still to be read, in snake case. Any other value has none."""

    def __init__(self, value: Json) -> None:
        if isinstance(value, dict):
            for name, field in value.items():
                self[snake(name)] = field

    def take(self, *keys: str) -> Json:
        """Remove and return the first of these fields that is not null."""
        for key in keys:
            if key in self and (value := self.pop(key)) is not None:
                return value
        return None
