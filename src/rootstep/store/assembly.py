"""Makes runs of the traces in the inbox.

`assemble` only reads, so that a worker process can do it for the receiver, and a command that reads the store
can do it for itself. `save_assembly` writes the result.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from rootstep.errors import InputError
from rootstep.model import Run
from rootstep.readers.checks import checked
from rootstep.readers.document import as_input_error
from rootstep.readers.spans import Telemetry
from rootstep.readers.spans.build import build_run, is_agent_work, read_traces
from rootstep.readers.spans.grouping import group, run_keys
from rootstep.readers.spans.operation import Operation
from rootstep.redaction import redact_run
from rootstep.store.packing import digest, unpack
from rootstep.store.records import ReadyRun, run_record
from rootstep.store.store import Store

SOURCE = "otlp"
"""The source, and the format, of every received run."""

_ARRIVING_S = 300
_NEIGHBOURS = 8
"""How many traces are tried for each tie, the latest first. Countless runs may share a stock reply."""
_ALL_READ = "every span that was received"
_TIED = f"SELECT trace FROM ties WHERE tie = ? ORDER BY rowid DESC LIMIT {_NEIGHBOURS}"
_PARTS = "SELECT received, telemetry FROM traces JOIN parts ON trace = id WHERE id = ? ORDER BY parts.rowid"
_SAME_RUN = "SELECT id FROM traces WHERE run = (SELECT run FROM traces WHERE id = ?)"
_BARE_RUNS = "SELECT run FROM traces WHERE agent_work = 0 AND run IS NOT NULL"


class RunDraft(Struct, frozen=True):
    """A run, and the traces that it is made of."""

    record: ReadyRun
    traces: list[str]
    agent_work: bool
    unfinished: bool


class Assembly(Struct):
    received: dict[str, int] = {}
    """How many records each trace had when it was read."""
    ties: list[tuple[bytes, str]] = []
    drafts: list[RunDraft] = []
    errors: list[InputError] = []

    def overlaps(self, other: "Assembly") -> bool:
        """Two that were made side by side, each blind to the other, may hold parts of one run."""
        ties = {tie for tie, _ in self.ties}
        return not self.received.keys().isdisjoint(other.received) or any(
            tie in ties for tie, _ in other.ties
        )


def waiting_traces(store: Store, most_records: int | None = None, taken: Container[str] = ()) -> list[str]:
    """Those with records that are in no run yet, the longest quiet first, apart from those `taken`."""
    traces, records = [], 0
    with store.database.reading() as connection:
        cursor = connection.execute(
            "SELECT id, received FROM traces WHERE received != assembled ORDER BY time"
        )
        for trace, received in cursor:
            if trace in taken:
                continue
            traces.append(trace)
            records += received
            if most_records is not None and records >= most_records:
                break
        cursor.close()
    return traces


def backlog(store: Store) -> int:
    """How many records are in no run yet."""
    return int(
        *store.database.column("SELECT total(received - assembled) FROM traces WHERE received != assembled")
    )


def assemble(store: Store, waiting: Iterable[str]) -> Assembly:
    """The runs of these traces, with every other trace that belongs to one of them."""
    assembly, database = Assembly(), store.database
    with database.reading():
        traces = _read(store, waiting, assembly)
        ties = {tie for tie, _ in assembly.ties}
        near = {*assembly.received, *(trace for tie in ties for trace in database.column(_TIED, tie))}
        kin: set[str] = set()
        for trace in near:
            if trace not in kin:
                kin.update(database.column(_SAME_RUN, trace))
        traces += _read(store, sorted((near | kin) - assembly.received.keys()), assembly)
        bare_wanted = not _has_agent_work(store) and not any(map(is_agent_work, traces))
    for operations in group(traces):
        if bare_wanted or is_agent_work(operations):
            with _contained(operations[0].span.trace_id, assembly):
                assembly.drafts.append(_draft(store, operations))
    return assembly


def replaced_runs(store: Store, assembly: Assembly) -> set[int]:
    """The keys of the stored runs that the drafts supersede.

    As in a file, traces with no agent's work in them count as runs only while there is nothing else.
    """
    keys = {key for draft in assembly.drafts for key in _runs_of(store, draft)}
    if any(draft.agent_work for draft in assembly.drafts):
        keys.update(store.database.column(_BARE_RUNS))
    return keys


def save_assembly(store: Store, assembly: Assembly) -> None:
    """A run keeps its key and its labels as it grows, is joined by others, or gets an earlier first trace."""
    with store.database.writing() as connection:
        # A run that was deleted meanwhile took its traces along, and must not come back.
        drafts = [draft for draft in assembly.drafts if _last_heard(store, draft) is not None]
        leftover = replaced_runs(store, assembly)
        before = [_runs_of(store, draft) for draft in drafts]
        ids = {draft.record.id for draft in drafts}
        kept = [_save_draft(store, draft, old, ids) for draft, old in zip(drafts, before, strict=True)]
        leftover.difference_update(kept)
        for key, old in zip(kept, before, strict=True):
            for joined in leftover.intersection(old):
                connection.execute("UPDATE OR IGNORE labels SET key = ? WHERE key = ?", (key, joined))
        connection.executemany("UPDATE traces SET run = NULL WHERE run = ?", ((key,) for key in leftover))
        store.delete(leftover)
        connection.executemany(
            "INSERT OR IGNORE INTO ties SELECT ?, id FROM traces WHERE id = ?", assembly.ties
        )
        connection.executemany("UPDATE traces SET assembled = ?2 WHERE id = ?1", assembly.received.items())


def _read(store: Store, ids: Iterable[str], assembly: Assembly) -> list[list[Operation]]:
    traces = []
    for id in ids:
        rows = store.database.rows(_PARTS, id)
        if rows:
            assembly.received[id] = rows[0][0]
        with _contained(id, assembly):
            parts = [unpack(packed, Telemetry, store.database.name) for _, packed in rows]
            spans = (span for part in parts for span in part.spans)
            for trace in read_traces(spans, (record for part in parts for record in part.logs)):
                assembly.ties += ((digest(key), id) for key in run_keys(trace))
                traces.append(trace)
    return traces


@contextmanager
def _contained(trace: str, assembly: Assembly) -> Iterator[None]:
    """A trace that cannot be read costs only itself. Its spans are kept."""
    try:
        yield
    except Exception as error:
        assembly.errors.append(InputError(SOURCE, f"trace {trace}: {as_input_error(error, SOURCE).cause}"))


def _draft(store: Store, operations: list[Operation]) -> RunDraft:
    run = build_run(operations, SOURCE, {})
    run = replace(run, format=SOURCE, capture=replace(run.capture, query=_ALL_READ))
    run = redact_run(checked(run), store.settings.redaction)
    traces = list(dict.fromkeys(operation.span.trace_id for operation in operations))
    return RunDraft(run_record(run), traces, is_agent_work(operations), _is_unfinished(run, operations))


def _is_unfinished(run: Run, operations: list[Operation]) -> bool:
    """A root ends, and so is sent, last. Where each request is a root, only its reply tells."""
    roots = [each for each in operations if each.span.parent_id is None or each.span.remote_parent]
    if operations[-1].span.trace_id not in {root.span.trace_id for root in roots}:
        return True
    last = run.steps[-1]
    return roots[-1].kind == "model" and bool(last.calls) and last.kind != "answer"


def _save_draft(store: Store, draft: RunDraft, old: list[int], wanted_ids: set[str]) -> int:
    database, id = store.database, draft.record.id
    if old and not store.summaries.find(id, SOURCE):
        free = (key for key in old if (summary := store.summaries.get(key)) and summary.id not in wanted_ids)
        if (key := next(free, None)) is not None:
            store.rename(key, id)
    key, _ = store.put(draft.record, SOURCE)
    until = (_last_heard(store, draft) or 0) + _ARRIVING_S if draft.unfinished else 0
    database.change("UPDATE runs SET arriving_until = ? WHERE key = ?", until, key)
    for trace in draft.traces:
        database.change(
            "UPDATE traces SET run = ?, agent_work = ? WHERE id = ?", key, draft.agent_work, trace
        )
    return key


def _runs_of(store: Store, draft: RunDraft) -> list[int]:
    sql = "SELECT run FROM traces WHERE id = ? AND run IS NOT NULL"
    return sorted({key for trace in draft.traces for key in store.database.column(sql, trace)})


def _last_heard(store: Store, draft: RunDraft) -> float | None:
    sql = "SELECT time FROM traces WHERE id = ?"
    return max((time for trace in draft.traces for time in store.database.column(sql, trace)), default=None)


def _has_agent_work(store: Store) -> bool:
    return bool(store.database.rows("SELECT 1 FROM traces WHERE agent_work = 1 LIMIT 1"))
