"""Splices subagents' steps into the thread of the agent that started them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from rootstep.readers.logs.thread import LogEntry, Thread

MAX_DEPTH = 32
"""Subagents of subagents are followed this far, which is well past what any agent allows."""


def splice(thread: Thread, at_end: bool, names: Counter[str] | None = None) -> list[LogEntry]:
    """Return all entries in one list: a subagent's follow the call that started it, or come `at_end`."""
    names = Counter() if names is None else names
    entries = thread.entries
    if entries:
        entries[-1].gaps += thread.waiting_gaps
    if not thread.subagents or not entries:
        return entries
    positions = {id(entry): position for position, entry in enumerate(entries)}
    clock = list(accumulate((entry.step.time or 0.0 for entry in entries), max))
    call_ids = set(thread.callers)
    following: defaultdict[int, list[LogEntry]] = defaultdict(list)
    for subagent in thread.subagents:
        names[subagent.name] += 1
        name = subagent.name + (f"-{names[subagent.name]}" if names[subagent.name] > 1 else "")
        caller = subagent.caller
        if caller is not None and caller.step.recipient is None and caller.step.kind != "compaction":
            caller.amend(recipient=name)
        position = -1
        for assignment in _assignments(caller, splice(subagent.thread, at_end, names)):
            if position < 0 and caller is not None:
                position = positions[id(caller)]
            else:
                # A subagent can be woken again, even under a later request. Only the clock tells when.
                position = max(position, 0, bisect_right(clock, assignment[0].step.time or clock[-1]) - 1)
            place = len(entries) - 1 if at_end else position
            following[place] += (_adopt(entry, name, call_ids) for entry in assignment)
        call_ids.update(subagent.thread.callers)
    return [each for position, entry in enumerate(entries) for each in (entry, *following.get(position, ()))]


def _assignments(caller: LogEntry | None, entries: list[LogEntry]) -> Iterator[list[LogEntry]]:
    """Cut a subagent's entries at each new instruction, leaving out the one that its caller shows."""
    assignment: list[LogEntry] = []
    for entry in entries:
        if entry.request is not None and any(each.step.role == "agent" for each in assignment):
            yield assignment
            assignment, caller = [], None
        if caller is not None and entry.request and entry.step.message.strip() in caller.step.text:
            caller.gaps += entry.gaps
        else:
            assignment.append(entry)
    if assignment:
        yield assignment


def _adopt(entry: LogEntry, name: str, taken: set[str]) -> LogEntry:
    """Make a subagent's entry a step of its parent's run: not the run's own request, answer or failure."""
    step = entry.step
    entry.amend(
        id=step.id and f"{name}.{step.id}",
        agent=step.agent or name,
        # Each agent may count its calls from one, and the parent's result arrives after all of them.
        calls=tuple(replace(c, id=f"{name}.{c.id}") if c.id in taken else c for c in step.calls),
        results=tuple(replace(r, call=f"{name}.{r.call}") if r.call in taken else r for r in step.results),
    )
    if step.role == "user":
        entry.amend(role="system", kind=step.kind or "handoff")
    elif step.kind in ("answer", "submission"):
        entry.amend(kind=None)
    return LogEntry(entry.step, gaps=entry.gaps)
