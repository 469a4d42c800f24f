"""Continues a fork in a plain loop of chat messages."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from rootstep.messages import parse_message
from rootstep.model import Call, Result, Step
from rootstep.replay.awaiting import finished
from rootstep.replay.fork import Fork
from rootstep.replay.messages import Message


def continue_chat(
    fork: Fork,
    model: Callable[[list[Message]], Any],
    tools: Mapping[str, Callable[..., Any]],
    *,
    user: Callable[[list[Message]], Awaitable[str | None] | str | None] = lambda messages: None,
    max_turns: int = 50,
) -> list[Message]:
    """Ask the model and run its calls until it stops, and return the whole conversation.

    `model` answers with an OpenAI Chat message, as a dict or as the SDK's object. `user` may reply to a
    message that makes no call; None ends the conversation. Both, and the tools, may be async.
    """
    messages = fork.messages()
    for _ in range(max_turns):
        reply = finished(model(messages))
        reply = reply if isinstance(reply, dict) else reply.model_dump(exclude_none=True)
        messages.append(reply)
        step = parse_message(reply)
        if step.message:
            fork.note(step.message)
        for call in step.calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": _run(fork, tools, call)})
        if not step.calls:
            if (said := finished(user(messages))) is None:
                break
            messages.append({"role": "user", "content": said})
            fork.note(messages[-1])
    return messages


def _run(fork: Fork, tools: Mapping[str, Callable[..., Any]], call: Call) -> str:
    """Return the call's result. An unknown tool or broken JSON is the model's mistake, and no crash."""
    arguments = call.arguments or {}
    if call.name in tools and isinstance(arguments, dict):
        return fork.call(call.name, tools[call.name], arguments)
    text = "ValueError: " + ("the arguments are no JSON object" if call.name in tools else "unknown tool")
    fork.note(Step(0, "", "agent", calls=(call,), results=(Result(text, call.id, "error"),)))
    return text
