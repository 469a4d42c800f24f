"""Turns a finished draft into numbered steps, and records which requests were captured."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from rootstep.model import Capture, Declared, Json, Step, Turn
from rootstep.model.fields import as_float, as_str, without_nulls
from rootstep.readers.conversation import UniqueIds
from rootstep.readers.formats.step_log import declared_in
from rootstep.readers.limits import check_steps
from rootstep.readers.spans.dialects import step_log
from rootstep.readers.spans.entries import DraftStep, Slot
from rootstep.readers.spans.history import Draft, plain
from rootstep.readers.spans.marks import is_whole, unmarked, unmarked_value
from rootstep.readers.spans.operation import Messages, Operation

_ANSWER_TOOLS = ("final_answer", "final_result")
_HANDOFF_TOOLS = ("transfer_to_", "transfer_back_to_")
_ACCEPTED = ("Final result processed", "Output tool not used")
_DECLARED = (
    "dependency_step_ids",
    "error_phase",
    "state_changed",
    "retry_count",
    "step_type",
    "context_window_used",
)
_DENIALS = ("The tool call was denied.", "User rejected the tool call", "Tool execution was not approved.")


def is_answer(slot: Slot) -> bool:
    return slot.call.name.startswith(_ANSWER_TOOLS)


def is_handoff(slot: Slot) -> bool:
    return slot.call.name.startswith(_HANDOFF_TOOLS)


class Numbering:
    """A draft's entries in order, and the step that each became."""

    def __init__(self, draft: Draft) -> None:
        self.entries = sorted(filter(_is_step, draft.entries), key=lambda entry: entry.place)
        check_steps(len(self.entries))
        self.numbers = {entry: number for number, entry in enumerate(self.entries)}
        self._replies = draft.replies
        ids = UniqueIds()
        self.call_ids = {
            slot: ids.claim(slot.call.id or f"c{number}", number)
            for entry, number in self.numbers.items()
            for slot in entry.slots
        }
        self._uses: Counter[str] = Counter()
        self._named = {
            name: number
            for entry, number in self.numbers.items()
            for operation in _own_spans(entry)
            for name in (operation.span.span_id, as_str(step_log.field(operation.span, "step_id")))
            if name
        }
        self.unknown_dependencies: dict[int, int] = {}
        """For a step, how many of the steps that it is declared to depend on are not in the trace."""
        self.steps = tuple(map(self._step, self.entries))

    def _step(self, entry: DraftStep) -> Step:
        tools = [tool for slot in entry.slots for tool in slot.runs]
        source = entry.request or (tools[0] if tools else entry.source)
        step = Step(
            self.numbers[entry],
            self._id(entry),
            entry.role,
            unmarked(entry.text),
            unmarked(entry.reasoning),
            agent=_agent(entry, source),
            kind=entry.kind,
            time=source.start_ns / 1e9 or None,
            trace_id=source.span.trace_id,
            span_id=source.span.span_id,
        )
        if entry.role == "agent":
            return self._with_declared(self._agent_step(step, entry), entry)
        if entry.result:
            result = replace(entry.result, text=unmarked(entry.result.text), call=None)
            if entry.answers in self.call_ids:
                result = replace(result, call=self.call_ids[entry.answers])
            if result.text.startswith(_DENIALS):
                result = replace(result, status="refused")
            return replace(
                step, results=(result,), duration_s=_duration(source) if _own_spans(entry) else None
            )
        if entry.role == "user" and _is_delegated(source):
            return replace(step, kind="handoff", recipient=source.agent)
        return step

    def _agent_step(self, step: Step, entry: DraftStep) -> Step:
        calls = (
            replace(slot.call, id=self.call_ids[slot], arguments=unmarked_value(slot.call.arguments))
            for slot in entry.slots
        )
        step = replace(step, calls=tuple(calls))
        if entry.slots and all(map(is_answer, entry.slots)):
            step = replace(step, kind="answer")
        elif handoff := next(filter(is_handoff, entry.slots), None):
            step = replace(step, kind="handoff", recipient=handoff.call.name.partition("_to_")[2])
        if (request := entry.request) is None or self._replies.get(request, entry) is not entry:
            return step
        return replace(
            step,
            duration_s=_duration(request),
            model=request.model,
            input_tokens=request.input_tokens,
            output_tokens=request.output_tokens,
            cost=request.cost,
            stop=next((part.stop for part in request.replied if part.stop), None),
        )

    def _with_declared(self, step: Step, entry: DraftStep) -> Step:
        """Adds the step-log fields of a step's own spans, and of its calls' tool spans."""
        operations = _own_spans(entry) + [tool for slot in entry.slots for tool in slot.runs]
        wrappers = [o.parent for o in operations if o.parent and o.parent.kind == "other" and o.parent.parent]
        spans = [operation.span for operation in (*reversed(operations), *wrappers)]
        if not any(step_log.has_any(span, _DECLARED) for span in spans):
            return step
        fields: dict[str, Json] = {}
        for span in reversed(spans):
            fields |= without_nulls({name: step_log.field(span, name) for name in _DECLARED})
        names = {name for span in spans for name in step_log.dependencies(span)} - {"-1"}
        if unknown := len(names - self._named.keys()):
            self.unknown_dependencies[step.number] = unknown
        used = {self._named.get(name, step.number) for name in names}
        declared = declared_in(fields, sorted(number for number in used if number < step.number))
        kind = as_str(fields.get("step_type"))
        return replace(
            step,
            kind=step.kind or (None if kind in ("tool_call", "message") else kind),
            context_used=as_float(fields.get("context_window_used")),
            declared=None if declared == Declared() else declared,
        )

    def _id(self, entry: DraftStep) -> str:
        """Returns an id made from what all copies of a message share, which holds whichever spans arrive."""
        slot = entry.answers or next(iter(entry.slots), None)
        if slot and slot.call.id:
            name = f"{'result' if entry.answers else 'call'}-{slot.call.id}"
        elif text := plain(entry.result.text if entry.result else entry.text)[:100]:
            name = f"{entry.role}-{hashlib.blake2b(text.encode(errors='replace'), digest_size=5).hexdigest()}"
        else:
            name = f"{entry.role}-{entry.source.span.span_id}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}~{self._uses[name]}"


def _is_step(entry: DraftStep) -> bool:
    if entry.role != "tool":
        return True
    # A final-answer tool hands the answer back. As a result, that would pass for evidence of itself.
    slot, result = entry.answers, entry.result
    if slot and result and is_answer(slot) and result.status is None:
        return not (slot.runs or result.text.startswith(_ACCEPTED) or not plain(result.text))
    return result is not None


def _agent(entry: DraftStep, source: Operation) -> str | None:
    if entry.answers:
        return entry.answers.entry.source.agent or source.agent
    return entry.agent if entry.role == "user" else source.agent or entry.agent


def _own_spans(entry: DraftStep) -> list[Operation]:
    """The span of the step itself, unless it is known only from another's record."""
    source = entry.source
    own = entry.request or source.kind == "tool" or (source.kind == "other" and step_log.is_step(source.span))
    return [source] if own else []


def _is_delegated(request: Operation) -> bool:
    scope = request.scope
    return scope is not None and "tool" in (scope.kind, scope.scope and scope.scope.kind)


def _duration(operation: Operation) -> float | None:
    return None if operation.span.end_ns is None else (operation.end_ns - operation.start_ns) / 1e9


def capture(draft: Draft, numbering: Numbering, operations: Sequence[Operation]) -> Capture:
    positions: dict[str, int] = {}
    turns = []
    for request in draft.requests:
        texts = [step.text for step in request.shown]
        reply = draft.replies.get(request)
        turns.append(
            Turn(
                numbering.numbers[reply] if reply else None,
                has_content(request.prompt),
                has_content(request.reply) or reply is None,
                request.request_id or request.span.span_id,
                tuple(positions.setdefault(text, len(positions)) for text in map(unmarked, texts) if text),
                bool(request.prompt and request.prompt.cut) or not all(map(is_whole, texts)),
            )
        )
    dispatches = any(operation.kind == "tool" for operation in operations)
    return Capture(
        ("aggregated", "dispatched", "result") if dispatches else ("aggregated", "result"),
        turns=tuple(turns),
        inputs=tuple(positions),
        scope=next((operation.user for operation in operations if operation.user), None),
    )


def has_content(messages: Messages | None) -> bool:
    """Returns whether there is more than the skeletons that some tracers keep when content is off."""
    return messages is not None and any(
        unmarked(step.message + step.reasoning)
        or any(unmarked(result.text) for result in step.results)
        or any(unmarked_value(call.arguments) is not None for call in step.calls)
        for step in messages.steps
    )
