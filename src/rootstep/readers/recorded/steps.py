"""A recording's steps in order, with each call that a model asked for joined to the step that made it."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import UNSET
from msgspec.structs import replace

from rootstep.messages import split_message
from rootstep.model import Call, Result, Step, Turn
from rootstep.readers.conversation import UniqueIds
from rootstep.readers.recorded.inputs import input_steps
from rootstep.readers.recorded.lines import RecordedLines
from rootstep.recording.format import Request, StepRecord
from rootstep.recording.steps import as_message, as_step

_WAITING_REQUESTS = 256


class RecordedSteps:
    """Numbers a recording's steps, among them those that only a request's input shows."""

    def __init__(self, lines: RecordedLines) -> None:
        self._lines = lines
        self.records = records = sorted(lines.steps.values(), key=lambda record: record.step)
        if lines.is_forked:
            records.sort(key=lambda record: record.timestamp or 0)
        self.inputs = {key: split_message(as_message(r.input, r.role)) for key, r in lines.messages.items()}
        self.messages = {key: [step for step, _ in parsed] for key, parsed in self.inputs.items()}
        self._positions = {key: position for position, key in enumerate(self.messages)}
        self._answers = {
            r.call: r for message in chain(*self.messages.values()) for r in message.results if r.call
        }
        self._call_ids = UniqueIds()
        self._events = {(event.stage, event.call_id) for event in lines.events}
        self._handed_over = _hand_over_requests(records)
        self._shown = input_steps(lines.header, records, self.messages)
        self._shifts = sorted(handle for handle, steps in self._shown.items() for _ in steps)
        self._numbers: dict[int, int] = {}
        added = 0
        for at, record in enumerate(records):
            added += len(self._shown.get(record.step, ()))
            self._numbers[record.step] = (at if lines.is_forked else record.step) + added
        self.turns = [self._turn(record) for record in records if record.kind == "model"]
        self.own = tuple(map(self._step, records))
        """The step of each record."""
        self.steps = tuple(self._with_inputs()) if self._shown else self.own
        self._calls = {r.step: s.calls[0].id for r, s in zip(records, self.own, strict=True) if r.tool}

    def number(self, handle: int) -> int:
        """Return a handle's step number, which the steps taken from inputs push back."""
        number = self._numbers.get(handle)
        return handle + bisect_right(self._shifts, handle) if number is None else number

    def call_at(self, handle: int | None) -> str | None:
        return None if handle is None else self._calls.get(handle)

    def first_said(self, role: str) -> str | None:
        said = (*self.own, *chain(*self.messages.values()))
        return next((step.message for step in said if step.role == role and step.message), None)

    def _with_inputs(self) -> Iterator[Step]:
        for record, step in zip(self.records, self.own, strict=True):
            shown = self._shown.get(record.step, ())
            for at, message in enumerate(shown):
                number = step.number - len(shown) + at
                yield replace(message, number=number, id=f"{step.id}-input{at}", time=step.time)
            yield step

    def _step(self, record: StepRecord) -> Step:
        number = self.number(record.step)
        # A step cannot have used itself or a later one, and leaving those out leaves no cycles.
        used = (self.number(h) for h in record.depends_on if self._numbers.get(h, -1) < number)
        step = as_step(replace(record, depends_on=tuple(dict.fromkeys(used))))
        ids = [self._call_ids.claim(call.id or f"step-{record.step}", number) for call in step.calls]
        results: Iterable[Result] = step.results
        if record.tool is not None:
            results = (replace(result, call=ids[0]) for result in step.results)
        elif step.calls:
            # Where the tools themselves were not recorded, the next request's input has their results.
            own = {result.call: result for result in step.results if result.call}
            answers = (own.get(call.id) or self._answers.get(call.id) for call in step.calls)
            answered = (
                replace(answer, call=ours) for answer, ours in zip(answers, ids, strict=True) if answer
            )
            results = (*(result for result in results if not result.call), *answered)
        is_silent = record.step in self._handed_over and not step.text
        unfinished = self._unfinished(step.calls) if record.calls else ()
        return replace(
            step,
            number=number,
            calls=tuple(
                replace(call, id=ours, partial=call.id in unfinished)
                for call, ours in zip(step.calls, ids, strict=True)
            ),
            results=tuple(results),
            kind="bookkeeping" if is_silent else step.kind,
        )

    def _unfinished(self, calls: Iterable[Call]) -> set[str]:
        """Return the ids of the calls that were still being streamed when the stream was left."""
        ids = {
            call.id
            for call in calls
            if not isinstance(call.arguments, dict)
            and ("aggregated", call.id) not in self._events
            and call.id not in self._answers
        }
        is_streamed = any(("fragment", call) in self._events for call in ids)
        lost_events = any(loss.omitted_other_events for loss in self._lines.losses)
        return ids if is_streamed and not lost_events else set()

    def _turn(self, record: StepRecord) -> Turn:
        keys = record.messages or ()
        kept = [key for key in keys if key in self._positions]
        is_readable = self._lines.header.content != "hash"
        return Turn(
            self.number(record.step),
            has_input=is_readable and bool(kept),
            has_output=is_readable and record.output is not UNSET,
            request=record.request,
            input=tuple(self._positions[key] for key in kept),
            input_cut=len(kept) < len(keys) or any(self._lines.messages[key].cut for key in kept),
        )


def _hand_over_requests(records: list[StepRecord]) -> set[int]:
    """Move each call from the turn that asked for it to the tool's own step. Returns the turns."""
    waiting: deque[tuple[StepRecord, Request]] = deque(maxlen=_WAITING_REQUESTS)
    turns = set()
    for record in records:
        if record.tool is None:
            waiting.extend((record, request) for request in record.calls if request.output is None)
        elif found := _request_behind(record, waiting):
            turn, request = found
            waiting.remove(found)
            turn.calls = tuple(other for other in turn.calls if other is not request)
            record.call_id = record.call_id or request.id
            turns.add(turn.step)
    return turns


def _request_behind(
    step: StepRecord, waiting: Iterable[tuple[StepRecord, Request]]
) -> tuple[StepRecord, Request] | None:
    """Return the request that a tool's step answers: by id, or else by name, arguments and recency."""
    if step.call_id:
        return next((pair for pair in waiting if pair[1].id == step.call_id), None)
    namesakes = (pair for pair in waiting if pair[1].name == step.tool and pair[0].agent == step.agent)
    return max(namesakes, key=lambda pair: (pair[1].arguments == step.input, pair[0].step), default=None)
