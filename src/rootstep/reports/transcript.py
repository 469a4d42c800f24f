"""A run as it was read: as JSON, and as a transcript for people."""

import re
from collections.abc import Iterator, Sequence

import click
import msgspec
from msgspec.structs import replace

from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.model import Gap, Json, Result, Run, Step
from rootstep.reports.text import one_line, plain

_HEAD_LINES, _TAIL_LINES, _LINE_WIDTH = 8, 3, 400
_ROLE_COLOURS = {"user": "green", "agent": "cyan", "tool": "yellow"}
_INDENT = " " * 4
_STEPS = re.compile(r"(-?\d{1,30})(?:-(\d{1,30}))?")


def run_json(run: Run) -> dict[str, Json]:
    """What `rootstep show --json` prints."""
    return {
        "schema": 1,
        "run": run.id,
        "source": run.source,
        "format": run.format,
        "outcome": run.outcome,
        "score": run.score,
        "failure": run.failure,
        "task": run.task,
        "task_id": run.task_id,
        "suite": run.suite,
        "agent": run.agent,
        "instructions": run.instructions,
        "replay_of": run.replay_of,
        "steps": [_step_json(step) for step in run.steps],
        "gaps": run.gaps,
    }


def _step_json(step: Step) -> dict[str, Json]:
    fields = msgspec.to_builtins(step)
    always = {"step": fields.pop("number"), "id": step.id, "role": step.role, "text": step.text}
    return always | {"calls": [], "results": []} | dict(fields)


def step_ranges(given: str) -> list[range]:
    """The steps that a text such as `3,10-14` names."""
    ranges = []
    for text in map(str.strip, given.split(",")):
        match = _STEPS.fullmatch(text)
        if not match or not (numbers := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise RootstepError(f"{text!r} is neither a step, such as 12, nor a range, such as 10-14.")
        ranges.append(numbers)
    return ranges


def only_steps(run: Run, numbers: Sequence[range]) -> Run:
    """With the gaps that are at these steps, or may be anywhere."""

    def is_among(number: int | None) -> bool:
        return number is None or any(number in some for some in numbers)

    steps = tuple(step for step in run.steps if is_among(step.number))
    return replace(run, steps=steps, gaps=tuple(gap for gap in run.gaps if is_among(gap.step)))


def step_numbers(run: Run) -> str:
    """For someone who asked for a step that the run does not have."""
    numbers = sorted(run.by_number)
    return f"Its steps go from {numbers[0]} to {numbers[-1]}" if numbers else "It has no steps"


def excerpt(run: Run, numbers: Sequence[range]) -> str:
    """Some of the steps, whole."""
    return "\n".join([_title(run), *_steps_and_gaps(only_steps(run, numbers), full=True)])


def transcript(run: Run, *, full: bool = False) -> str:
    """Long texts keep only their first and last lines, unless `full`."""
    lines = [_title(run)]
    failure = run.failure and ": ".join(filter(None, (run.failure.code, run.failure.message)))
    for title, text in (("task", run.task), ("instructions", run.instructions), ("failure", failure)):
        if text:
            lines += [click.style(title, bold=True), *_block(text, full)]
    return "\n".join([*lines, *_steps_and_gaps(run, full)])


def _title(run: Run) -> str:
    facts = (run.outcome, count(len(run.steps), "step"), run.format, run.agent, run.source)
    return f"{click.style(one_line(run.id), bold=True)}  {one_line(', '.join(filter(None, facts)))}"


def _steps_and_gaps(run: Run, full: bool) -> Iterator[str]:
    for step in run.steps:
        yield from ("", _heading(step), *_body(step, full))
    if run.gaps:
        yield from ("", click.style("gaps", bold=True), *_block("\n".join(map(_gap, run.gaps)), full))


def _heading(step: Step) -> str:
    notes = (
        step.agent,
        step.kind and f"({step.kind})",
        step.recipient and f"to {step.recipient}",
        "(earlier request)" if step.history else None,
    )
    heading = click.style(
        f"step {step.number}  {one_line(step.role)}", fg=_ROLE_COLOURS.get(step.role), bold=True
    )
    return f"{heading}  {one_line(' '.join(filter(None, notes)))}".rstrip()


def _body(step: Step, full: bool) -> Iterator[str]:
    yield from (click.style(line, dim=True) for line in _block(step.reasoning, full))
    # Around a tool's result there is only its framework's wrapping.
    if full or step.role != "tool" or not step.results:
        yield from _block(step.prose, full)
    for call in step.calls:
        yield from _block(call.text, full, "-> ")
    for result in step.results:
        yield from _block(f"{_status(result)}{result.text or '(empty)'}", full, "<- ")


def _status(result: Result) -> str:
    failed = result.status not in (None, "ok")
    notes = (
        result.error_code or (result.status if failed else None),
        result.exit_code and f"exit {result.exit_code}",
    )
    return "".join(f"[{note}] " for note in notes if note)


def _gap(gap: Gap) -> str:
    place = "" if gap.step is None else f" at step {gap.step}"
    size = "" if gap.size is None or gap.unit is None else f" ({gap.unit}: {gap.size:,})"
    return f"{gap.kind}{place}{': ' if gap.reason else ''}{gap.reason}{size}"


def _block(text: str, full: bool, mark: str = "") -> Iterator[str]:
    """Indented, so that no text of a run can pass for a heading."""
    lines = plain(text).strip("\n").splitlines()
    if not full:
        lines = [
            line if len(line) <= _LINE_WIDTH else f"{line[:_LINE_WIDTH]}..." for line in lines if line.strip()
        ]
        if (hidden := len(lines) - _HEAD_LINES - _TAIL_LINES) > 1:
            lines[_HEAD_LINES:-_TAIL_LINES] = [f"... {hidden:,} more lines (--full shows them)"]
    for position, line in enumerate(lines):
        yield f"{_INDENT}{' ' * len(mark) if position else mark}{line}".rstrip()
