"""Runs made ready to store. The costly part is here, so that other processes can do it."""

from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rootstep.diagnosis import twin_key
from rootstep.judge.keeping import content_key
from rootstep.model import Run
from rootstep.store.packing import compress, digest, unpack

Given: TypeAlias = Literal["fills", "overrules"] | None
"""How an outcome that the user gave stands to the source's own."""

EARLIEST_TIME = 1e9
"""September 2001. A smaller time counts from something else, such as the start of the run."""
TEXT_CHARS = 500


class PackedRun(Struct, frozen=True):
    store: str
    id: str
    source: str
    content: bytes

    def open(self) -> Run:
        return replace(unpack(self.content, Run, self.store), id=self.id, source=self.source)


class ReadyRun(Struct, frozen=True):
    id: str
    source: str
    time: float | None
    content: bytes
    """The run without its id and source, so that it is the same whatever it is called."""
    columns: dict[str, object]

    def open(self) -> Run:
        return PackedRun(self.source, self.id, self.source, self.content).open()


def run_record(run: Run, given: Given = None) -> ReadyRun:
    encoded = msgspec.json.encode(replace(run, id="", source=""))
    times = (step.time for step in run.steps if step.time is not None and not step.history)
    task = twin_key(run)
    columns: dict[str, object] = {
        "digest": digest(encoded),
        "twin_key": None if task is None else digest(task.encode()),
        "content": content_key(run),
        "outcome": run.outcome,
        "given": given,
        "task": run.task and run.task[:TEXT_CHARS],
        "task_id": run.task_id,
        "suite": run.suite,
        "agent": run.agent,
        "format": run.format,
        "steps": len(run.steps),
        "replay_of": run.replay_of,
    }
    started = next((time for time in times if time >= EARLIEST_TIME), None)
    return ReadyRun(run.id, run.source, started, compress(encoded), columns)
