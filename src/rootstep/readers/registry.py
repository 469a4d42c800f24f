"""The readers that exist, and which of them a file belongs to."""

import pkgutil
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module

from rootstep.errors import RootstepError
from rootstep.readers import formats
from rootstep.readers.document import Document
from rootstep.readers.reader import Reader

ENTRY_POINT = "rootstep.readers"


def readers() -> Iterator[Reader]:
    """Yield the readers in the order of trying. Most files are settled before the slow search for plugins."""
    yield from (reader for reader in _built_in() if not hasattr(reader, "GENERIC"))
    yield from _plugins()
    yield from (reader for reader in _built_in() if hasattr(reader, "GENERIC"))


def format_names() -> str:
    return ", ".join(sorted(reader.NAME for reader in readers()))


def reader_named(name: str) -> Reader:
    for reader in readers():
        if reader.NAME.lower() == name.lower():
            return reader
    raise RootstepError(f"no format is called `{name}`. Known formats: {format_names()}")


def accepts(reader: Reader, document: Document) -> bool:
    """Whether the reader recognises the file. One that trips over it must not keep it from the others."""
    try:
        return reader.recognises(document)
    except MemoryError:
        raise
    except Exception as error:
        if reader not in _built_in():
            _warn_broken(reader.NAME, type(error).__name__)
        return False


@cache
def _built_in() -> tuple[Reader, ...]:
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
