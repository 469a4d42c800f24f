"""One narrow row for each run, so that lists of very many never touch the runs themselves."""

import os
from typing import Any

import msgspec
from msgspec import Struct

from rootstep.errors import RootstepError
from rootstep.model import Diagnosis
from rootstep.store.database import Database
from rootstep.store.records import TEXT_CHARS

_FIELDS = ("outcome", "verdict", "agent", "suite", "task_id", "source", "format", "kind", "fault", "pattern")
_SEARCHED = ("id", "task", "task_id", "suite", "headline", "terms", "agent", "source")
_LATEST_LABEL = "(SELECT {} FROM labels WHERE labels.key = runs.key ORDER BY labels.rowid DESC LIMIT 1)"
_DERIVED = {
    "arriving": "arriving_until > CAST(strftime('%s') AS REAL)",
    "label": _LATEST_LABEL.format("labels.verdict"),
    "label_step_id": _LATEST_LABEL.format("step_id"),
}

SORTS = ("key", "time", "id", "task", "agent", "outcome", "verdict", "confidence", "steps", "pattern", "gaps")


class Summary(Struct, frozen=True):
    """A run in a list. `verdict` to `pattern` are of the last stored diagnosis, and None before the first."""

    key: int
    """The run's number in this store. It outlives re-ingestion, and is never given to another run."""
    id: str
    source: str
    origin: str
    """The file's real path, however it was spelt."""
    outcome: str
    task: str | None
    """Its start."""
    task_id: str | None
    suite: str | None
    agent: str | None
    format: str
    steps: int
    time: float
    """When the run started or, if it does not say, when it was first stored."""
    replay_of: str | None
    arriving: bool
    """The receiver expects more of its spans."""
    verdict: str | None
    critical_step: int | None
    critical_step_id: str | None
    confidence: float | None
    headline: str | None
    kind: str | None
    fault: str | None
    phases: str | None
    """The phases that the path goes through, with spaces between."""
    gaps: int | None
    pattern: str | None
    label: str | None
    """The verdict of the latest label."""
    label_step_id: str | None

    def is_from(self, path: str) -> bool:
        return path in (self.source, self.origin) or os.path.realpath(path) == self.origin


class Query(Struct, frozen=True, kw_only=True):
    """Which runs, in which order. A field left at None does not filter."""

    search: str = ""
    """Words, each of which must be in the id, task, headline, pattern, agent or source."""
    outcome: str | None = None
    verdict: str | None = None
    agent: str | None = None
    suite: str | None = None
    task: str | None = None
    task_id: str | None = None
    source: str | None = None
    format: str | None = None
    kind: str | None = None
    fault: str | None = None
    pattern: str | None = None
    phase: str | None = None
    replay_of: str | None = None
    replay: bool | None = None
    labelled: bool | None = None
    blamed: bool | None = None
    """Whether the diagnosis names a critical step."""
    since: float | None = None
    before: float | None = None
    sort: str = "key"
    """One of `SORTS`. Runs without a value come last either way."""
    descending: bool = False


EVERY_RUN = Query()
_NAMES = Summary.__struct_fields__
DIAGNOSED = _NAMES[_NAMES.index("verdict") : _NAMES.index("label")]
"""The columns that a diagnosis fills."""
_COLUMNS = ", ".join(_DERIVED.get(name, name) for name in _NAMES)


class Summaries:
    """`store.summaries`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key: int) -> Summary | None:
        return next(iter(self._select("key = ?", key)), None) if 0 <= key < 2**63 else None

    def find(self, id: str, source: str | None = None) -> list[Summary]:
        """The runs with this id: at most one if `source`, as shown or as a real path, is given."""
        found = self._select("id = ? ORDER BY key", id)
        if source is None:
            return found
        return [row for row in found if row.origin == source] or [r for r in found if r.is_from(source)]

    def page(self, query: Query = EVERY_RUN, *, limit: int | None = None, offset: int = 0) -> list[Summary]:
        # Sorting keys alone, and fetching whole rows for one page, is several times faster.
        with self._database.reading():
            keys = self.keys(query, limit=limit, offset=offset)
            return [row for key in keys for row in self._select("key = ?", key)]

    def keys(self, query: Query = EVERY_RUN, *, limit: int | None = None, offset: int = 0) -> list[int]:
        if query.sort not in SORTS:
            raise RootstepError(f"runs can be sorted by {', '.join(SORTS)}")
        where, values = _where(query)
        way = "DESC" if query.descending else "ASC"
        sql = f"SELECT key FROM runs WHERE {where} ORDER BY {query.sort} {way} NULLS LAST, key {way}"
        window = (-1 if limit is None else limit, min(offset, 2**62))
        return self._database.column(f"{sql} LIMIT ? OFFSET ?", *values, *window)

    def count(self, query: Query = EVERY_RUN) -> int:
        where, values = _where(query)
        return int(self._database.column(f"SELECT count(*) FROM runs WHERE {where}", *values)[0])

    def counts(self, field: str, query: Query = EVERY_RUN) -> dict[Any, int]:
        """How many runs have each value of a `Summary` field, the most frequent first."""
        if field not in _NAMES:
            raise ValueError(f"a summary has no field {field!r}")
        where, values = _where(query)
        sql = f"SELECT {_DERIVED.get(field, field)}, count(*) FROM runs WHERE {where}"
        return dict(self._database.rows(f"{sql} GROUP BY 1 ORDER BY 2 DESC, 1", *values))

    def _select(self, where: str, *values: object) -> list[Summary]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM runs WHERE {where}", *values)
        return [msgspec.convert(dict(zip(_NAMES, row, strict=True)), Summary, strict=False) for row in rows]


def diagnosis_columns(diagnosis: Diagnosis) -> dict[str, object]:
    error, step = diagnosis.critical_error, diagnosis.critical_step
    return {
        "verdict": diagnosis.verdict,
        # SQLite's integers have 64 bits, and a source's own step numbers may have more.
        "critical_step": step if step is not None and abs(step) < 2**63 else None,
        "critical_step_id": next((c.id for c in diagnosis.candidates if c.step == step), None),
        "confidence": diagnosis.confidence,
        "headline": (error.headline if error else diagnosis.summary)[:TEXT_CHARS],
        "kind": error and error.kind,
        "fault": error and error.fault,
        "phases": " ".join(dict.fromkeys(mark.phase for mark in diagnosis.phases)),
        "gaps": len(diagnosis.coverage.gaps),
    }


def _where(query: Query) -> tuple[str, list[object]]:
    tests: list[tuple[str, object]] = [(f"{name} = ?", getattr(query, name)) for name in _FIELDS]
    tests += [
        ("replay_of = ?", query.replay_of),
        ("(replay_of IS NOT NULL) = ?", query.replay),
        ("instr(phases, ?)", query.phase),
        ("(key IN (SELECT key FROM labels)) = ?", query.labelled),
        ("(critical_step IS NOT NULL) = ?", query.blamed),
        ("task = ?", query.task),
        ("time >= ?", query.since),
        ("time < ?", query.before),
    ]
    clauses = [clause for clause, value in tests if value is not None]
    values = [value for _, value in tests if value is not None]
    for word in query.search[:TEXT_CHARS].split():
        clauses.append(" OR ".join(f"{name} LIKE ? ESCAPE '!'" for name in _SEARCHED))
        literal = word.replace("!", "!!").replace("%", "!%").replace("_", "!_")
        values += [f"%{literal}%"] * len(_SEARCHED)
    return " AND ".join(f"({clause})" for clause in clauses) or "1", values
