"""Decides which traces are one run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

from rootstep.model import Step, as_text
from rootstep.readers.spans.marks import unmarked
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.tree import absorb

T = TypeVar("T")

_OVERLAPS_COMPARED = 8
_REPLIES_LOOKED_BACK = 4
_OPENING_CHARACTERS = 200


def run_keys(trace: list[Operation]) -> set[bytes]:
    """Keys that a trace shares with the others of its run. Sharing one is no proof: `group` decides."""
    keys = {f"conversation:{operation.conversation}" for operation in trace if operation.conversation}
    keys.update(f"reply:{key}" for key in (*continued_replies(trace), *given_replies(trace)))
    keys.update(f"opening:{opening}" for opening in map(_opening, _requests([trace])) if opening is not None)
    return {key.encode(errors="replace") for key in keys}


def given_replies(trace: list[Operation]) -> list[str]:
    """Returns a key for each reply of a trace's model requests."""
    return list(filter(None, map(_reply_key, _requests([trace]))))


def continued_replies(trace: list[Operation]) -> list[str]:
    """Returns the keys of the last replies in the history of a trace's first request, the latest first."""
    requests = _requests([trace])
    return list(islice(_earlier_replies(requests[0]), _REPLIES_LOOKED_BACK)) if requests else []


def group(traces: Sequence[list[Operation]]) -> list[list[Operation]]:
    """The operations of each run, in the order in which they started."""
    traces = sorted(traces, key=lambda trace: trace[0].start_ns)
    sets: DisjointSets[str] = DisjointSets()
    _merge_duplicates(traces, sets)
    _join_conversations(traces, sets)
    _join_histories(traces, sets)
    _join_cut_requests(traces, sets)
    runs: dict[str, list[Operation]] = defaultdict(list)
    for trace in traces:
        runs[sets.find(trace[0].span.trace_id)] += trace
    return [sorted(run, key=lambda operation: operation.start_ns) for run in runs.values()]


class DisjointSets(Generic[T]):
    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def find(self, item: T) -> T:
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = self._parents.get(parent, parent)
            item = self._parents[item]
        return item

    def join(self, first: T, second: T) -> None:
        self._parents[self.find(second)] = self.find(first)


def _requests(traces: Iterable[list[Operation]]) -> list[Operation]:
    requests = [operation for trace in traces for operation in trace if operation.kind == "model"]
    return sorted(requests, key=lambda request: request.start_ns)


def _merge_duplicates(traces: Sequence[list[Operation]], sets: DisjointSets[str]) -> None:
    """Merges two instrumentations of a request: one's span lasts through the other's, and replies agree."""
    earlier: dict[object, list[Operation]] = defaultdict(list)
    for request in _requests(traces):
        tokens = (request.input_tokens, request.output_tokens) if request.input_tokens else None
        keys = list(filter(None, (_key(_reply_steps(request), ""), tokens)))
        alike = (other for key in keys for other in reversed(earlier[key][-_OVERLAPS_COMPARED:]))
        if original := next((other for other in alike if _encloses(other, request)), None):
            sets.join(original.span.trace_id, request.span.trace_id)
            absorb(original, request)
        else:
            for key in keys:
                earlier[key].append(request)


def _encloses(outer: Operation, inner: Operation) -> bool:
    # Where a source leaves the library out, each still has its own name for a request.
    differ = (outer.span.library or outer.span.name) != (inner.span.library or inner.span.name)
    return differ and outer.end_ns >= inner.end_ns > outer.start_ns


def _join_conversations(traces: Sequence[list[Operation]], sets: DisjointSets[str]) -> None:
    # Scripts reuse one thread id for every attempt. A trace that asks the same thing afresh is a new one.
    openings: dict[str, tuple[Operation, str | None]] = {}
    for trace in traces:
        member = next((operation for operation in trace if operation.conversation), None)
        if member is None or member.conversation is None:
            continue
        question = _fresh_question(trace)
        opening = openings.get(member.conversation)
        if opening is None or (question and question == opening[1]):
            openings[member.conversation] = (member, question)
        else:
            sets.join(opening[0].span.trace_id, member.span.trace_id)


def _fresh_question(trace: list[Operation]) -> str | None:
    prompt = next((request.prompt for request in _requests([trace])), None)
    if prompt is None or prompt.cut or any(step.role in ("agent", "tool") for step in prompt.steps):
        return None
    return "\n".join(unmarked(step.message) for step in prompt.steps if step.role == "user")


def _join_histories(traces: Sequence[list[Operation]], sets: DisjointSets[str]) -> None:
    """Joins a trace whose first request repeats a reply to the trace that gave that reply."""
    firsts = {requests[0] for trace in traces if (requests := _requests([trace]))}
    authors: dict[str, list[Operation]] = defaultdict(list)
    for request in _requests(traces):
        if request in firsts:
            # Runs of a scripted model give the same replies, so each is continued once while others wait.
            waiting = next((authors[key] for key in _earlier_replies(request) if key in authors), None)
            if waiting:
                author = waiting.pop() if len(waiting) > 1 else waiting[0]
                sets.join(author.span.trace_id, request.span.trace_id)
        if key := _reply_key(request):
            authors[key].append(request)


def _join_cut_requests(traces: Sequence[list[Operation]], sets: DisjointSets[str]) -> None:
    """Joins a rootless request, cut before any reply, to one that opens alike and called a tool."""
    waiting: dict[str, Operation] = {}
    for request in _requests(traces):
        if request.prompt and (opening := _opening(request)) is not None:
            earlier = waiting.pop(opening, None)
            if earlier and request.prompt.cut and not any(_earlier_replies(request)):
                sets.join(earlier.span.trace_id, request.span.trace_id)
            endings = as_text(request.span.attributes.get("gen_ai.response.finish_reasons"))
            if "tool" in endings or any(step.calls for step in _reply_steps(request)):
                waiting[opening] = request


def _opening(request: Operation) -> str | None:
    """How a request that is a trace of its own begins."""
    if request.span.parent_id is None and request.shown:
        return unmarked(request.shown[0].message)[:_OPENING_CHARACTERS]
    return None


def _reply_key(request: Operation) -> str | None:
    question = next((step.message for step in reversed(request.shown) if step.role == "user"), "")
    return _key(_reply_steps(request), question)


def _reply_steps(request: Operation) -> list[Step]:
    return [step for step in request.replied if step.role == "agent"]


def _earlier_replies(request: Operation) -> Iterator[str]:
    """The keys of the replies in a request's history, the latest first."""
    keys: list[str | None] = []
    question = ""
    for step in request.shown:
        if step.role == "user":
            question = step.message
        elif step.role == "agent":
            keys.append(_key([step], question))
    return filter(None, reversed(keys))


def _key(reply: list[Step], question: str) -> str | None:
    calls = [call for step in reply for call in step.calls]
    said = (
        calls[-1].id or calls[-1].text if calls else "\n".join(step.message for step in reply if step.message)
    )
    if not (said := unmarked(said).strip()):
        return None
    text = f"{unmarked(question).strip()}\0{said}"
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
