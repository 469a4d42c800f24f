"""`diagnose` and `diagnose_all`: for Python, what the command gives."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from rootstep import diagnosis as engine
from rootstep.diagnosis import Twin, Weights, load_weights
from rootstep.errors import InputError, RootstepError
from rootstep.judge.keeping import content_key, open_cache
from rootstep.model import Diagnosis, Opinion, Run
from rootstep.readers.formats.chat import chat_run
from rootstep.readers.reading import ReadOptions, finished
from rootstep.settings import Settings, load_settings
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Manner, Workspace


def diagnose(
    run: Run | str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any] | Any,
    *,
    twins: Iterable[Run | Twin] = (),
    settings: Settings | None = None,
    weights: Weights | str | Path | None = None,
    opinion: Opinion | None = None,
) -> Diagnosis:
    """Find the step that doomed a run.

    Args:
        run: A run, the path of a file with one run, a recording, or a message list in any known spelling.
        twins: Successful runs of the same task, to contrast it with.
        settings: By default, those of the nearest `rootstep.toml`.
        weights: A file that `rootstep train` wrote.
        opinion: A model's answer about the run. By default the latest that was paid for, if any.
    """
    run = _run_of(run, settings)
    settings = settings or load_settings()
    if opinion is None and (cache := open_cache()) is not None:
        with closing(cache.connection):
            opinion = cache.newest(content_key(run))
    found = engine.diagnose(run, twins=twins, settings=settings, weights=weights, opinion=opinion)
    return _showing(run, found, settings)


def diagnose_all(
    *paths: str | os.PathLike[str],
    format: str | None = None,
    outcome: str | None = None,
    outcomes: str | os.PathLike[str] | None = None,
    pass_at: float | None = None,
    settings: Settings | None = None,
    on_error: Callable[[InputError], None] | None = None,
    weights: Weights | str | Path | None = None,
    twins: bool = True,
    jobs: int | None = 1,
) -> Iterator[tuple[Run, Diagnosis]]:
    """Each run of some files, folders or stores with its diagnosis, as `rootstep diagnose` gives them.

    The first arguments are those of `rootstep.read`. `jobs` is the number of processes, and None one a core.
    """
    if not paths:
        raise RootstepError("there is no file or folder to read")
    inputs = Inputs.of(
        *paths,
        settings=settings,
        on_error=on_error,
        format=format,
        outcome=outcome,
        outcomes=outcomes,
        pass_at=pass_at,
    )
    manner = Manner(load_weights(weights) if isinstance(weights, str | Path) else weights, twins, jobs)
    return _diagnosed(inputs, manner, warn=on_error is None)


def _diagnosed(inputs: Inputs, manner: Manner, warn: bool) -> Iterator[tuple[Run, Diagnosis]]:
    tally = inputs.tally
    with Workspace.open(inputs, manner) as workspace:
        if warn and tally.errors and not tally.runs:
            raise tally.errors[0]
        if unmatched := tally.unmatched_rows(inputs.options.outcomes):
            warnings.warn(unmatched, stacklevel=2)
        for _, (run, found) in workspace.map(_both):
            yield run, _showing(run, found, inputs.settings)
    for error in tally.errors if warn else ():
        warnings.warn(str(error), stacklevel=2)


def _both(run: Run, diagnosis: Diagnosis) -> tuple[Run, Diagnosis]:
    return run, diagnosis


def _run_of(given: Any, settings: Settings | None) -> Run:
    if isinstance(given, Run):
        return given
    if isinstance(given, Mapping | list | tuple):
        options = ReadOptions(redaction=(settings or load_settings()).redaction)
        return finished(
            chat_run(given if isinstance(given, Mapping) else list(given), "run", "messages"), options
        )
    path = given if isinstance(given, str | os.PathLike) else getattr(given, "path", None)
    if path is None:
        raise RootstepError(
            f"cannot diagnose a {type(given).__name__}: give a run, a path, a recording or messages"
        )
    inputs = Inputs.of(path, settings=settings)
    runs = list(inputs.runs())
    if inputs.tally.errors and not runs:
        raise inputs.tally.errors[0]
    if len(runs) != 1:
        raise InputError(
            os.fspath(path), f"it holds {len(runs):,} runs. `rootstep.diagnose_all` takes any number"
        )
    for error in inputs.tally.errors:
        warnings.warn(str(error), stacklevel=3)
    return runs[0]


def _showing(run: Run, diagnosis: Diagnosis, settings: Settings) -> Diagnosis:
    """The diagnosis, able to print itself. That takes the run, which its fields do not hold."""
    diagnosis.__dict__["render"] = partial(_render, run, settings)
    return diagnosis


def _render(run: Run, settings: Settings, diagnosis: Diagnosis, as_html: bool) -> str:
    from html import escape

    from rootstep.reports import terminal

    if not as_html:
        from click import unstyle

        return unstyle(terminal.screen(run, diagnosis, terminal.screen_width()))
    from rootstep.reports.html import html_report

    # In a frame of its own, so that the page's styles and scripts and the notebook's stay apart.
    page = escape(html_report([(run, diagnosis)], settings))
    return (
        f'<iframe sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="{page}"></iframe>'
    )
