"""A run as the OpenAI Chat messages that its agent saw."""

import json
from collections.abc import Iterator
from typing import TypeAlias

from rootstep.model import Call, Json, Run, Step

Message: TypeAlias = dict[str, Json]


def as_messages(run: Run) -> list[Message]:
    by_user = {call.id for step in run.steps if step.role == "user" for call in step.calls}
    # Providers refuse a history with a call that has no result, such as one that the user interrupted.
    answered = {result.call for step in run.steps for result in step.results} - by_user
    native = {c.id for step in run.steps for c in step.calls if c.written is None and c.id in answered}
    messages = [message for step in run.steps for message in _of_step(step, native, by_user)]
    roles = {step.role for step in run.steps}
    if run.instructions and "system" not in roles:
        messages.insert(0, {"role": "system", "content": run.instructions})
    if run.task and "user" not in roles:
        place = next((at for at, m in enumerate(messages) if m["role"] != "system"), len(messages))
        messages.insert(place, {"role": "user", "content": run.task})
    return messages


def _of_step(step: Step, native: set[str], by_user: set[str]) -> Iterator[Message]:
    """Yield a step's messages. `native` calls went through the model's API; it never saw those `by_user`."""
    if calls := [_as_tool_call(call) for call in step.calls if call.id in native]:
        yield {"role": "assistant", "content": step.prose.strip() or None, "tool_calls": calls}
    elif step.message:
        role = {"agent": "assistant", "system": "system"}.get(step.role, "user")
        yield {"role": role, "content": step.message}
    for result in step.results:
        if result.call in native:
            yield {"role": "tool", "tool_call_id": result.call, "content": result.text}
        elif result.call not in by_user and result.text not in step.message:
            yield {"role": "user", "content": result.text}


def _as_tool_call(call: Call) -> Message:
    arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments or {})
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}
