"""What pulling and pushing need from a platform."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import ClassVar, Literal, Protocol, TypeAlias

from msgspec import Struct

from rootstep.platforms.notes import Note
from rootstep.platforms.server import Server
from rootstep.readers.spans import Telemetry

Pushed: TypeAlias = Literal["new", "updated", "unchanged", "missing"]
"""What became of a note. `missing` is a trace that the platform does not have."""


class Page(Struct, frozen=True):
    """One reply's spans, with the scores of their traces."""

    found: Telemetry
    whole: bool = False
    """It holds all of each trace that it holds any of."""
    lost: str | None = None
    """A trace that the platform lists, and cannot give."""


class Platform(Protocol):
    """A platform's client. Making one sends nothing, and each request fails as a `PlatformError`."""

    NAME: ClassVar[str]
    """Also the name of its extra and of its format."""
    server: Server
    source: str
    """What the runs that are pulled from it give as their source."""

    def __init__(self, url: str | None, project: str | None) -> None: ...

    def connect(self) -> None:
        """Find out that the address, the keys and the project are right."""

    def close(self) -> None: ...

    def pages(self, since: datetime | None, score_name: str) -> Iterator[Page]:
        """All that started since then, or ever."""

    def trace(self, trace_id: str, score_name: str) -> Iterator[Page]:
        """All of one trace, and no spans if there is none such."""

    def push(self, notes: Sequence[Note]) -> Iterator[Pushed]:
        """Leave each note as the only one of ours on its run."""
