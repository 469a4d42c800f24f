"""What a reader is, the readers that exist, and which of them a file belongs to."""

import pkgutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from typing import Protocol, runtime_checkable

from rootstep.errors import RootstepError
from rootstep.model import Run
from rootstep.readers import formats
from rootstep.readers.document import Document

ENTRY_POINT = "rootstep.readers"


@runtime_checkable
class Reader(Protocol):
    """A module in `readers/formats` is one, as is any object under the `rootstep.readers` entry point."""

    NAME: str
    """What `--format` takes."""

    def recognises(self, document: Document) -> bool:
        """Judge by content. Be strict: no two readers should accept one file.

        The exception is a reader with a `GENERIC` attribute, which gets only what no other accepts.
        """

    def read(self, document: Document) -> Iterator[Run]:
        """Yield the file's runs, unredacted.

        Each file is read on its own, perhaps in another process. So a run fetches its companions with
        `document.open`, and a companion whose parent is present yields nothing. One bad record goes to
        `document.report`, and costs only itself; a bad file raises `InputError`. Lines that are no JSON are
        reported by the caller, which also makes run ids unique, checks types and redacts.
        """


def readers() -> Iterator[Reader]:
    """Yield the readers in the order of trying. Most files are settled before the slow search for plugins."""
    yield from (reader for reader in built_in() if "GENERIC" not in vars(reader))
    yield from _plugins()
    yield from (reader for reader in built_in() if "GENERIC" in vars(reader))


def format_names() -> str:
    return ", ".join(sorted(reader.NAME for reader in readers()))


def reader_named(name: str) -> Reader:
    for reader in readers():
        if reader.NAME.lower() == name.lower():
            return reader
    raise RootstepError(f"no format is called `{name}`. Known formats: {format_names()}")


def reader_for(document: Document, candidates: Iterable[Reader]) -> Reader | None:
    """The first reader to recognise the file. One that trips over it does not keep it from the others."""
    for reader in candidates:
        try:
            if reader.recognises(document):
                return reader
        except MemoryError:
            raise
        except Exception as error:
            if reader not in built_in():
                _warn_broken(reader.NAME, type(error).__name__)
    return None


@cache
def built_in() -> tuple[Reader, ...]:
    names = sorted(module.name for module in pkgutil.iter_modules(formats.__path__))
    return _loaded({name: partial(import_module, f"{formats.__name__}.{name}") for name in names})


@cache
def _plugins() -> tuple[Reader, ...]:
    from importlib.metadata import entry_points

    return _loaded({entry.name: entry.load for entry in sorted(entry_points(group=ENTRY_POINT), key=str)})


def _loaded(loaders: dict[str, Callable[[], object]]) -> tuple[Reader, ...]:
    """Load readers. One that is broken costs a warning, and the others still work."""
    loaded = []
    for name, load in loaders.items():
        try:
            reader = load()
            reader = reader() if isinstance(reader, type) else reader
        except Exception as error:
            _warn_broken(name, f"{type(error).__name__}: {error}")
            continue
        if isinstance(reader, Reader) and isinstance(reader.NAME, str):
            loaded.append(reader)
        else:
            _warn_broken(name, "it needs `NAME`, `recognises` and `read`")
    return tuple(loaded)


@cache
def _warn_broken(name: str, cause: str) -> None:
    warnings.warn(f"the reader `{name}` is broken ({cause})", stacklevel=1)
