"""Joins tool spans to the calls that the model made, and makes calls of the spans that are left."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, pairwise

from msgspec.structs import replace

from rootstep.model import Call, Json, Result, as_text
from rootstep.readers.spans.describe import read_as_tool
from rootstep.readers.spans.entries import CODE_RUNNERS, SHOWN, DraftStep, Slot
from rootstep.readers.spans.history import Draft, agree
from rootstep.readers.spans.marks import WITHHELD, better, is_whole
from rootstep.readers.spans.operation import Operation

_CANDIDATES_COMPARED = 32


def add_tool_spans(draft: Draft, operations: Sequence[Operation]) -> None:
    slots = [slot for entry in draft.entries for slot in entry.slots]
    _find_untyped_tools(operations, slots)
    matcher, rebuilt = _CallMatcher(slots), _Rebuilt(draft)
    replies: dict[Hashable, list[DraftStep]] = defaultdict(list)
    for request, reply in draft.replies.items():
        replies[request.actor].append(reply)
        replies[None].append(reply)
    owners: dict[Operation | None, DraftStep] = {}
    for tool in operations:
        if tool.kind == "tool":
            slot = matcher.match(tool) or rebuilt.adopt(tool)
            own_replies = replies[tool.actor] or replies[None]
            slot = slot or _new_call(draft, tool, owners.get(tool.scope), own_replies)
            slot.runs.append(tool)
            rebuilt.date(slot.entry, tool)
            owners[tool] = slot.entry
    for entry in list(draft.entries):
        for slot in entry.slots:
            _complete(draft, slot)
        _drop_echoing_runner(entry)


class _CallMatcher:
    """Takes tool spans in the order of their start. Many have no call id, and match by name and arguments."""

    def __init__(self, slots: list[Slot]) -> None:
        self._future = deque(sorted(slots, key=lambda slot: slot.earliest_ns))
        self._waiting: dict[Hashable, deque[Slot]] = defaultdict(deque)
        self._by_id: dict[str, list[Slot]] = defaultdict(list)
        for slot in slots:
            self._by_id[slot.call.id].append(slot)

    def match(self, tool: Operation) -> Slot | None:
        while self._future and self._future[0].earliest_ns <= tool.start_ns:
            slot = self._future.popleft()
            call, arguments = slot.call, _canonical(slot.call.arguments)
            for key in (("id", call.id), ("name", call.name), (call.name, arguments), arguments):
                self._waiting[key].append(slot)
        if tool.call_id and (namesakes := self._by_id.get(tool.call_id)):
            return next(self._candidates(("id", tool.call_id), tool), namesakes[-1])
        arguments = _canonical(tool.input)
        if tool.input is not None and (exact := next(self._candidates((tool.name, arguments), tool), None)):
            return exact
        named = [slot for slot in self._candidates(("name", tool.name), tool) if _may_be(slot, tool)]
        if named:
            return max(named, key=lambda slot: _shared_values(slot.call.arguments, tool.input))
        # A span may go by the function's name, and the model by the tool's.
        return next(self._candidates(arguments, tool), None) if tool.input else None

    def _candidates(self, key: Hashable, tool: Operation) -> Iterator[Slot]:
        def is_open(slot: Slot) -> bool:
            unused = not slot.runs or slot.runs[-1].status == "refused"  # A paused call runs again.
            return unused and tool.start_ns <= slot.latest_ns

        waiting = self._waiting[key]
        while waiting and not is_open(waiting[0]):
            waiting.popleft()
        for slot in islice(waiting, _CANDIDATES_COMPARED):
            if is_open(slot) and not (tool.call_id and slot.call.id and tool.call_id != slot.call.id):
                yield slot


class _Rebuilt:
    """The entries that only a later history tells of, which surviving tool spans can still be tied to."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._undated: dict[int, deque[DraftStep]] = defaultdict(deque)
        self._unexplained: dict[int, deque[tuple[DraftStep, DraftStep]]] = defaultdict(deque)
        for before, entry in pairwise(draft.entries[:1] + draft.entries):
            if entry.place[1] == SHOWN:
                self._undated[entry.place[0]].append(entry)
                call = entry.answers
                by_code = call and call.call.name in CODE_RUNNERS and not call.entry.request
                if entry.result and (call is None or by_code):
                    self._unexplained[entry.place[0]].append((before, entry))

    def date(self, entry: DraftStep, tool: Operation) -> None:
        """Put a rebuilt call, and what led to it, before the work of a subagent that it started."""
        place = self._draft.place_at(tool.start_ns)
        if entry.place[1] == SHOWN and place[0] < entry.place[0]:
            undated = self._undated[entry.place[0]]
            while undated and undated[0].place <= entry.place:
                earlier = undated.popleft()
                earlier.place = (*place, earlier.place[-1])

    def adopt(self, tool: Operation) -> Slot | None:
        """Finds a tool's call in a history of smolagents, which names it only in code or in its error."""
        waiting = self._unexplained[self._draft.place_at(tool.start_ns)[0]]
        for before, answer in islice(waiting, _CANDIDATES_COMPARED):
            runner = answer.answers
            told = runner.call.text if runner else answer.result.text if answer.result else ""
            if not tool.name or tool.name not in told or not (runner or tool.status):
                continue
            waiting.remove((before, answer))
            if runner:
                return _add_call(self._draft, runner.entry, tool)
            if before.role != "agent" or before.slots:
                before = self._draft.append(DraftStep("agent", before.place, tool))
                before.place = (*answer.place[:-1], answer.place[-1] - 1, 0)
            slot = answer.answers = _add_call(self._draft, before, tool)
            slot.answer = answer
            return slot
        return None


def _canonical(arguments: Json) -> str:
    return as_text(dict(sorted(arguments.items())) if isinstance(arguments, dict) else arguments)


def _values(arguments: Json) -> set[str]:
    if not isinstance(arguments, dict):
        return {as_text(arguments)}
    return {text for value in arguments.values() for text in _values(value)}


def _shared_values(first: Json, second: Json) -> int:
    return len(_values(first) & _values(second))


def _may_be(slot: Slot, tool: Operation) -> bool:
    """Frameworks rename, convert and add arguments, so a mismatch counts only where time cannot decide."""
    recorded = (slot.call.arguments, tool.input)
    return (
        slot.answer is not None
        or not all(map(is_whole, recorded))
        or not all(recorded)
        or bool(_shared_values(*recorded))
    )


def _find_untyped_tools(operations: Sequence[Operation], slots: list[Slot]) -> None:
    """Reads as a tool's an untyped span that bears the name of a call that has no other span."""
    called = {slot.call.name for slot in slots}
    called -= {operation.name for operation in operations if operation.kind == "tool"}
    for operation in operations:
        name, parent = operation.span.name, operation.parent
        if operation.kind == "other" and name in called and parent and parent.span.name != name:
            read_as_tool(operation)


def _new_call(draft: Draft, tool: Operation, outer: DraftStep | None, replies: list[DraftStep]) -> Slot:
    """Adds a call that no reply records, because the reply's content is lost or code made the call."""
    earlier = bisect_right(replies, tool.start_ns, key=lambda reply: reply.source.start_ns)
    entry = outer or (replies[earlier - 1] if earlier else None)
    if entry is None or not (outer or entry.partial or _made_no_calls(entry)):
        entry = draft.append(DraftStep("agent", draft.place_at(tool.start_ns), tool))
    return _add_call(draft, entry, tool)


def _add_call(draft: Draft, entry: DraftStep, tool: Operation) -> Slot:
    call = Call(tool.call_id or tool.span.span_id, tool.name or "", tool.input)
    return draft.add_call(entry, call, tool.start_ns)


def _made_no_calls(reply: DraftStep) -> bool:
    own = reply.request.reply if reply.request else None
    return own is not None and not any(step.calls for step in own.steps)


def _complete(draft: Draft, slot: Slot) -> None:
    """Add to a call and its result what the tool's spans know."""
    if not slot.runs:
        return
    *attempts, tool = slot.runs
    arguments = better(slot.call.arguments, tool.input)
    slot.call = replace(slot.call, arguments=arguments, stages=("dispatched",), rebuilt=False)
    for attempt in attempts:
        _add_answer(draft, slot, attempt)
    if slot.answer is None:
        if tool.span.end_ns is not None or tool.output is not None or tool.status:
            slot.answer = _add_answer(draft, slot, tool)
        return
    shown, recorded = slot.answer.result or Result(""), _result(tool)
    # What the model was shown counts for more than what the tool returned.
    copies = (recorded.text, shown.text) if slot.answer_is_guess else (shown.text, recorded.text)
    status = recorded.status or (None if slot.answer_is_guess else shown.status)
    slot.answer.result = replace(shown, text=better(*copies), status=status, error_code=recorded.error_code)
    slot.answer.source = tool


def _add_answer(draft: Draft, slot: Slot, tool: Operation) -> DraftStep:
    place = max(draft.place_at(tool.end_ns), slot.entry.place)
    return draft.append(DraftStep("tool", place, tool, result=_result(tool), answers=slot))


def _result(tool: Operation) -> Result:
    text = tool.output if tool.output is not None else tool.error or WITHHELD
    if text == WITHHELD and tool.status and tool.input is not None:
        text = tool.error_code or ""  # Content was being recorded, and the error had no text.
    return Result(text, status=tool.status, error_code=tool.error_code if tool.status else None)


def _drop_echoing_runner(entry: DraftStep) -> None:
    """Drops the call that ran some code, where the code only printed what its last tool returned."""
    runner = next((slot for slot in entry.slots if slot.call.name in CODE_RUNNERS and not slot.runs), None)
    if runner is None:
        return
    last = entry.slots[-1].answer
    if entry.slots[-1] is not runner and last and last.result and runner.answer and runner.answer.result:
        printed, returned = runner.answer.result, last.result
        same_error = printed.status == returned.status == "error"
        if same_error or agree(printed.text, returned.text):
            copies = (printed.text, returned.text) if same_error else (returned.text, printed.text)
            last.result = replace(returned, text=better(*copies))
            entry.slots.remove(runner)
            runner.answer.result = None
            return
    if isinstance(code := runner.call.arguments, str) and code and code in entry.text:
        runner.call = replace(runner.call, written=code)
