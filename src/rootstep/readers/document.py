"""One input file: its bytes, its JSON records, and safe access to the files around it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rootstep.errors import InputError, RootstepError
from rootstep.model import Json, Run
from rootstep.readers.bounds import OUT_OF_BOUNDS, is_in_bounds
from rootstep.readers.decoding import ParsedJson, as_utf8, decompress, parse_records
from rootstep.readers.limits import MAX_BYTES, TOO_DEEP, TOO_LARGE

OnError = Callable[[InputError], None]
Look = tuple[str, str | None]
"""A file that a reader looked for, or a folder and the glob that it looked for there."""
STANDARD_INPUT = "-"
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,200}")


def is_plain_name(name: str) -> bool:
    """Whether an id from a log can stand in a glob pattern as itself."""
    return _PLAIN_NAME.fullmatch(name) is not None


def stem_of(source: str) -> str:
    name = "stdin" if source == STANDARD_INPUT else Path(source).name
    for ending in (".gz", ".zst", ".jsonl", ".ndjson", ".json", ".pb", ".eval", ".traj", ".otlp"):
        if name.lower().endswith(ending):
            name = name[: -len(ending)] or name
    return name


def read_bytes(path: Path) -> bytes:
    """Return a file's content, within the size limit."""
    if not is_in_bounds(path):
        raise InputError(str(path), OUT_OF_BOUNDS)
    try:
        if path.is_file():
            data = path.read_bytes() if path.stat().st_size <= MAX_BYTES else None
        else:
            with path.open("rb") as pipe:
                data = pipe.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(str(path), (error.strerror or "cannot be read").lower()) from error
    if data is None or len(data) > MAX_BYTES:
        raise InputError(str(path), TOO_LARGE)
    return data


def as_input_error(error: Exception, source: str, line: int | None = None) -> InputError:
    """Make a reader's failure fit to show. Python's own messages quote values, which may be secret."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, RootstepError):
        return InputError(source, str(error), line)
    if isinstance(error, RecursionError):
        return InputError(source, TOO_DEEP, line)
    if isinstance(error, MemoryError):
        return InputError(source, "there is not enough memory to read it", line)
    cause = f"a field is missing or is not what this format has there ({type(error).__name__})"
    return InputError(source, cause, line)


@dataclass(eq=False, repr=False)
class Document:
    """A file that is parsed at most once, however many readers look at it."""

    source: str
    data: bytes
    on_error: OnError
    path: Path | None = None
    root: Path | None = None
    """The folder that was given, or the folder of the file that was."""
    given: bool = False
    """The user named this file and no other beside it, so it is read even if it is a companion."""
    peers: str | None = None
    """If the user named files and not their folder, the names of those in it, with `/` between."""
    looks: set[Look] = field(default_factory=set)
    """What else its runs depend on. Its companions add to the same set."""
    bad_lines_placed: bool = False
    """The reader knows which run, if any, each bad line belonged to. Otherwise all runs get a gap."""

    def __post_init__(self) -> None:
        self.data = decompress(self.source, self.data)

    @cached_property
    def stem(self) -> str:
        """The file's name without its endings: the id of a run that has none of its own."""
        return stem_of(self.source)

    @cached_property
    def utf8(self) -> bytes:
        """The content of a text file, however it was saved: what to search without parsing."""
        return as_utf8(self.data)

    @cached_property
    def _parsed(self) -> ParsedJson:
        return parse_records(self.data)

    @property
    def records(self) -> list[Json]:
        """The one value of a JSON file, or the good lines of a JSON Lines file. Empty for anything else."""
        return self._parsed.values

    @property
    def lines(self) -> list[int]:
        """The line of each record. Empty unless the file is JSON Lines."""
        return self._parsed.lines

    @property
    def bad_lines(self) -> dict[int, str]:
        """Each line that is no JSON, and why. They are reported for the reader."""
        return self._parsed.bad_lines

    @property
    def fault(self) -> str | None:
        """Why there are no records."""
        return self._parsed.fault

    @property
    def first(self) -> Json:
        """The first record, or None."""
        return self.records[0] if self.records else None

    @cached_property
    def entries(self) -> list[Json]:
        """The elements of a file that is one JSON array, or else its records."""
        only_array = not self.lines and len(self.records) == 1 and isinstance(self.first, list)
        return self.records[0] if only_array else self.records

    @property
    def in_place(self) -> list[Json]:
        """The entries, with None for each bad line, so that those after it keep their places."""
        if not self.bad_lines:
            return self.entries
        by_line = dict.fromkeys(self.bad_lines) | dict(zip(self.lines, self.records, strict=True))
        return [by_line[line] for line in sorted(by_line)]

    def line_of(self, position: int) -> int | None:
        """The line of an entry, in a JSON Lines file."""
        return self.lines[position] if self.lines else None

    def any_entry(self, test: Callable[[Json], bool]) -> bool:
        """Whether one of the first entries passes, so that a damaged first one does not hide the format."""
        return any(map(test, self.entries[:20]))

    def read_each(self, entries: list[Json], build: Callable[[Json, str], Run]) -> Iterator[Run]:
        """Build a run from each entry and its fallback id. A bad entry or line costs only itself."""
        self.bad_lines_placed = True
        for position, entry in enumerate(entries):
            line = self.line_of(position) if entries is self.records else None
            alone = len(entries) == 1 and line is None
            try:
                run = build(entry, self.stem if alone else f"{self.stem}-{line or position + 1}")
            except Exception as failure:
                error = as_input_error(failure, self.source, line)
                if not alone and line is None:
                    error = InputError(error.source, f"entry {position + 1}: {error.cause}")
                self.on_error(error)
            else:
                yield run

    def report(self, cause: str, line: int | None = None) -> None:
        """Name a part of the file that could not be read, and go on."""
        self.on_error(InputError(self.source, cause, line))

    def open(self, reference: str | Path) -> "Document | None":
        """Follow an untrusted path, relative to this file. None if it is absent or outside the root."""
        if self.path is None or self.root is None:
            return None
        path = self.path.parent / reference
        self.looks.add((str(path), None))
        try:
            if not path.resolve().is_relative_to(self.root.resolve()) or not path.is_file():
                return None
        except (OSError, RuntimeError, ValueError):  # Too long a name, a loop of links, a null character.
            return None
        try:
            return Document(str(path), read_bytes(path), self.on_error, path, self.root, looks=self.looks)
        except InputError as error:
            self.on_error(error)
            return None

    def nearby(self, pattern: str) -> list[Path]:
        """List the other files that match a glob, relative to this file and sorted, ready for `open`."""
        if self.path is None:
            return []
        folder = self.path.parent
        self.looks.add((str(folder), pattern))
        try:
            return sorted(path.relative_to(folder) for path in folder.glob(pattern) if path != self.path)
        except (OSError, ValueError, NotImplementedError):  # The pattern may hold an untrusted id.
            return []
