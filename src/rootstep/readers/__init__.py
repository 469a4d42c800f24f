"""Files in, runs out.

`discovery` finds files, `registry` picks a reader from `formats` for each, and `reading` finishes the runs.
"""

import os
import warnings
from collections.abc import Callable, Iterator

from rootstep.errors import InputError, RootstepError
from rootstep.model import Run
from rootstep.readers.discovery import discover
from rootstep.readers.reading import read_input, read_options
from rootstep.readers.tally import Tally
from rootstep.settings import Settings, load_redaction

__all__ = ["read"]


def read(
    *paths: str | os.PathLike[str],
    format: str | None = None,
    outcome: str | None = None,
    outcomes: str | os.PathLike[str] | None = None,
    pass_at: float | None = None,
    settings: Settings | None = None,
    on_error: Callable[[InputError], None] | None = None,
) -> Iterator[Run]:
    """The runs in files and folders, redacted, one at a time.

    Args:
        paths: Files, folders, or `-` for standard input.
        format: A reader's name. By default each file's format is recognised from its content.
        outcome: `failed` or `succeeded`, for each run that records none. `unknown` hides every outcome.
        outcomes: A CSV or JSON Lines file with a row a run, which wins over `outcome`.
        pass_at: The lowest score that counts as success. The default is 1.
        settings: By default, those of the nearest `rootstep.toml`.
        on_error: Gets each file or line that cannot be read, and may raise it. By default each is a
            warning, and if there is no run at all, the first is raised.
    """
    if not paths:
        raise RootstepError("there is no file or folder to read")
    held: list[InputError] = []
    tally = Tally(on_error or held.append)
    redaction = settings.redaction if settings else load_redaction()
    options = read_options(format, outcome, outcomes, pass_at, redaction, tally.add_error, settings is None)

    def runs() -> Iterator[Run]:
        for file in discover(paths):
            for run in tally.sift(read_input(file, options), options.outcomes):
                _warn(held)
                yield run
        if held and not tally.runs:
            first = held.pop(0)
            _warn(held)
            raise first
        _warn(held)
        if unmatched := tally.unmatched_rows(options.outcomes):
            warnings.warn(unmatched, stacklevel=2)

    return runs()


def _warn(errors: list[InputError]) -> None:
    for error in errors:
        warnings.warn(str(error), stacklevel=3)
    errors.clear()
