"""What `rootstep export` writes: runs whole, one a line, each with the id and source that it had."""

from collections.abc import Iterator

from rootstep.errors import RootstepError
from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_int
from rootstep.readers.checks import saved_run
from rootstep.readers.document import Document

NAME = "exported"

_FORMAT = "rootstep-export"
_VERSION = 1


def write(run: Run) -> dict[str, object]:
    return {"format": _FORMAT, "version": _VERSION, "content": run}


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: as_dict(entry).get("format") == _FORMAT)


def read(document: Document) -> Iterator[Run]:
    return document.read_each(document.entries, lambda entry, _: _run(entry))


def _run(entry: Json) -> Run:
    if (version := as_int(as_dict(entry).get("version")) or _VERSION) > _VERSION:
        raise RootstepError(f"written by a newer Rootstep (export version {version})")
    return saved_run(as_dict(entry).get("content"))
