"""Where the owners' records come from: JSON Lines, a read-only SQL query, or any object of the user's."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from rootstep.coverage.leads import CLOSE_S
from rootstep.coverage.reconcile import run_ids
from rootstep.errors import InputError, RootstepError
from rootstep.model import Json, Run, as_text
from rootstep.model.coverage import OwnerRecord
from rootstep.model.fields import as_str, as_time
from rootstep.readers.document import read_bytes
from rootstep.readers.rows import read_rows

_IDENTITIES = ("run", "scope", "action", "request", "version", "call")
_ALIASES = {f"{name}_id": name for name in _IDENTITIES} | {
    "trace_id": "run",
    "timestamp": "time",
    "input": "text",
}
_QUOTED = re.compile(r"""'[^']*'?|"[^"]*"?|`[^`]*`?|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.DOTALL)
_WRITING_WORDS = frozenset(("insert", "update", "delete", "merge", "into"))


class RecordSource(Protocol):
    """Anything that can say what the owners stored about a run."""

    def records_for(self, run: Run) -> Iterable[OwnerRecord]:
        """The run's records. It may return too many: those of other runs and scopes are set aside."""


class Records:
    """Records in memory, indexed so that a batch looks each run up at once."""

    def __init__(self, records: Iterable[OwnerRecord]) -> None:
        self._by_run: dict[str | None, list[OwnerRecord]] = {}
        for record in records:
            self._by_run.setdefault(record.run, []).append(record)
        nameless = self._by_run.pop(None, [])
        self._timed = sorted((record for record in nameless if record.time is not None), key=_time)
        self._by_text = {record.text: record for record in nameless if record.text}

    def records_for(self, run: Run) -> Iterator[OwnerRecord]:
        """The run's own, and those that name no run but share its time or one of its messages."""
        for name in run_ids(run):
            yield from self._by_run.get(name, ())
        if times := [step.time for step in run.steps if step.time is not None]:
            first = bisect_left(self._timed, min(times) - CLOSE_S, key=_time)
            yield from self._timed[first : bisect_right(self._timed, max(times) + CLOSE_S, key=_time)]
        yield from (self._by_text[step.message] for step in run.steps if step.message in self._by_text)


class SqlRecords:
    """The rows of a SELECT on any DB-API connection. Its column names are the records' fields.

    With `parameters`, the query runs for each run, on what that function returns. Otherwise it runs once.
    Nothing is ever committed; only a role without write access also stops a function with side effects.
    """

    def __init__(self, connection: Any, query: str, parameters: Callable[[Run], Any] | None = None) -> None:
        _check_select(query)
        self._connection = connection
        self._query = query
        self._parameters = parameters
        self._all = Records(() if parameters else self._fetch())

    def records_for(self, run: Run) -> Iterable[OwnerRecord]:
        return self._fetch(self._parameters(run)) if self._parameters else self._all.records_for(run)

    def _fetch(self, *parameters: Any) -> list[OwnerRecord]:
        try:
            with closing(self._connection.cursor()) as cursor:
                cursor.execute(self._query, *parameters)
                names = [column[0] for column in cursor.description]
                rows = cursor.fetchall()
        except Exception as error:  # Drivers share no base class.
            raise RootstepError(f"the query for records failed: {error}") from error
        named = (row if isinstance(row, Mapping) else dict(zip(names, row, strict=True)) for row in rows)
        return [_record(row, partial(InputError, "the query for records")) for row in named]


def read_records(path: str | Path, query: str | None = None) -> RecordSource:
    """A JSON Lines or CSV file, or with a query an SQLite file, which is opened read-only.

    The query may use `:run`, each run's id.
    """
    return _read_table(Path(path)) if query is None else _open_sqlite(Path(path), query)


def _read_table(path: Path) -> Records:
    data = read_bytes(path)
    if data.startswith(b"SQLite format 3\0"):
        raise InputError(str(path), "this is an SQLite database: give the SELECT that reads it with --query")
    rows = read_rows(path, (*_IDENTITIES, *_ALIASES), _stop) if data.strip() else []
    return Records(_record(row.cells, partial(InputError, str(path), line=row.line)) for row in rows)


def _stop(error: InputError) -> None:
    # Going on without a record would turn a saved action into one that cannot be confirmed.
    raise error


def _open_sqlite(path: Path, query: str) -> SqlRecords:
    import sqlite3

    try:
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    except sqlite3.Error as error:
        raise InputError(str(path), str(error)) from error
    per_run = re.search(r":run\b", _QUOTED.sub(" ", query))
    return SqlRecords(connection, query, (lambda run: {"run": run.id}) if per_run else None)


def _check_select(query: str) -> None:
    code = _QUOTED.sub(" ", query).lower().strip().removesuffix(";")
    words = re.findall(r"\w+", code)
    if words[:1] not in (["select"], ["with"]) or ";" in code or not _WRITING_WORDS.isdisjoint(words):
        raise RootstepError("the query for records must be one SELECT that changes nothing")


def _record(given: Mapping[str, Json], fault: Callable[[str], InputError]) -> OwnerRecord:
    fields = {str(key).strip().lower(): value for key, value in given.items() if value not in (None, "")}
    fields = {name: fields[alias] for alias, name in _ALIASES.items() if alias in fields} | fields
    words = {name: _word(fields.get(name)) for name in (*_IDENTITIES, "status", "digest", "owner")}
    time = as_time(_word(fields.get("time")))
    if time is None and "time" in fields:
        raise fault("`time` must be Unix seconds or an ISO 8601 time")
    if not any(words[name] for name in _IDENTITIES):
        raise fault(f"a record has no identity: name one of {', '.join(_IDENTITIES)}")
    kind = (_word(fields.get("kind")) or "action").lower()
    return OwnerRecord(
        kind=kind, time=time, text=_text(fields["text"]) if "text" in fields else None, **words
    )


def _word(value: Json) -> str | None:
    """A value as text. Drivers give ids and times as their own types: a UUID, a Decimal, a datetime."""
    if value is None or isinstance(value, float):
        return as_str(value)
    return _text(value if isinstance(value, bytes) else str(value)).strip() or None


def _text(value: Json) -> str:
    data = value if isinstance(value, bytes) else as_text(value).encode(errors="replace")
    return data.decode(errors="replace")


def _time(record: OwnerRecord) -> float:
    return record.time or 0.0
