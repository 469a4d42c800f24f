"""What `rootstep slice` writes: part of a run in Rootstep's own model, and the twins that it needs."""

from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.errors import InputError
from rootstep.model import Json, Run
from rootstep.model.fields import as_dict, as_list
from rootstep.readers.checks import saved_run
from rootstep.readers.document import Document

NAME = "rootstep-slice"
VERSION = 1


def recognises(document: Document) -> bool:
    return document.any_entry(lambda entry: as_dict(entry).get("format") == NAME)


def read(document: Document) -> Iterator[Run]:
    def build(entry: Json, _: str) -> Run:
        return replace(saved_run(entry), source=document.source, format=NAME)

    for record in map(as_dict, document.entries):
        if record.get("version") != VERSION:
            raise InputError(document.source, f"this Rootstep reads slices of version {VERSION} only")
        yield from document.read_each([record.get("run"), *as_list(record.get("twins"))], build)


def write(run: Run, twins: tuple[Run, ...], expected: dict[str, Json]) -> dict[str, Json]:
    """`expected` is for people and for regression tests. Reading ignores it."""
    return {"format": NAME, "version": VERSION, "expected": expected, "run": run, "twins": twins}
