"""Starts a recording. A setting that is wrong costs content, never the agent's run or a secret."""

import os
import time
from pathlib import Path
from typing import TypedDict, Unpack, get_args

import msgspec

from rootstep.errors import RootstepError
from rootstep.model import Step, as_text
from rootstep.recording import current
from rootstep.recording.calls import Caller
from rootstep.recording.censor import Censor
from rootstep.recording.exporting import Exporter
from rootstep.recording.faults import Faults
from rootstep.recording.fields import checked
from rootstep.recording.format import FORMAT, VERSION, Content, RunRecord
from rootstep.recording.gate import Gate
from rootstep.recording.journal import Journal
from rootstep.recording.limits import Limits
from rootstep.recording.process import COLLECTORS
from rootstep.recording.run import Recording
from rootstep.recording.steps import Watcher
from rootstep.settings import RedactionSettings, load_redaction


class Options(TypedDict, total=False):
    """How runs are kept."""

    content: Content
    limits: Limits
    redaction: RedactionSettings
    exporter: Exporter


class RunOptions(Options, total=False):
    """What is known about a run when it starts."""

    id: str
    task_id: str
    suite: str
    agent: str
    scope: str
    replay_of: str


def record(
    task: object = None,
    directory: str | os.PathLike[str] | None = None,
    *,
    instructions: object = None,
    gate: Gate | None = None,
    **about: Unpack[RunOptions],
) -> Recording:
    """Start recording a run to a new file in `directory`: by default `runs`, or the pytest fixture's."""
    for name, folder, earlier in COLLECTORS[-1:]:
        directory = folder if directory is None else directory
        about.setdefault("id", f"{name}.{len(earlier)}")
    journal = open_journal("runs" if directory is None else directory, task, instructions, about, Faults())
    if gate is None:
        return Recording(journal)
    watcher = Watcher(gate, journal.faults)
    for number, role, said in ((-2, "system", instructions), (-1, "user", task)):
        if said is not None:
            watcher.show(Step(number, role, role, as_text(journal.copier.plain(said))))
    return Recording(journal, watcher)


def supervise(gate: Gate, directory: str) -> None:
    """Put a gate before every decorated tool in this process, on any thread and in any recording."""
    journal = open_journal(directory, None, None, {"content": "hash"}, Faults())
    current.supervise(Caller(journal, Watcher(gate, journal.faults), None))


def open_journal(
    directory: str | os.PathLike[str], task: object, instructions: object, about: RunOptions, faults: Faults
) -> Journal:
    """Create a run's file, and return its journal."""
    limits = _limits(about.get("limits"), faults)
    censor = _censor(about, limits, faults)
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"
    try:
        path = Path(directory).expanduser().absolute() / f"{name}.jsonl"
    except (OSError, RuntimeError, TypeError) as error:
        faults.warn("disk", f"the folder for recordings cannot be used ({type(error).__name__})")
        path = Path(os.devnull) / name
    journal = Journal(path, limits, censor, about.get("exporter"), faults)
    header = RunRecord(FORMAT, VERSION, name, time.time(), censor.content)
    header = checked(header, {k: v for k, v in about.items() if k not in Options.__annotations__}, journal)
    header.task = journal.copier.copy(task, header)
    header.instructions = journal.copier.copy(instructions, header)
    journal.start(header)
    return journal


def _limits(limits: Limits | None, faults: Faults) -> Limits:
    try:
        return msgspec.convert(msgspec.to_builtins(limits or {}), Limits, strict=False)
    except (TypeError, ValueError) as error:
        faults.warn("settings", f"the limits are not valid, so the defaults apply: {error}")
        return Limits()


def _censor(options: Options, limits: Limits, faults: Faults) -> Censor:
    content = options.get("content", "whole")
    try:
        if content not in get_args(Content):
            raise RootstepError(f"`content` must be one of {', '.join(get_args(Content))}")
        return Censor(options.get("redaction") or load_redaction(), content, limits)
    except Exception as error:
        faults.warn("settings", f"{error}. Until that is put right, only hashes of content are recorded")
        return Censor(RedactionSettings(), "hash", limits)
