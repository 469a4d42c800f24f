"""Where pulled runs are kept: a store, or a folder with a file for each."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias
from urllib.parse import quote

import msgspec

from rootstep.model import Run
from rootstep.readers.formats import exported
from rootstep.readers.reading import ReadOptions, runs_in
from rootstep.settings import RedactionSettings
from rootstep.store import Query, Store
from rootstep.store.hiding import KeptRedaction
from rootstep.store.records import run_record
from rootstep.store.store import Arrival


class StoreDestination:
    def __init__(self, store: Store, source: str, given: RedactionSettings) -> None:
        self._store, self._source, self._kept = store, source, KeptRedaction(store)
        self.redaction = self._kept.of(source, given)
        """What this pull is to hide, with what earlier ones did."""

    def runs(self, source: str) -> Iterator[Run]:
        """Returns what earlier pulls from this source left."""
        return map(self._store.run, self._store.summaries.keys(Query(source=source)))

    def put(self, run: Run, replaced: list[str]) -> Arrival:
        """Keeps a redacted run in place of those with these ids, which were parts of it."""
        store = self._store
        with store.database.writing():
            keys = {id: row.key for id in (run.id, *replaced) for row in store.summaries.find(id, run.source)}
            if keys:
                # The run takes the place of one part, and gets the others' labels.
                heir = next(iter(keys))
                joined = [key for id, key in keys.items() if id != heir]
                for key in joined:
                    store.database.change(
                        "UPDATE OR IGNORE labels SET key = ? WHERE key = ?", keys[heir], key
                    )
                store.delete(joined)
                if heir != run.id:
                    store.rename(keys[heir], run.id)
            key, arrival = store.put(run_record(run))
            self._kept.keep(self._source, self.redaction, [key])
            return arrival


class FolderDestination:
    def __init__(self, folder: Path, write: Callable[[Path, bytes], None]) -> None:
        """`write` makes a file appear whole or not at all."""
        self._folder = folder
        self._write = write

    def runs(self, source: str) -> Iterator[Run]:
        options = ReadOptions(exported.NAME, redaction=RedactionSettings(enabled=False))
        for path in sorted(self._folder.glob("*.json")):
            yield from (run for run in runs_in(str(path), options) if run.source == source)

    def put(self, run: Run, replaced: list[str]) -> Arrival:
        path, content = self._path(run.id), msgspec.json.encode(exported.write(run)) + b"\n"
        existed = path.is_file()
        unchanged = existed and path.read_bytes() == content
        if not unchanged:
            self._write(path, content)
        for id in set(replaced) - {run.id}:
            self._path(id).unlink(missing_ok=True)
        return "unchanged" if unchanged else "changed" if existed or replaced else "new"

    def _path(self, id: str) -> Path:
        """Returns a run's file. The id is untrusted, and a leading dot would hide the file."""
        return self._folder / f"{quote(id, safe='').replace('.', '%2E')}.json"


Destination: TypeAlias = StoreDestination | FolderDestination
