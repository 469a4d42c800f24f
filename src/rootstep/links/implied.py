"""Steps that act without a call: a check or a retry that names no tool, or a step that simply broke."""

from msgspec.structs import replace

from rootstep.language import first_line
from rootstep.links.actions import Action
from rootstep.model import Call, Result, Step

IMPLIED = "implied:"
"""How the id of an implied call starts. No such id is shown, because the trace holds no such call."""


def with_implied_call(step: Step, last_failed: Action | None, *, ends_run: bool) -> Step:
    """The step with the same text, and the call that it stands for, if it stands for one."""
    if step.calls or (not step.results and step.kind not in ("verify", "retry")):
        return step
    broke = next((result for result in step.results if result.call is None and _is_error(result)), None)
    if step.role == "agent":
        result = broke or (Result(step.message) if step.kind in ("verify", "retry") else None)
    else:  # A failed model request that the agent lived through was retried by its framework.
        result = broke if ends_run else None
    if result is None or not step.text.strip():
        return step
    tool = last_failed.call.name if last_failed and step.kind == "retry" else step.kind or "step"
    call = Call(IMPLIED + step.id, tool, written=first_line(step.text))
    return replace(step, calls=(call,), results=(replace(result, call=call.id),))


def _is_error(result: Result) -> bool:
    return result.status == "error" or (result.status is None and bool(result.error_code))
