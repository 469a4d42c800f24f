"""Fields of other people's JSON as the type that we need. Whatever cannot be that type is absent."""

import math
from collections.abc import Iterator
from datetime import datetime

from rootstep.model.run import Json

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_EPOCH = datetime(1970, 1, 1)
_LATEST_SECONDS = 1e11


def as_dict(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def as_dicts(value: Json) -> list[dict[str, Json]]:
    """The objects in a list."""
    return [each for each in as_list(value) if isinstance(each, dict)]


def pick(record: dict[str, Json], *keys: str) -> Json:
    """The value of the first key that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def without_nulls(record: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in record.items() if value is not None}


def strings_in(value: Json) -> Iterator[str]:
    """Every string in a value, however it is nested."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str) and value:
        yield value


def dig(value: Json, *keys: str | int) -> Json:
    """The value at a path of keys and positions, or None."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return None
    return value


def as_str(value: Json) -> str | None:
    """A name or an id, which a number may be too. An empty one is absent."""
    if value is None or isinstance(value, str):
        return value or None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if as_float(value) is not None else None


def as_string(value: Json) -> str:
    """What `as_str` gives, with an empty string for an absent one."""
    return as_str(value) or ""


def as_float(value: Json) -> float | None:
    """A finite number, also where it was saved as a string."""
    if value is None or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_int(value: Json) -> int | None:
    """A whole number that fits in 64 bits."""
    if type(value) is not int:
        number = as_float(value)
        if number is None or not number.is_integer():
            return None
        value = int(number)
    return int(value) if abs(value) < 2**63 else None


def as_bool(value: Json) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    return _BOOLEANS.get((as_str(value) or "").strip().lower())


def as_time(value: Json) -> float | None:
    """Unix seconds, from ISO 8601 (UTC unless it says) or from seconds, milli-, micro- or nanoseconds."""
    if isinstance(value, str) and "-" in value:
        try:
            moment = datetime.fromisoformat(value.strip())
        except ValueError:
            return None
        return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()
    seconds = as_float(value)
    while seconds is not None and abs(seconds) > _LATEST_SECONDS:
        seconds /= 1000
    return seconds
