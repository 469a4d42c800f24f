"""Keeps a workspace in step with files that change, by reading again only those that did."""

import time
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from rootstep.errors import InputError
from rootstep.readers.discovery import Input, discover
from rootstep.readers.document import Look
from rootstep.readers.spans.folder import start_pass
from rootstep.readers.tally import Tally
from rootstep.settings import settings_over
from rootstep.store import Store
from rootstep.store.files import FileState, changed_since, put_file, read_file, states_of
from rootstep.store.slices import parts_of
from rootstep.workspace.inputs import Inputs, is_store
from rootstep.workspace.workspace import Manner, Workspace


class _Held(NamedTuple):
    """What one file or store gave."""

    keys: list[int]
    errors: list[InputError]
    looks: list[Look]
    states: list[FileState] | None
    """None if it changed while it was being read."""


class LiveWorkspace(Workspace):
    """A scratch workspace that starts no workers. It is for one thread at a time."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(Store(None, inputs.settings), inputs, Manner(jobs=1))
        self._held: dict[Input | str, _Held] = {}
        self.memos: defaultdict[object, dict[bytes, Any]] = defaultdict(dict)
        """One for each question that a caller puts to `map` again and again."""

    def chosen(self) -> list[int]:
        return list(dict.fromkeys(key for held in self._held.values() for key in held.keys))

    def update(self) -> None:
        """Bring the runs, their opinions and the tally's errors up to date."""
        found = discover(path for path in self.inputs.paths if not is_store(path))
        files: list[Input | str] = [*(file for file in found if not file.passed_over), *self.inputs.stores]
        same = {f: h for f in files if (h := self._held.get(f)) and h.states == _states(f, h.looks)}
        # Two names can lead to one run, so a run is kept only if all of them stand.
        gone = {key for file, held in self._held.items() if file not in same for key in held.keys}
        self._held = {file: held for file, held in same.items() if gone.isdisjoint(held.keys)}
        self.store.delete(gone)
        start_pass()
        for file in files:
            self._held[file] = self._held.pop(file) if file in self._held else self._read(file)
        self.opinions.adopt_cached()
        self.inputs = replace(self.inputs, tally=Tally(lambda _: None))
        for error in (error for held in self._held.values() for error in held.errors):
            self.inputs.tally.add_error(error)

    def _read(self, file: Input | str) -> _Held:
        started, held = time.time_ns(), _Held([], [], [], None)
        for part in parts_of(file, self.job.settings) if isinstance(file, str) else [file]:
            record = read_file(part, self.job.options, None)
            held.keys.extend(key for key, _ in put_file(self.store, record))
            held.errors.extend(other for other in record.others if isinstance(other, InputError))
            held.looks.extend(record.looks)
        states = _states(file, held.looks)
        return (
            held if any(changed_since(started, state) for state in states) else held._replace(states=states)
        )


def _states(file: Input | str, looks: list[Look]) -> list[FileState]:
    own = [file, f"{file}-wal"] if isinstance(file, str) else [file.source]
    return states_of([*((path, None) for path in (*own, *settings_over(own[0]))), *looks])
