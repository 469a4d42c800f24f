"""Look-ups in a span's attributes and a platform's records."""

from collections.abc import Iterable, Iterator

import msgspec

from rootstep.model import Json
from rootstep.model.fields import as_time
from rootstep.model.run import AGENT_ATTRIBUTES


def of_resource(attributes: dict[str, Json]) -> dict[str, Json]:
    """The attributes of a resource that its spans inherit."""
    return {key: attributes[key] for key in AGENT_ATTRIBUTES if key in attributes}


def nested(attributes: dict[str, Json], prefix: str) -> list[dict[str, Json]]:
    """The items of a list that was flattened to `prefix.N.key`, in the order of N."""
    items: dict[int, dict[str, Json]] = {}
    for key, value in attributes.items() if prefix in "".join(attributes) else ():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def as_records(values: Iterable[Json]) -> Iterator[dict[str, Json]]:
    """The objects among a platform's records, with a client's UUIDs, times and enums as plain JSON."""
    return (msgspec.to_builtins(value, enc_hook=str) for value in values if isinstance(value, dict))


def nanoseconds(moment: Json) -> int | None:
    """A time in any form that a platform writes."""
    seconds = as_time(moment)
    return None if seconds is None else round(seconds * 1e6) * 1000
