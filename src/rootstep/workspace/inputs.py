"""What to read, and how."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.readers.discovery import Input, discover
from rootstep.readers.document import OnError
from rootstep.readers.reading import ReadOptions, read_input, read_options
from rootstep.readers.tally import Tally
from rootstep.settings import Settings, load_settings
from rootstep.workspace.naming import N, may_name, named

if TYPE_CHECKING:
    from rootstep.store.slices import StorePart

_STORE_ENDINGS = (".db", ".sqlite", ".sqlite3")


@dataclass(frozen=True)
class Inputs:
    """Paths or a store, the options to read them with, and the tally of what was read."""

    paths: tuple[str, ...]
    options: ReadOptions
    settings: Settings
    tally: Tally
    store: str | None = None
    names: tuple[str, ...] = ()
    """Of the runs that are wanted. The others still serve as twins."""
    say: Callable[[str], None] = lambda _: None
    """Takes remarks for the user."""

    @classmethod
    def of(
        cls,
        *paths: str | os.PathLike[str],
        settings: Settings | None = None,
        on_error: OnError | None = None,
        format: str | None = None,
        outcome: str | None = None,
        outcomes: str | os.PathLike[str] | None = None,
        pass_at: float | None = None,
        why: str | None = None,
        nearby: bool = False,
    ) -> Self:
        """Check the options of `rootstep.read`. `nearby`, or no settings, adds each file's own redaction."""
        tally, chosen = Tally(on_error or (lambda _: None)), settings or load_settings()
        nearby = nearby or settings is None
        options = read_options(format, outcome, outcomes, pass_at, chosen.redaction, tally.add_error, nearby)
        options = replace(options, outcomes=replace(options.outcomes, why=why))
        return cls(tuple(os.fspath(path) for path in paths), options, chosen, tally)

    @property
    def stores(self) -> list[str]:
        """Those that are read. A path that is named like an SQLite file is one."""
        return list(filter(is_store, self.paths) if self.paths else filter(None, [self.store]))

    @property
    def lone_store(self) -> str | None:
        """The store, if it is all that is read."""
        return self.stores[0] if self.stores and len(self.paths) <= 1 else None

    def files(self) -> Iterator["Input | StorePart"]:
        yield from discover(path for path in self.paths if not is_store(path))
        for store in self.stores:
            from rootstep.store.slices import parts_of

            if self.options.format is not None:
                raise RootstepError("--format cannot be used with a store")
            yield from parts_of(store, self.settings)

    def runs(self) -> Iterator[Run]:
        """The runs that are wanted, as they are read, for work that needs no diagnosis."""
        return self.chosen(run for file in self.files() for run in self._runs_in(file))

    def chosen(self, runs: Iterable[N], noun: str = "run") -> Iterator[N]:
        """Those that are named, or else all. Names are settled last, as any run could be a namesake."""
        if not self.names:
            yield from runs
            return
        possible = [run for run in runs if may_name(self.names, run.id)]
        if self.tally.runs:
            yield from named(self.names, possible, noun, self.say)

    def _runs_in(self, file: "Input | StorePart") -> Iterator[Run]:
        if isinstance(file, Input):
            return self.tally.sift(read_input(file, self.options), self.options.outcomes)
        options = self.options.for_file(file.source)
        return self.tally.sift([*(run.read(options) for run in file.runs), *file.errors], options.outcomes)


def is_store(path: str) -> bool:
    return path.lower().endswith(_STORE_ENDINGS) and not Path(path).is_dir()
