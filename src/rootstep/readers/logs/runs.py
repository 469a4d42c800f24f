"""Turns a thread into runs: one for the whole of it, or one for each request."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from rootstep.model import Failure, Gap, Result, Run, Step
from rootstep.readers.conversation import Conversation
from rootstep.readers.document import Document
from rootstep.readers.logs.session import Session, SessionPart
from rootstep.readers.logs.subagents import splice
from rootstep.readers.logs.thread import LogEntry, Thread

_UNREAD = ("bad_record", "unknown_record")
_STARTS_MIDWAY = Gap(
    "missing_history",
    reason="the log starts in the middle of the work, without the request",
    remedy="Give the whole log, from its first record.",
)


def whole_run(thread: Thread, header: Run, *, subagents_at_end: bool = False) -> Run:
    """Return the thread as one run. What `header` says about the task and the failure is kept."""
    entries = _numbered(thread, subagents_at_end)
    _mark_answer(entries)
    task = header.task or next((entry.request for entry in entries if entry.request), None)
    gaps = _gaps(entries) if entries else thread.waiting_gaps
    return replace(
        header,
        steps=tuple(entry.step for entry in entries),
        task=task,
        agent=header.agent or _model(entries),
        failure=header.failure or _failure(entries),
        gaps=_counted([*gaps, *(_midway(entries) if task is None else ()), *header.gaps]),
    )


def session_of(thread: Thread, document: Document, run_id: str, instructions: str = "") -> Session:
    """Return the thread as a session, in which each request that led to work is a run.

    Work is a tool call or a failure. In a log that has neither, every answered request counts.
    """
    entries = _numbered(thread, subagents_at_end=False)
    parts = _requests(entries)
    chosen = {n for n, own in enumerate(parts) if any(e.step.calls or e.failure for e in own)}
    chosen = chosen or {n for n, own in enumerate(parts) if any(e.step.role == "agent" for e in own)}
    last, requests = max(chosen, default=-1), []
    for index, own in enumerate(parts if chosen else ()):
        _mark_answer(own)
        task = next((entry.request for entry in own if entry.request is not None), None)
        gaps = [*_gaps(own), *(_midway(own) if task is None else ())]
        if index == last:
            # What could not be read after the last work may have been more work.
            rest = _gaps(entry for part in parts[index + 1 :] for entry in part)
            gaps += (replace(gap, step=own[-1].step.number) for gap in rest if gap.kind in _UNREAD)
        is_run = index in chosen and not own[-1].inherited
        requests.append(
            SessionPart(len(own), is_run, task or None, _model(own), _failure(own), _counted(gaps))
        )
    steps = tuple(entry.step for entry in entries)
    whole = Session(run_id or document.stem, document.source, steps, requests=tuple(requests))
    return replace(whole, instructions=instructions or None)


def _numbered(thread: Thread, subagents_at_end: bool) -> list[LogEntry]:
    entries = splice(thread, subagents_at_end)
    _refuse_interrupted_calls(entries)
    conversation = Conversation()
    for entry in entries:
        rises = entry.number is not None and entry.number >= conversation.next_number
        entry.step = conversation.add(entry.step, entry.number if rises else None)
    return entries


def _refuse_interrupted_calls(entries: Sequence[LogEntry]) -> None:
    """Give each call that the user stopped a refusal: the trace has lost nothing, and nobody erred."""
    answered = {result.call for entry in entries for result in entry.step.results}
    latest: dict[str | None, Step] = {}
    for entry in entries:
        step = entry.step
        if step.role == "agent":
            latest[step.agent] = step
        elif step.kind == "interrupt" and (stopped := latest.pop(step.agent, None)):
            results = (Result(step.message, c.id, "refused") for c in stopped.calls if c.id not in answered)
            entry.amend(results=tuple(results))


def _requests(entries: list[LogEntry]) -> list[list[LogEntry]]:
    """Cut before each request, and before the context that was injected ahead of it."""
    starts = [0]
    begun = False
    for position, entry in enumerate(entries):
        if entry.request is not None and begun:
            start = position
            while _is_context(entries[start - 1]):
                start -= 1
            starts.append(start)
        begun = begun or entry.request is not None or entry.step.role in ("agent", "tool")
    return [entries[start:end] for start, end in pairwise([*starts, len(entries)])]


def _is_context(entry: LogEntry) -> bool:
    return entry.step.role == "system" and entry.step.kind == "bookkeeping" and entry.step.agent is None


def _mark_answer(entries: Sequence[LogEntry]) -> None:
    """Mark the agent's last word as its answer, unless an interrupt or an error follows it."""
    for entry in reversed(entries):
        step = entry.step
        if step.agent is not None:
            continue
        if step.role == "agent" and step.message and not step.calls and step.kind is None:
            entry.amend(kind="answer")
        if step.role == "agent" or step.kind in ("interrupt", "error", "submission"):
            return


def _model(entries: Sequence[LogEntry]) -> str | None:
    replies = (entry.step for entry in reversed(entries) if entry.step.role == "agent")
    return next((step.model for step in replies if step.model and step.agent is None), None)


def _failure(entries: Sequence[LogEntry]) -> Failure | None:
    for entry in reversed(entries):
        if entry.failure is not None:
            return replace(entry.failure, step=entry.step.number)
        if entry.step.role == "agent" and entry.step.agent is None:
            break
    return None


def _midway(entries: Sequence[LogEntry]) -> list[Gap]:
    return [replace(_STARTS_MIDWAY, step=entries[0].step.number)] if entries else []


def _gaps(entries: Iterable[LogEntry]) -> list[Gap]:
    return [replace(gap, step=gap.step or entry.step.number) for entry in entries for gap in entry.gaps]


def _counted(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """Merge equal losses at one step into one gap, with their number."""
    merged: dict[Gap, int | None] = {}
    for gap in gaps:
        key = replace(gap, size=None)
        merged[key] = None if gap.size is None else (merged.get(key) or 0) + gap.size
    return tuple(replace(gap, size=size) for gap, size in merged.items())
