"""What the tracer lost, and whether the rebuilt run still lacks it.

A gap hides something only where no copy survived. What was lost in one span and found in another is
reported once for the run, as a gap that hides nothing.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from rootstep.model import Gap, as_text
from rootstep.readers.spans.entries import CODE_RUNNERS, DraftStep, Slot
from rootstep.readers.spans.history import Draft
from rootstep.readers.spans.marks import CUT, is_whole, unread_gaps
from rootstep.readers.spans.operation import Operation
from rootstep.readers.spans.span import UNCOUNTED
from rootstep.readers.spans.steps import Numbering, has_content, is_answer, is_handoff

_COUNT_REMEDY = "raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT from its default of 128"
_LENGTH_REMEDY = "raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"
_QUEUE_REMEDY = "raise OTEL_BSP_MAX_QUEUE_SIZE, and check that no sampler or filter drops the agent's spans"
_FLUSH_REMEDY = (
    "call force_flush() on the tracer provider before the process ends, or lower OTEL_BSP_SCHEDULE_DELAY"
)
_CLOSE_REMEDY = (
    "flush the tracer before the process ends: wait_for_all_tracers() in LangChain, or the client's flush()"
)
_ROOT_REMEDY = "wrap the agent's loop in one span, with tracer.start_as_current_span"
_ERROR_TEXT_REMEDY = "give function_tool a failure_error_function that returns the error's text"
_NOT_RUN = re.compile(r"error|invalid|denied|rejected|not approved|not executed|skipped", re.IGNORECASE)
_PYDANTIC_AI = "pydantic-ai"
_RETRY_PROMPT = "Fix the errors and try again."
"""Ends a failure in the histories of some versions of Pydantic AI. In others it reads like any result."""
_TRACE_EVERY_TOOL = (_PYDANTIC_AI, "openinference.instrumentation.openai_agents")
"""These run the tools as well as the model, so each tool that ran has a span."""
_NO_TOOL_RAN = ("Final result processed", "Output tool not used", "Unknown tool name")
_REDACTED_ERROR = "Error details are redacted"


class Losses:
    def __init__(self, draft: Draft, numbering: Numbering, operations: Sequence[Operation]) -> None:
        self.draft, self.numbering, self.operations = draft, numbering, operations
        self.numbers = numbering.numbers
        self.call_ids = numbering.call_ids
        self.limit = next((o.length_limit for o in operations if o.length_limit), None)
        self.remedy = next(filter(None, (o.content_remedy for o in (*draft.requests, *operations))), None)
        rooted = {o.span.trace_id for o in operations if o.span.parent_id is None or o.span.remote_parent}
        orphans = [
            o for o in operations if o.parent is None and o.span.parent_id and not o.span.remote_parent
        ]
        self.rootless = [orphan for orphan in orphans if orphan.span.trace_id not in rooted]
        self.lost_parents = {orphan.span.parent_id for orphan in orphans if orphan.span.trace_id in rooted}
        self.lost_replies = list(self._lost_replies())
        self.lost_tools = list(self._lost_tools())
        self.losing = bool(self.lost_replies or self.lost_tools or self.lost_parents)

    def gaps(self) -> tuple[Gap, ...]:
        gaps = [*self._in_steps(), *self._in_inputs(), *self._of_spans(), *self._at_end(), *self._repaired()]
        return tuple(sorted(dict.fromkeys(gaps), key=lambda gap: (gap.step is None, gap.step or 0)))

    def _content(self, source: Operation, cut: bool, step: int, what: str, slot: Slot | None = None) -> Gap:
        """A hiding gap, of the kind that explains why this span lacks some content."""
        if source.span.end_ns is None and source.span.start_ns and not cut:
            gap = Gap("unfinished", reason=f"{what} never arrived", remedy=_CLOSE_REMEDY)
        elif source.span.dropped_attributes:
            gap = _dropped([source], f"{what} was dropped with the span's excess attributes")
        elif cut:
            where = f"at {self.limit} characters" if self.limit else "short"
            gap = Gap("truncated", reason=f"the tracer cut {what} {where}", remedy=_LENGTH_REMEDY)
        else:
            remedy = source.content_remedy or self.remedy
            gap = Gap("content_off", reason=f"{what} was not recorded", remedy=remedy)
        return replace(gap, step=step, call=self.call_ids.get(slot) if slot else None)

    def _in_steps(self) -> Iterator[Gap]:
        for entry, step in self.numbers.items():
            source, text = entry.source, entry.result.text if entry.result else entry.text + entry.reasoning
            if not is_whole(text):
                what = "the result" if entry.result else "the message"
                yield self._content(source, CUT in text, step, what, entry.answers)
            elif entry.partial and not (text and entry.slots and source.reply):
                cut = source.reply is not None or source.length_limit is not None or not entry.request
                yield self._content(source, cut, step, "the model's reply")
            else:
                yield from self._in_arguments(entry, step)
            yield from (replace(gap, step=step) for gap in unread_gaps(text))
            if entry.result and _REDACTED_ERROR in source.span.status_message and is_whole(text):
                call = self.call_ids.get(entry.answers) if entry.answers else None
                reason = "the SDK replaced the tool's error text, for the model too"
                yield Gap("redacted_error", step, None, call, reason, hides=False, remedy=_ERROR_TEXT_REMEDY)
        for step, size in self.numbering.unknown_dependencies.items():
            reason = "it depends on steps that are not here"
            yield Gap("missing_step", step, reason=reason, size=size, unit="steps")

    def _in_arguments(self, entry: DraftStep, step: int) -> Iterator[Gap]:
        for slot in entry.slots:
            arguments = slot.call.arguments
            if not is_whole(arguments) and (arguments is not None or not _records_arguments(entry)):
                cut = CUT in as_text(arguments) or (arguments is None and entry.partial)
                yield self._content(entry.source, cut, step, "the call's input", slot)

    def _in_inputs(self) -> Iterator[Gap]:
        """What only a request's input would have shown: a new user message, or a result that has no span."""
        latest: dict[Operation | None, DraftStep] = {}
        for request, reply in self.draft.replies.items():
            before = latest.get(request.scope)
            latest[request.scope] = reply
            if request.prompt and not request.prompt.cut:
                continue
            cut = request.prompt is not None or request.length_limit is not None
            for slot in before.slots if before else ():
                if slot.answer is None and not is_answer(slot):
                    step = self.numbers[slot.entry]
                    yield self._content(request, cut, step, "the input that held the result", slot)
            if not reply.repeated and not (before and before.slots) and not self._follows_its_question(reply):
                yield self._content(request, cut, self.numbers[reply], "the input that this replies to")

    def _follows_its_question(self, reply: DraftStep) -> bool:
        number = self.numbers[reply]
        before = self.numbering.entries[number - 1] if number else None
        return before is not None and before.role == "user" and before.source is reply.request

    def _lost_replies(self) -> Iterator[DraftStep]:
        """Replies without a span. Those before the first request's last user message are merely older."""
        entries = self.numbering.entries
        opening = next((number for number, entry in enumerate(entries) if entry.request), None)
        if opening is None:
            return
        asked = max((number for number in range(opening) if entries[number].role == "user"), default=-1)
        for entry in entries[asked + 1 :]:
            if entry.request is None and entry.repeated and not all(map(is_handoff, entry.slots)):
                yield entry

    def _lost_tools(self) -> Iterator[Slot]:
        """Calls without a span. Alone that proves little: a call may be refused before its tool starts."""
        traced = {slot.call.name for slot in self.call_ids if slot.runs}
        losing = bool(traced and (self.lost_replies or self.lost_parents))
        for slot in self.call_ids:
            result = slot.answer.result if slot.answer else None
            if result is None or slot.runs or is_answer(slot) or is_handoff(slot):
                continue
            ran = slot.entry.request and not result.status and not _NOT_RUN.search(result.text[:200])
            is_due = slot.call.name in traced or _is_run_by_tracer(slot, result.text)
            if (losing and slot.call.name not in CODE_RUNNERS) or (ran and is_due):
                yield slot

    def _of_spans(self) -> Iterator[Gap]:
        lost = Gap("missing_span", hides=False, remedy=_QUEUE_REMEDY)
        if replies := [self.numbers[entry] for entry in self.lost_replies]:
            reason = (
                "spans of model requests never arrived, and their replies were rebuilt from later history"
            )
            yield _over(replace(lost, reason=reason, size=len(replies), unit="model turns"), replies)
        if answers := [self.numbers[slot.answer] for slot in self.lost_tools if slot.answer]:
            reason = "tool spans never arrived, and their results were rebuilt from later history"
            yield _over(replace(lost, reason=reason, size=len(answers), unit="calls"), answers)
        if (slot := self._last_without_status()) and slot.answer:
            # At the last one alone, since their texts are whole, and still show what had no source.
            reason = "only the lost tool spans said whether the calls up to here failed"
            step, call = self.numbers[slot.answer], self.call_ids[slot]
            yield replace(lost, step=step, call=call, reason=reason, unit="calls", hides=True)
        if self.lost_parents:
            reason = "spans name parents that never arrived"
            yield replace(lost, reason=reason, size=len(self.lost_parents), unit="spans")
        for entry, step in self.numbers.items():
            only_from_tool = entry.role == "agent" and entry.source.kind == "tool"
            if only_from_tool and self.draft.requests and (entry.source.call_id or self.losing):
                reason = "the reply that made this call never arrived"
                yield replace(lost, step=step, reason=reason, hides=True)
        if start := self._after_lost_start():
            reason = "the start of the run never arrived: the task, and whatever led to this step"
            yield replace(lost, step=self.numbers[start], reason=reason, hides=True)
        if self.rootless:
            reason = "the run's root span never arrived"
            yield Gap("missing_root", reason=reason, hides=False, remedy=_FLUSH_REMEDY)
        elif len(self.draft.requests) > 1 and all(o.span.parent_id is None for o in self.draft.requests):
            reason = "each model request is a trace of its own, and they were joined by what they share"
            yield Gap("missing_root", reason=reason, hides=False, remedy=_ROOT_REMEDY)

    def _last_without_status(self) -> Slot | None:
        """The last call whose span is lost, where the history would not show that it had failed."""
        slots = [slot for slot in self.lost_tools if slot.entry.source.span.library == _PYDANTIC_AI]
        results = (entry.result for entry in self.numbering.entries if entry.result)
        if not slots or any(result.text.endswith(_RETRY_PROMPT) for result in results):
            return None
        return slots[-1]

    def _after_lost_start(self) -> DraftStep | None:
        """The first step, where spans were lost and neither a task nor a request's input comes before it."""
        first = next((entry for entry in self.numbering.entries if entry.role != "system"), None)
        is_untold = first and first.role != "user" and first.request is None
        return first if is_untold and (self.rootless or self.lost_parents) else None

    def _at_end(self) -> Iterator[Gap]:
        """Yields a gap where the ending may be lost, since nothing comes after it to rebuild it from."""
        unclosed = [o for o in self.operations if o.span.end_ns is None and o.span.start_ns]
        last = self.numbering.entries[-1]
        ended = last.role == "agent" and all(map(is_answer, last.slots))
        step = self.numbers[last]
        waiting = next((self.call_ids[slot] for slot in last.slots if slot.answer is None), None)
        if unclosed:
            reason = "spans were opened and their closing records never arrived, which is no sign of a hang"
            gap = Gap("unfinished", None, None, None, reason, len(unclosed), "spans", False, _CLOSE_REMEDY)
            yield gap if ended else replace(gap, step=step, call=waiting, hides=True)
        elif not ended and self.rootless:
            reason = "the trace stops before the run's end: the process was killed, or is still running"
            yield Gap("unfinished", step, call=waiting, reason=reason, remedy=_FLUSH_REMEDY)
        elif self.losing and not (ended and (last.request or last.repeated or last.slots)):
            reason = "spans were being lost, and that of the run's last reply is not here"
            yield Gap("missing_span", step, call=waiting, reason=reason, remedy=_QUEUE_REMEDY)

    def _repaired(self) -> Iterator[Gap]:
        """Losses in the spans as a whole, whether or not another copy made up for them."""
        replies = {request: self.numbers[reply] for request, reply in self.draft.replies.items()}
        if dropping := [operation for operation in self.operations if operation.span.dropped_attributes]:
            reason = f"{len(dropping)} of the spans had more attributes than the SDK keeps"
            gap = replace(_dropped(dropping, reason), hides=False)
            yield _over(gap, [replies[operation] for operation in dropping if operation in replies])
        if self.limit:
            values = (value for operation in self.operations for value in operation.span.attributes.values())
            size = sum(isinstance(value, str) and value.endswith(CUT) for value in values)
            reason = f"values stop at {self.limit} characters; the longest copy of each text was used"
            yield Gap("truncated", None, None, None, reason, size, "attributes", False, _LENGTH_REMEDY)


def _is_run_by_tracer(slot: Slot, result: str) -> bool:
    """Returns whether the tracer ran the tool, and neither the provider nor a caller between two runs."""
    request, told = slot.entry.request, slot.answer.source if slot.answer else None
    if request is None or told is None or request.span.library not in _TRACE_EVERY_TOOL:
        return False
    agent = request.scope
    in_agent = agent.kind == "agent" if agent else request.span.parent_id is not None
    in_same_run = told is not request and told.span.trace_id == request.span.trace_id
    return in_agent and in_same_run and agent in (told, told.scope) and not result.startswith(_NO_TOOL_RAN)


def _records_arguments(entry: DraftStep) -> bool:
    """Whether absent arguments mean a call that has none. Tracers leave empty ones out."""
    source = entry.source
    recording = has_content(source.prompt) or (source.kind != "model" and entry.repeated)
    return recording and not entry.partial and not source.span.dropped_attributes


def _dropped(operations: list[Operation], reason: str) -> Gap:
    counts = [operation.span.dropped_attributes for operation in operations]
    size = None if UNCOUNTED in counts else sum(counts)
    return Gap("dropped_attributes", reason=reason, size=size, unit="attributes", remedy=_COUNT_REMEDY)


def _over(gap: Gap, steps: list[int]) -> Gap:
    if not steps:
        return gap
    return replace(gap, step=min(steps), until=max(steps) if len(set(steps)) > 1 else None)
