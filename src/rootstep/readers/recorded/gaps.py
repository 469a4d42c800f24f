"""What a recording does not hold, and the setting that would have kept it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise

from msgspec import UNSET
from msgspec.structs import replace

from rootstep.model import Gap, Step
from rootstep.readers.recorded.lines import RecordedLines
from rootstep.readers.recorded.steps import RecordedSteps
from rootstep.recording.format import GapRecord

_LOSSES = {
    "event_limit": (
        "the recorder reached its limit on protocol events",
        "raise `events` or `fragments` in record(limits=Limits(...))",
    ),
    "step_limit": (
        "the recorder reached its limit on steps or on the size of a run",
        "raise `steps` or `run_bytes` in record(limits=Limits(...))",
    ),
    "queue_full": (
        "the agent recorded faster than the disk took it",
        "record again with this version, which waits for the disk",
    ),
    "write_failed": (
        "the disk refused some lines",
        "free space in the recording's folder, or make it writable",
    ),
    "capture_error": (
        "the recorder could not capture some of the agent's values or calls",
        "see the warning of the `rootstep` logger, which says why",
    ),
}
_TO_THE_END = "read the stream to its end through what run.tap returns"
_WHOLE = 'record with content="whole"'


def run_gaps(
    lines: RecordedLines, steps: Sequence[Step], number: Callable[[int], int] = int
) -> Iterator[Gap]:
    by_reason: dict[str, list[GapRecord]] = defaultdict(list)
    for loss in lines.losses:
        by_reason[loss.reason].append(loss)
    for reason, losses in by_reason.items():
        yield from _loss_gaps(reason, losses, None if lines.spans else _holes(lines, number))
    if lines.header.content == "hash":
        yield Gap("content_off", reason="only hashes of the content were recorded", remedy=_WHOLE)
    if cut := lines.header.cut + sum(span.cut for span in lines.spans):
        yield _cut_gap(lines, None, cut, "span attributes" if lines.spans else "the task or the instructions")
    if lines.unknown:
        yield Gap("unknown_record", reason="lines are of an unknown type", size=lines.unknown, unit="lines")
    if lines.malformed:
        yield Gap("bad_record", reason="lines do not fit the format", size=lines.malformed, unit="lines")
    if lines.end is None or lines.is_torn:
        yield Gap(
            "unfinished",
            steps[-1].number if steps else None,
            reason=f"the recording stops {'in the middle of a line' if lines.is_torn else 'without an end'}: "
            "the process was killed, or is still running",
            remedy="read it again once the run has ended, and record in a `with` block or call finish()",
        )


def step_gaps(lines: RecordedLines, steps: RecordedSteps) -> Iterator[Gap]:
    if not any(loss.omitted_steps or loss.errors for loss in lines.losses):
        for first, last in _holes(lines, steps.number) or ():
            reason = "the file lacks steps that were recorded"
            yield Gap(
                "missing_step", first, last if last > first else None, None, reason, last - first + 1, "steps"
            )
    users = {key for key, message in lines.messages.items() if message.cut and message.role == "user"}
    cut_inputs = users if lines.header.content == "whole" else set()
    unshown = dict(steps.inputs) if lines.header.content == "whole" else {}
    for record, step in zip(steps.records, steps.own, strict=True):
        number = step.number
        first_shown = (found for key in record.messages or () for _, found in unshown.pop(key, ()))
        yield from (replace(gap, step=number) for gap in chain(record.unread, *first_shown))
        if record.cut:
            yield _cut_gap(lines, number, record.cut, "the step's content")
        if record.kind == "model" and record.output is UNSET and not record.error_code:
            remedy = f"{_TO_THE_END}, or give run.turn the reply"
            yield Gap("content_off", number, reason="the model's reply was not recorded", remedy=remedy)
        for call in step.calls:
            if call.partial:
                # A stream that failed gave the agent no more either. One that was left may have been read on.
                reason, failed = "the stream stops in the middle of a call", bool(record.error_code)
                remedy = "retry the request" if failed else _TO_THE_END
                yield Gap("truncated", number, None, call.id, reason, hides=not failed, remedy=remedy)
        if cut := cut_inputs.intersection(record.messages or ()):
            cut_inputs -= cut
            size = sum(lines.messages[key].cut for key in cut)
            yield _cut_gap(lines, number, size, "a user's message in the model's input")


def _cut_gap(lines: RecordedLines, step: int | None, size: int, what: str) -> Gap:
    if lines.header.content == "summary":
        reason, remedy = f"only a summary of {what} was recorded", _WHOLE
    else:
        reason, remedy = f"the recorder cut {what}", "raise `content_chars` in record(limits=Limits(...))"
    return Gap("truncated", step, reason=reason, size=size, unit="characters", remedy=remedy)


def _holes(lines: RecordedLines, number: Callable[[int], int]) -> list[tuple[int, int]] | None:
    """Return the ranges of steps that were numbered and are not in the file, or None if unknown."""
    if lines.is_forked:
        return None
    numbers = [-1, *sorted(lines.steps), lines.steps_offered]
    return [
        (number(before + 1), number(after - 1)) for before, after in pairwise(numbers) if after - before > 1
    ]


def _loss_gaps(kind: str, losses: list[GapRecord], holes: list[tuple[int, int]] | None) -> Iterator[Gap]:
    """Yield a gap for each unit in which something was lost, summed over the run's processes."""

    def total(field: str) -> int:
        return sum(getattr(loss, field) for loss in losses)

    reason, remedy = _LOSSES.get(kind, ("the recorder left records out", None))
    gap = Gap(kind, reason=reason, remedy=remedy)
    if events := total("omitted_events"):
        yield replace(
            gap,
            size=events,
            unit="events",
            # Fragments hold no text, and the call that they add up to is recorded apart.
            hides=total("omitted_other_events") > 0,
            omitted_events=events,
            omitted_fragment_events=total("omitted_fragment_events"),
            omitted_other_events=total("omitted_other_events"),
        )
    if omitted := total("omitted_steps"):
        first, last = (holes[0][0], holes[-1][1]) if holes else (None, None)
        yield replace(gap, step=first, until=last, size=omitted, unit="steps")
    for field, unit in (("omitted_records", "records"), ("errors", "errors")):
        if count := total(field):
            yield replace(gap, size=count, unit=unit)
