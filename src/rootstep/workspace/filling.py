"""Reads files into a store. They are saved as they come, so a kill loses nothing that was read.

Only this process touches the store: a forked worker cannot safely use SQLite on a file that its parent has
open.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from rootstep.errors import InputError
from rootstep.readers.discovery import Input
from rootstep.store import Store
from rootstep.store.files import FileRecord, digest_options, put_file, read_file, unchanged, with_redaction
from rootstep.store.hiding import KeptRedaction
from rootstep.store.slices import StorePart
from rootstep.store.store import Arrival
from rootstep.workspace.inputs import Inputs
from rootstep.workspace.job import Job
from rootstep.workspace.scheduling import file_groups, in_order
from rootstep.workspace.workers import Workers


@dataclass
class Filled:
    """What one filling brought."""

    arrivals: Counter[Arrival] = field(default_factory=Counter)
    files: dict[int, str] = field(default_factory=dict)
    """The file that each run was read from, by its key and in the order of reading."""
    unread: list[str] = field(default_factory=list)
    """The files whose runs the store held already."""

    def keys(self, store: Store) -> list[int]:
        """The keys of all of the inputs' runs."""
        sql = "SELECT key FROM runs WHERE origin = ?"
        return sorted(
            {*self.files, *(key for file in self.unread for key in store.database.column(sql, file))}
        )


def fill(store: Store, inputs: Inputs, workers: Workers, job: Job, on_read: Callable[[int], None]) -> Filled:
    filled, tally = Filled(), inputs.tally
    digest = None if store.database.is_scratch else digest_options(job.options)
    kept = KeptRedaction(store)

    def changed() -> Iterator[Input | StorePart]:
        # Reading the store's own files and closing them would release SQLite's locks.
        own = {f"{store.database.path}{ending}" for ending in ("", "-wal", "-shm", "-secrets")}
        for found in inputs.files():
            try:
                file = with_redaction(found, job.options, kept) if digest else found
            except InputError as error:
                tally.add_error(error)
                continue
            if digest and isinstance(file, Input) and (stamp := unchanged(store, file, job.options, digest)):
                filled.arrivals["unchanged"] += stamp.runs
                filled.unread.append(os.path.realpath(file.source))
                tally.runs += stamp.runs
                tally.matched_lines.update(stamp.outcome_lines)
            elif not digest or os.path.realpath(file.source) not in own:
                yield file

    for _, made in in_order(workers, job, partial(read_files, digest), file_groups(changed())):
        records = [record for _, record in made]
        with store.database.writing():
            for record in records:
                runs = put_file(store, record)
                filled.arrivals.update(arrival for _, arrival in runs)
                filled.files.update((key, record.source) for key, _ in runs)
                if record.kept:
                    name, redaction = record.kept
                    kept.keep(name, redaction, (key for key, _ in runs))
        for record in records:
            tally.runs += len(record.runs)
            tally.matched_lines.update(record.outcome_lines)
            for other in record.others:
                if isinstance(other, InputError):
                    tally.add_error(other)
                else:
                    tally.passed_over += 1
        on_read(tally.runs)
    return filled


def read_files(digest: bytes | None, job: Job, files: list[Input | StorePart]) -> list[FileRecord]:
    return [read_file(file, job.options, digest) for file in files]
