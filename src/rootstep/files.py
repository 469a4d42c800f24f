"""Writes files so that they appear whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rootstep.errors import RootstepError


@contextmanager
def writing(path: str | Path, vet: Callable[[Path], None] = lambda _: None) -> Iterator[BinaryIO]:
    """Open a file to write, in a folder made if need be. `-` is standard output.

    Before the finished draft replaces a file, `vet` gets its path, and may refuse by raising.
    """
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    try:
        # A device or a pipe, such as /dev/null, must not be replaced.
        special = Path(path).exists() and not Path(path).is_file()
        with Path(path).open("wb") if special else _replacing(Path(path).resolve(), vet) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise RootstepError(f"cannot write {path}: {cause_of(error)}") from error


def write_file(path: str | Path, content: str | bytes, vet: Callable[[Path], None] = lambda _: None) -> None:
    with writing(path, vet) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def _replacing(path: Path, vet: Callable[[Path], None]) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".rootstep-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        if path.exists() and path.stat().st_size:
            vet(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def cause_of(error: OSError) -> str:
    return (error.strerror or type(error).__name__).lower()
