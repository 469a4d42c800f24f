"""Confines reading to some folders, for a caller who may not see the rest of the machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

OUT_OF_BOUNDS = "it lies outside the folders that may be read"

_bounds: ContextVar[list[str] | None] = ContextVar("bounds", default=None)


@contextmanager
def confined(places: Iterable[str | Path]) -> Iterator[None]:
    """Within this, readers open nothing outside these folders and files. It does not bind workers."""
    before = _bounds.set([os.path.realpath(place) for place in places])
    try:
        yield
    finally:
        _bounds.reset(before)


def is_in_bounds(path: str | Path) -> bool:
    """Whether the place that a path really leads to may be read."""
    return (bounds := _bounds.get()) is None or any(map(Path(os.path.realpath(path)).is_relative_to, bounds))
