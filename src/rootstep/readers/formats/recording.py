"""What `rootstep.record` and its span processor write. The format is in docs/recording.md."""

from collections.abc import Iterator

from rootstep.model import Run
from rootstep.model.fields import dig
from rootstep.readers.document import Document

NAME = "recording"


def recognises(document: Document) -> bool:
    return bool(dig(document.first, "format") == "rootstep-recording")


def read(document: Document) -> Iterator[Run]:
    # Loaded late, since every reader is imported to recognise every file.
    from rootstep.readers.recorded import read_recording

    return iter(read_recording(document))
