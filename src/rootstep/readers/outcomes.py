"""Verdicts that the user supplies, because most logs record none."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from rootstep.errors import InputError, RootstepError
from rootstep.model import Failure, Json, Outcome, Run, as_text
from rootstep.model.fields import as_str
from rootstep.readers.document import OnError, stem_of
from rootstep.readers.rows import Row, cell_name, cell_number, read_rows
from rootstep.readers.verdicts import (
    ENDING_FIELDS,
    EXIT_FIELDS,
    SCORE_FIELDS,
    VERDICT_FIELDS,
    is_off_scale,
    parse_outcome,
    score_outcome,
)

_RUN = ("run", "run_id", "id", "trace_id", "instance_id")
_FILE = ("file", "source", "path")
_MESSAGE = ("message", "failure", "failure_message", "error", "reason", "why")
_EXPECTED = ("expected", "expected_answer")

_Key = tuple[str | None, str | None]
"""A file and a run in it. Either may be left open."""


class _Ambiguous(RootstepError):
    """A column holds numbers that could be read in two ways."""


class OutcomeRow(Struct, frozen=True):
    line: int
    outcome: Outcome
    score: float | None
    message: str | None


class Outcomes(Struct, frozen=True):
    """The user's verdicts. A run's row decides, then its score, then its own word, and then `for_all`."""

    for_all: Outcome | None = None
    pass_at: float | None = None
    source: str | None = None
    rows: dict[_Key, OutcomeRow] = {}
    why: str | None = None
    """The message for each run that did not succeed, and whose row gives none."""

    def row_for(self, run: Run) -> OutcomeRow | None:
        return next((self.rows[key] for key in _keys(run) if key in self.rows), None) if self.rows else None

    def overrules(self, run: Run) -> bool:
        """Whether the user has a word on this run that counts above the source's."""
        by_score = self.pass_at is not None and run.score is not None
        return by_score or self.for_all == "unknown" or self.row_for(run) is not None

    def apply(self, run: Run) -> Run:
        outcome, score, failure = run.outcome, run.score, run.failure
        if self.pass_at is not None and score is not None:
            outcome = score_outcome(score, self.pass_at)
        if self.for_all and "unknown" in (outcome, self.for_all):
            outcome = self.for_all
        if self.why and outcome != "succeeded":
            failure = replace(failure or Failure(), message=self.why)
        if row := self.row_for(run):
            outcome = outcome if row.outcome == "unknown" else row.outcome
            score = score if row.score is None else row.score
            failure = replace(failure or Failure(), message=row.message) if row.message else failure
        if outcome == "succeeded" and (row or run.outcome != outcome):
            failure = None
        return replace(run, outcome=outcome, score=score, failure=failure)


def load_outcomes(
    outcome: str | None, path: str | Path | None, pass_at: float | None, on_error: OnError
) -> Outcomes:
    """A row that cannot be read goes to `on_error`, and costs only itself."""
    for_all = None if outcome is None else parse_outcome(outcome)
    if outcome is not None and for_all is None:
        raise RootstepError(f"`{outcome}` is no outcome: use failed, succeeded or unknown")
    if pass_at is not None and cell_number(pass_at) is None:
        raise RootstepError("the score that counts as success must be a finite number")
    if path is None:
        return Outcomes(for_all, pass_at)
    rows: dict[_Key, OutcomeRow] = {}
    errors: list[InputError] = []
    for row in read_rows(path, _RUN + _FILE, errors.append):
        try:
            key, parsed = _parse(row, pass_at)
            if parsed.outcome != (earlier := rows.setdefault(key, parsed)).outcome:
                raise RootstepError(f"line {earlier.line} gave this run another outcome, which is kept")
        except _Ambiguous as error:
            # Its other rows are on the same scale, even those that look like a plain 0 or 1.
            raise InputError(str(path), str(error), row.line) from error
        except RootstepError as error:
            errors.append(InputError(str(path), str(error), row.line))
    if not any(row.outcome != "unknown" or row.message for row in rows.values()):
        raise errors[0] if errors else InputError(str(path), "no row has an `outcome` or a `score`")
    for problem in errors:
        on_error(problem)
    return Outcomes(for_all, pass_at, str(path), rows)


def _parse(row: Row, pass_at: float | None) -> tuple[_Key, OutcomeRow]:
    file, run = cell_name(row.get(*_FILE)), cell_name(row.get(*_RUN))
    if file is None and run is None:
        raise RootstepError("the row names no `run`")
    score = cell_number(row.get(*SCORE_FIELDS))
    columns = (
        name for name in (*VERDICT_FIELDS, *SCORE_FIELDS, *EXIT_FIELDS, *ENDING_FIELDS) if name in row.cells
    )
    # The first cell that decides: `completed` in one column leaves it to the next.
    verdicts = (_verdict(name, row.cells[name], score is not None, pass_at) for name in columns)
    outcome = next((verdict for verdict in verdicts if verdict != "unknown"), None)
    key = (str(_portable(file)) if file else None, run)
    return key, OutcomeRow(row.line, outcome or "unknown", score, _message(row))


def _message(row: Row) -> str | None:
    expected = row.get(*_EXPECTED)
    parts = (as_str(row.get(*_MESSAGE)), None if expected is None else f"Expected: {as_text(expected)}")
    return "\n".join(filter(None, parts)) or None


def _verdict(column: str, cell: Json, has_score: bool, pass_at: float | None) -> Outcome:
    word, number = parse_outcome(cell), cell_number(cell)
    if column in SCORE_FIELDS and number is None and parse_outcome(str(cell)) != "unknown":
        raise RootstepError(f"the `{column}` is not a number; write it like 0.5")
    if word is not None or (number is None and column in SCORE_FIELDS):
        return word or "unknown"
    if number is None:
        raise RootstepError(f"the `{column}` is none of failed, succeeded, unknown or a number")
    if column in EXIT_FIELDS:
        return "failed" if number else "succeeded"
    if has_score and column not in SCORE_FIELDS:
        pass_at = None
    if pass_at is None and (column in ENDING_FIELDS or is_off_scale(number)):
        raise _Ambiguous(
            f"`{column}` is {number:g}, which could mean either outcome. For a score, give --pass-at."
            " Otherwise name the column `exit_code` (0 succeeds) or `success` (1 does), or use words"
        )
    return score_outcome(number, pass_at)


def _portable(path: str) -> PurePosixPath:
    return PurePosixPath(path.replace("\\", "/"))


def _keys(run: Run) -> Iterator[_Key]:
    """The ways in which a row may name the run, the most exact first."""
    source, name = cell_name(run.source) or "", cell_name(run.id)
    parts = _portable(cell_name(str(Path(source).absolute())) or "").parts
    files = [str(PurePosixPath(*parts[start:])) for start in range(len(parts))] + [stem_of(source)]
    yield from ((file, name) for file in files)
    yield None, name
    for file in files:
        yield file, None
        yield None, file
