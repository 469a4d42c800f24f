"""One input as finished runs: read, checked, given their outcomes, and redacted."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import repeat

from msgspec import Struct
from msgspec.structs import replace

from rootstep.errors import InputError
from rootstep.model import Gap, Run
from rootstep.readers.checks import checked
from rootstep.readers.conversation import UniqueIds
from rootstep.readers.discovery import Input, discover
from rootstep.readers.document import STANDARD_INPUT, Document, OnError, as_input_error
from rootstep.readers.formats import exported
from rootstep.readers.logs.session import Session
from rootstep.readers.outcomes import Outcomes, load_outcomes
from rootstep.readers.registry import Reader, format_names, reader_for, reader_named, readers
from rootstep.readers.side_files import is_own_output, is_plainly_no_trace
from rootstep.readers.verdicts import is_off_scale
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import RedactionSettings, load_redaction, settings_over

_UNREAD_SOURCE = frozenset({"bad_record", "incomplete_pagination", "missing_file"})


class ReadOptions(Struct, frozen=True):
    """How to read. It can be pickled."""

    format: str | None = None
    outcomes: Outcomes = Outcomes()
    redaction: RedactionSettings = RedactionSettings()
    nearby: bool = False
    """Also hide what the `rootstep.toml` nearest to each file asks to be hidden."""
    latest: int | None = None
    """Of a session, read so many of the latest requests, and those that were corrected, stopped or failed."""

    def for_file(self, source: str) -> "ReadOptions":
        if not self.nearby or source == STANDARD_INPUT or not (paths := settings_over(source)):
            return self
        redaction = reduce(RedactionSettings.tightened, map(load_redaction, paths), self.redaction)
        return replace(self, redaction=redaction, nearby=False)


class PassedOver(Struct, frozen=True):
    """A file in a folder that is plainly no trace."""

    source: str


def read_options(
    format: str | None,
    outcome: str | None,
    outcomes: str | os.PathLike[str] | None,
    pass_at: float | None,
    redaction: RedactionSettings,
    on_error: OnError,
    nearby: bool = False,
) -> ReadOptions:
    """The user's choices, checked now, so that a wrong one fails once and not for each file."""
    Redactor(redaction)
    if format is not None:
        reader_named(format)
    table = None if outcomes is None else os.fspath(outcomes)
    return ReadOptions(format, load_outcomes(outcome, table, pass_at, on_error), redaction, nearby)


def read_input(
    file: Input, options: ReadOptions, on_open: Callable[[Document], None] = lambda _: None
) -> Iterator[Run | InputError | PassedOver]:
    """All that a file holds, its errors included: nothing is raised. A companion yields nothing."""
    if file.passed_over:
        yield PassedOver(file.source)
        return
    errors: list[InputError] = []
    try:
        options = options.for_file(file.source)
        on_open(document := file.open(errors.append))
        for item in _read(file, document, options, errors):
            yield from _taken(errors, options)
            yield item
    except Exception as error:
        errors.append(as_input_error(error, file.source))
    yield from _taken(errors, options)


def runs_in(path: str, options: ReadOptions) -> Iterator[Run]:
    """A file's runs, for a caller that has no use for its errors."""
    return (item for file in discover([path]) for item in read_input(file, options) if isinstance(item, Run))


def _taken(errors: list[InputError], options: ReadOptions) -> Iterator[InputError]:
    """Empty the list of errors, and yield each redacted: a reader may have quoted the file."""
    for error in errors:
        yield InputError(error.source, Redactor(options.redaction).text(error.cause), error.line)
    errors.clear()


def _read(
    file: Input, document: Document, options: ReadOptions, errors: list[InputError]
) -> Iterator[Run | PassedOver]:
    chosen = None if options.format is None else reader_named(options.format)
    recognised = reader_for(document, [chosen] if chosen else readers())
    if recognised is None and not file.named and is_plainly_no_trace(document):
        yield PassedOver(file.source)
        return
    reader = recognised or chosen
    if reader is None or (recognised is None and not document.data.strip()):
        raise InputError(file.source, document.fault or _why_unknown(document))
    found = False
    try:
        for run in _runs(reader, document, options):
            found = True
            yield run
    except Exception as error:
        errors.append(as_input_error(error, file.source))
    if not found and recognised is None:
        errors[:] = [InputError(file.source, document.fault or _why_not(reader, document, errors))]
    if not found and not errors and file.alone:
        raise InputError(
            file.source, "it holds no run by itself. If it belongs to one, give that file or its folder"
        )


def _why_unknown(document: Document) -> str:
    if is_own_output(document):
        return "it is an output of Rootstep's, not a trace. `rootstep export` writes runs that read back"
    return f"its format is unknown. Choose one with --format: {format_names()}"


def _why_not(chosen: Reader, document: Document, errors: list[InputError]) -> str:
    """Why `--format` found no run. That is one fault, however many lines it trips over."""
    cause = f"it holds no run in the format `{chosen.NAME}`"
    if other := reader_for(document, readers()):
        return f"{cause}. It looks like `{other.NAME}`: leave --format out"
    return f"{cause}: {errors[0].cause}" if errors else cause


def _runs(reader: Reader, document: Document, options: ReadOptions) -> Iterator[Run]:
    # A reader that expects a bad line, such as the torn last one of a killed process, takes it off the list.
    runs = reader.read(document)
    for line, cause in document.bad_lines.items():
        document.report(cause, line)
    ids: defaultdict[str, UniqueIds] = defaultdict(UniqueIds)
    unjudged: float | None = None
    for position, (run, is_redacted) in enumerate(_split(runs, options), 1):
        try:
            if reader.NAME != exported.NAME:  # An export is a copy, and no evidence about the trace.
                run = _with_query(replace(run, format=run.format or reader.NAME), document)
            judged = options.outcomes.apply(run)
            run = judged if is_redacted and judged.failure is run.failure else finished(run, options)
        except Exception as error:
            document.on_error(as_input_error(error, document.source))
        else:
            if run.outcome == "unknown" and is_off_scale(run.score) and not options.outcomes.overrules(run):
                unjudged = run.score
            yield replace(run, id=ids[run.source].claim(run.id or document.stem, position))
    if unjudged is not None:
        cause = f"a score or outcome of {unjudged:g} is not between 0 and 1, so it could mean either outcome"
        document.report(f"{cause}. Give the lowest that succeeds as --pass-at, or give --outcomes")


def _split(runs: Iterable[Run], options: ReadOptions) -> Iterator[tuple[Run, bool]]:
    """Yield each run, and whether it has been checked and redacted, as those of a session are at once."""
    for run in runs:
        whole = redact_run(checked(run), options.redaction) if isinstance(run, Session) else run
        yield from (
            zip(whole.runs(options.latest), repeat(True)) if isinstance(whole, Session) else [(run, False)]
        )


def finished(run: Run, options: ReadOptions, *, trusted: bool = False) -> Run:
    """The run with the user's outcome, redacted, and checked unless it comes from a store."""
    run = options.outcomes.apply(run)
    return redact_run(run if trusted else checked(run), options.redaction)


def _with_query(run: Run, document: Document) -> Run:
    """Say that the run's record was read to its end, or that lines of it were not."""
    kinds = {gap.kind for gap in run.gaps}
    if document.bad_lines and not document.bad_lines_placed and "bad_record" not in kinds:
        reason = f"the file has unreadable lines, from line {min(document.bad_lines)}"
        gap = Gap("bad_record", reason=reason, size=len(document.bad_lines), unit="lines")
        return replace(run, gaps=(*run.gaps, gap), capture=replace(run.capture, query=None))
    if run.capture.query is not None or not kinds.isdisjoint(_UNREAD_SOURCE):
        return run
    if document.bad_lines:
        evidence = "the run's own line of the file"
    else:
        evidence = f"all {len(document.lines):,} lines of the file" if document.lines else "the whole file"
    return replace(run, capture=replace(run.capture, query=evidence))
