"""Reads a file for the store, and tells later whether reading it again could give anything else."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from rootstep import __version__
from rootstep.errors import InputError
from rootstep.model import Run
from rootstep.readers.discovery import Input
from rootstep.readers.document import Document, Look, stem_of
from rootstep.readers.formats import exported
from rootstep.readers.reading import PassedOver, ReadOptions, read_input, runs_in
from rootstep.redaction import Redactor
from rootstep.settings import RedactionSettings
from rootstep.store.hiding import KeptRedaction
from rootstep.store.packing import digest, pack, unpack
from rootstep.store.records import Given, ReadyRun, run_record
from rootstep.store.revisions import put_revision
from rootstep.store.slices import StoredRun, StorePart
from rootstep.store.store import Arrival, Store

_CLOCK_TICK_NS = 20_000_000

FileState = tuple[str, int, int, int]
"""A file's path, its size, and when its content and its inode last changed."""


class Stamp(Struct, frozen=True):
    """What a file held, and all that this depended on."""

    manner: bytes
    """The digest of how it was read."""
    looks: list[Look]
    state: bytes
    """The digest of what the looks found."""
    runs: int
    outcome_lines: list[int]


class FileRecord(Struct):
    source: str
    origin: str | None = None
    """None where each run's own source is its identity."""
    runs: list[ReadyRun] = []
    others: list[InputError | PassedOver] = []
    outcome_lines: list[int] = []
    stamp: Stamp | None = None
    """None if it must be read again next time."""
    stored: list[StoredRun] = []
    """Where the file is a store: what it keeps beside each of `runs`."""
    looks: list[Look] = []
    """What else its reader looked for."""
    kept: tuple[str, RedactionSettings] | None = None
    """The file's name in the store, and the redaction that is to hold for it."""

    def add(self, item: Run | InputError | PassedOver, options: ReadOptions) -> None:
        if not isinstance(item, Run):
            self.others.append(item)
            return
        outcomes = options.outcomes
        given: Given = "overrules" if outcomes.overrules(item) else None
        self.runs.append(run_record(item, given or ("fills" if outcomes.for_all == item.outcome else None)))
        self.outcome_lines += [row.line] if (row := outcomes.row_for(item)) else []


def read_file(file: Input | StorePart, options: ReadOptions, options_digest: bytes | None) -> FileRecord:
    """Make a file's runs ready to store, in any process. With no digest of the options it gets no stamp."""
    record = FileRecord(file.source)
    if file.redaction:
        options = replace(options, redaction=file.redaction, nearby=False)
        record.kept = (_origin(file), file.redaction)
    if isinstance(file, StorePart):
        record.others += file.errors
        for stored in file.runs:
            record.add(run := stored.read(options.for_file(file.source)), options)
            record.stored += [replace(stored, run=replace(stored.run, content=b""))] * isinstance(run, Run)
        return record
    started = time.time_ns()
    opened: list[Document] = []
    for item in read_input(file, options, opened.append):
        record.add(item, options)
    record.looks = [look for document in opened for look in document.looks]
    if not opened or exported.recognises(opened[0]):
        return record
    origin, redactor = _origin(file), Redactor(options.redaction)
    if redactor.text(origin) != origin:
        return record
    record.origin = origin
    looks = [(origin, None), *((str(Path(path).absolute()), glob) for path, glob in record.looks)]
    # A trace names its own companions, so even their paths can hold a secret.
    if options_digest and file.data is None and not record.others and redactor.value(looks) is looks:
        states = states_of(looks)
        if not any(changed_since(started, state) for state in states):
            manner = _manner(file, options, options_digest)
            record.stamp = Stamp(manner, looks, _digest(states), len(record.runs), record.outcome_lines)
    return record


def with_redaction(file: Input | StorePart, options: ReadOptions, kept: KeptRedaction) -> Input | StorePart:
    """The file with all that is to be hidden in it: now, and since its runs were first stored."""
    if isinstance(file, Input) and file.passed_over:
        return file
    return replace(file, redaction=kept.of(_origin(file), options.for_file(file.source).redaction))


def put_file(store: Store, record: FileRecord) -> list[tuple[int, Arrival]]:
    """Store its runs and its stamp together, so that a kill leaves both or neither."""
    with store.database.writing():
        if store.database.is_scratch:
            put = partial(_put_apart, store, record.source)
        else:
            if record.origin and record.runs:
                _follow_first_run(store, record.origin, [run.id for run in record.runs])
            same_bytes = _is_as_it_was(_stamp(store, record.origin))
            put = partial(put_revision, store, same_bytes=same_bytes, unredacted=_rereading(record))
            store.database.change("DELETE FROM files WHERE origin = ?", record.origin)
        if record.stamp:
            store.database.change("REPLACE INTO files VALUES (?, ?)", record.origin, pack(record.stamp))
        if not record.stored:
            return [put(run, record.origin) for run in record.runs]
        placed = []
        for run, stored in zip(record.runs, record.stored, strict=True):
            placed.append(put(replace(run, time=stored.time or run.time), stored.origin))
            _carry_over(store, placed[-1][0], stored)
        return placed


def unchanged(store: Store, file: Input, options: ReadOptions, options_digest: bytes) -> Stamp | None:
    """The file's stamp, if the store already holds what reading it would give."""
    if file.passed_over or file.fault or file.data is not None:
        return None
    stamp = _stamp(store, _origin(file))
    is_read_alike = stamp and stamp.manner == _manner(file, options, options_digest)
    return stamp if is_read_alike and _is_as_it_was(stamp) else None


def _rereading(record: FileRecord) -> Callable[[ReadyRun], Run | None]:
    """Gives a run as its file has it, with its secrets. The file is read once, and only if one is needed."""

    @cache
    def originals() -> dict[str, Run]:
        options = ReadOptions(
            str(record.runs[0].columns["format"]), redaction=RedactionSettings(enabled=False)
        )
        runs = runs_in(record.source, options) if record.origin and Path(record.source).is_file() else ()
        pairs = zip(record.runs, runs, strict=False)
        return {ready.id: run for ready, run in pairs if len(run.steps) == ready.columns["steps"]}

    return lambda run: originals().get(run.id)


def _stamp(store: Store, origin: str | None) -> Stamp | None:
    packed = store.database.column("SELECT stamp FROM files WHERE origin = ?", origin)
    return unpack(packed[0], Stamp, store.database.name) if packed else None


def _is_as_it_was(stamp: Stamp | None) -> bool:
    return stamp is not None and stamp.state == _digest(states_of(stamp.looks))


def _put_apart(store: Store, file: str, run: ReadyRun, origin: str | None) -> tuple[int, Arrival]:
    """Two stores or exports may hold different runs of one name. The second then also names its holder."""
    origin = origin or run.source
    namesakes = (
        store.head_at(place, run.id) for place in {origin, store.origin_of(run.id, run.source)} if place
    )
    if any(head and head.digest != run.columns["digest"] for head in namesakes):
        run, origin = replace(run, source=f"{file}#{run.source}"), f"{file}#{origin}"
    return store.put(run, origin)


def _carry_over(store: Store, key: int, stored: StoredRun) -> None:
    change = store.database.change
    for label in stored.labels:
        change("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", key, *label[1:])
    for diagnosis in stored.diagnoses if store.database.is_scratch else ():
        change("REPLACE INTO diagnoses VALUES (?, ?, ?)", key, *diagnosis)
    for opinion in stored.opinions:
        change("INSERT OR IGNORE INTO opinions VALUES (?, ?, ?, ?)", *opinion)


def digest_options(options: ReadOptions) -> bytes:
    outcomes = options.outcomes
    verdicts = (outcomes.for_all, outcomes.pass_at, outcomes.rows, outcomes.why)
    return _digest((__version__, options.format, verdicts))


def _follow_first_run(store: Store, origin: str, ids: list[str]) -> None:
    """A file's only run goes by the file's name, and gets a number once a second is appended."""
    alone = stem_of(origin)
    if alone not in ids and ids[0] == f"{alone}-1" and not store.summaries.find(ids[0], origin):
        for summary in store.summaries.find(alone, origin):
            store.rename(summary.key, ids[0])


def _origin(file: Input | StorePart) -> str:
    """What comes through a pipe is another file each time, unless it is the same bytes."""
    path = (
        os.path.realpath(file.source)
        if isinstance(file, StorePart) or file.data is None
        else f"{file.source}#{digest(file.data).hex()[:12]}"
    )
    return path.encode(errors="backslashreplace").decode()


def _manner(file: Input, options: ReadOptions, options_digest: bytes) -> bytes:
    root = file.root and os.path.realpath(file.root)
    redaction = file.redaction or options.for_file(file.source).redaction
    return _digest((options_digest, redaction, root, file.named, file.alone))


def states_of(looks: Iterable[Look]) -> list[FileState]:
    states = []
    for place, glob in looks:
        with suppress(OSError, ValueError, NotImplementedError):
            for path in [Path(place)] if glob is None else sorted(Path(place).glob(glob)):
                status = path.stat()
                states.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return states


def changed_since(started_ns: int, state: FileState) -> bool:
    """Then what was read may be older than the state. A time in the future is only a wrong clock."""
    return any(started_ns - _CLOCK_TICK_NS <= changed <= time.time_ns() for changed in state[2:])


def _digest(value: object) -> bytes:
    return digest(ascii(value).encode())
