"""A workspace's opinions: in its store, and copied to and from the other places that keep them."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress

from rootstep.judge.keeping import KeptOpinions, open_cache
from rootstep.model import NamedCause, Opinion
from rootstep.store import Store
from rootstep.store.packing import StoreError


class StoredOpinions(KeptOpinions):
    """Reads a store's opinions. What it writes also goes to its `homes`, which outlive a scratch store."""

    def __init__(self, store: Store) -> None:
        self._store, self._database = store, store.database
        self.homes: list[KeptOpinions] = []
        self.asked: dict[bytes, Opinion] = {}
        """The answers of the model that the user named, which count before any other's."""

    def __bool__(self) -> bool:
        return bool(self.asked) or super().__bool__()

    def on(self, content: bytes) -> Opinion | None:
        return self.asked.get(content) or self.newest(content)

    def adopt_cached(self, keys: Iterable[int] | None = None) -> None:
        """Copy in what the user's cache holds on these runs, or else on all."""
        if (cache := open_cache()) is not None:
            with closing(cache.connection):
                self.adopt(cache, keys)

    def adopt(self, other: KeptOpinions, keys: Iterable[int] | None = None) -> None:
        if not other:
            return
        sql = "SELECT * FROM opinions WHERE content = ? ORDER BY rowid"
        with suppress(StoreError), self._database.writing() as connection:  # A store may be read-only.
            for head in filter(
                None, map(self._store.head, self._store.summaries.keys() if keys is None else keys)
            ):
                rows = other.connection.execute(sql, (head.content,))
                connection.executemany("INSERT OR IGNORE INTO opinions VALUES (?, ?, ?, ?)", rows)

    def causes(self, model: str, most: int) -> list[NamedCause]:
        """Also those of earlier batches, so that a cause keeps its key."""
        elsewhere = (cause for home in self.homes for cause in home.causes(model, most))
        return list(dict.fromkeys([*super().causes(model, most), *elsewhere]))[:most]

    def _rows(self, query: str, *values: object) -> list[str]:
        return self._database.column(query, *values)

    def _write(self, statement: str, values: tuple[object, ...]) -> None:
        self._database.change(statement, *values)
        for home in self.homes:
            with suppress(sqlite3.OperationalError):  # One that cannot be written must not cost the others.
                home._write(statement, values)
