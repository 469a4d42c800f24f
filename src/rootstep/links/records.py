"""The records that tools have returned as JSON, by id: what the agent knows of the things that it acts on."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from rootstep.language import field_names, words_of
from rootstep.links.actions import Action
from rootstep.model import Json

_DEEPEST = 6
_LONGEST_RESULT_CHARS = 200_000


class Record(NamedTuple):
    id: str
    fields: dict[str, Json]
    source: Action
    """The call whose result held it."""
    peers: tuple[dict[str, Json], ...] = ()
    """The records listed with it, itself among them."""


class SeenRecords:
    """Results are parsed only once a record is asked for, which most runs never do."""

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
        text = action.output
        if text[:1] not in ("{", "[") or len(text) > _LONGEST_RESULT_CHARS:
            return
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return
        for fields, peers in _listed(value):
            # A passing mention must not hide the record as it was read whole.
            known = self._latest.get(name := id_of(fields))
            if name and (known is None or known.peers):
                self._latest[name] = Record(name, fields, action, peers)
        if action.target and isinstance(value, dict) and action.target in map(spelt, value.values()):
            self._latest[action.target] = Record(action.target, value, action)


def spelt(value: Json) -> str:
    """A plain value as `links` spells a target, and anything else as nothing."""
    return str(value).lower().lstrip("#") if isinstance(value, str | int | float) else ""


def id_of(fields: dict[str, Json]) -> str:
    """Of several ids the last, as a record usually names what it belongs to before itself."""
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


def _listed(value: Json, depth: int = 0) -> Iterator[tuple[dict[str, Json], tuple[dict[str, Json], ...]]]:
    """Each object in a list, or in an object that holds nothing else, with its peers."""
    if depth < _DEEPEST and isinstance(value, dict | list):
        inner = list(value.values()) if isinstance(value, dict) else value
        if all(isinstance(item, dict) for item in inner):
            peers = tuple(inner)
            yield from ((item, peers) for item in peers)
        for item in inner:
            yield from _listed(item, depth + 1)
