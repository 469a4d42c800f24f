"""The records that tools have returned as JSON, by id: what the agent knows of the things that it acts on."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from rootstep.language import field_names, words_of
from rootstep.links.actions import Action
from rootstep.model import Json

_DEEPEST = 6
_LONGEST_RESULT_CHARS = 200_000
_CACHED_CHARS = 4000

_Listed = tuple[str, dict[str, Json], tuple[dict[str, Json], ...]]


class Record(NamedTuple):
    id: str
    fields: dict[str, Json]
    source: Action
    """The call whose result held it."""
    peers: tuple[dict[str, Json], ...] = ()
    """The records listed with it, itself among them."""


class SeenRecords:
    """A run's records by id. Results are parsed only once one is asked for."""

    def __init__(self) -> None:
        self.unread: list[Action] = []
        self._latest: dict[str, Record] = {}
        self._about: dict[str, Action] = {}

    def get(self, value: Json) -> Record | None:
        """The record with this id, as it was last seen."""
        self._catch_up()
        return self._latest.get(spelt(value))

    def answer_about(self, value: Json) -> Action | None:
        """The latest call that named the value as its subject, and was answered."""
        self._catch_up()
        return self._about.get(spelt(value))

    def _catch_up(self) -> None:
        for action in self.unread:
            if not (action.failed or action.refused or action.command):
                self._read(action)
        self.unread.clear()

    def _read(self, action: Action) -> None:
        if action.target:
            self._about[action.target] = action
        if action.output[:1] not in ("{", "[") or len(action.output) > _LONGEST_RESULT_CHARS:
            return
        value, listed = (_parsed if len(action.output) < _CACHED_CHARS else _parsed.__wrapped__)(
            action.output
        )
        for name, fields, peers in listed:
            # A passing mention must not hide the record as it was read whole.
            if (known := self._latest.get(name)) is None or known.peers:
                self._latest[name] = Record(name, fields, action, peers)
        if action.target and isinstance(value, dict) and action.target in map(spelt, value.values()):
            self._latest[action.target] = Record(action.target, value, action)
        elif not action.target and isinstance(value, dict) and (name := id_of(value)):
            self._latest[name] = Record(name, value, action)


def spelt(value: Json) -> str:
    """A plain value as `links` spells a target, and anything else as nothing."""
    return str(value).lower().lstrip("#") if isinstance(value, (str, int, float)) else ""


def id_of(fields: dict[str, Json]) -> str:
    """A record's own id. Of several it is the last, as a record usually names its parents first."""
    ids = [
        value for key, value in fields.items() if (words_of(key) or ("",))[-1] in field_names.NAMES_A_RECORD
    ]
    return spelt(fields.get("id", ids[-1] if ids else None))


def differs(new: Json, old: Json) -> bool:
    """Whether an argument would change a field. It may leave out parts of what the field holds."""
    if isinstance(new, dict) and isinstance(old, dict):
        return any(differs(value, old.get(key)) for key, value in new.items())
    if isinstance(new, list) and isinstance(old, list):
        return len(new) != len(old) or any(map(differs, new, old))
    return bool(new != old)


@lru_cache(maxsize=512)  # Trials of one task look the same records up.
def _parsed(text: str) -> tuple[Json, list[_Listed]]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None, []
    return value, list(_listed(value)) if isinstance(value, dict | list) else []


def _listed(value: dict[str, Json] | list[Json], depth: int = 1) -> Iterator[_Listed]:
    """Each object with an id in a list, or in an object that holds nothing else, with its peers."""
    inner = tuple(value.values() if isinstance(value, dict) else value)
    if all(isinstance(item, dict) for item in inner):
        yield from ((name, item, inner) for item in inner if (name := id_of(item)))
    for item in inner:
        if depth < _DEEPEST and isinstance(item, dict | list):
            yield from _listed(item, depth + 1)
