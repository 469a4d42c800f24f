"""Field accessors for logs, in which an absent text is an empty one."""

import re
from collections.abc import Iterator

from rootstep.model import Json
from rootstep.model.fields import as_list, as_str

_PLAIN_NAME = re.compile(r"\w[\w.-]{0,200}")


def as_string(value: Json) -> str:
    return as_str(value) or ""


def as_dicts(value: Json) -> list[dict[str, Json]]:
    """Return the objects in a list."""
    return [each for each in as_list(value) if isinstance(each, dict)]


def is_plain_name(name: str) -> bool:
    """Whether an id from a log can stand in a glob pattern as itself."""
    return _PLAIN_NAME.fullmatch(name) is not None


def strings_in(value: Json) -> Iterator[str]:
    """Yield every string in a value, however it is nested."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str) and value:
        yield value
