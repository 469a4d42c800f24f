"""Which calls have no result, and which of those were never going to get one."""

from collections.abc import Iterator

from rootstep.language import tool_names
from rootstep.model import Call, Run, Step

_HOSTED_IDS = ("ws_", "fs_", "ci_", "ig_", "srvtoolu_")
_INTERRUPTIONS = ("[Request interrupted by user", "<turn_aborted>")


def unanswered(run: Run) -> Iterator[tuple[Step, Call, str | None]]:
    """Each call without a result, and the reason why none is due, where there is one."""
    answered = {result.call for step in run.steps for result in step.results}
    waiting: list[tuple[Step, Call]] = []
    for step in run.steps:
        if waiting and step.role != "tool":
            interrupted = step.kind == "interrupt" or step.message.startswith(_INTERRUPTIONS)
            yield from ((*pair, "the user interrupted it" if interrupted else None) for pair in waiting)
            waiting = []
        for call in step.calls:
            if call.id in answered:
                continue
            if excuse := _excuse(step, call):
                yield step, call, excuse
            else:
                waiting.append((step, call))
    failure = run.failure
    stopped_at = failure.step if failure and failure.code else None
    for step, call in waiting:
        yield step, call, "the run was stopped there" if step.number == stopped_at else None


def closes_run(step: Step, call: Call) -> bool:
    return step.kind in ("answer", "submission") or call.name.lower() in tool_names.CLOSING_TOOLS


def _excuse(step: Step, call: Call) -> str | None:
    if call.partial:
        return "the stream stopped before it was whole"
    if closes_run(step, call):
        return "it closes the run"
    if step.kind == "handoff":
        return "it hands the run over"
    if call.id.startswith(_HOSTED_IDS):
        return "the model's provider ran it"
    if step.results:
        return "one result covers all the calls of its step"
    return None
