"""Wires a guard to LangGraph's tool node."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from rootstep.errors import needs_extra
from rootstep.guard.decision import Decision, GuardStop
from rootstep.guard.live import Guard

with needs_extra("langgraph"):
    from langchain_core.messages import ToolMessage, convert_to_messages, convert_to_openai_messages
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest


def guarded_tools(
    tools: Sequence[Any],
    guard: Guard | Callable[[str], Guard],
    *,
    messages_key: str = "messages",
    **options: Any,
) -> ToolNode:
    """Return a `ToolNode` that asks the guard before each call. `options` are the node's own.

    A guard watches one run. For a graph that serves many, give a function that returns a thread's guard.
    """
    seen: WeakKeyDictionary[Guard, set[object]] = WeakKeyDictionary()
    lock = Lock()  # Parallel calls run on threads.

    def guard_for(request: ToolCallRequest) -> Guard:
        thread = str(request.runtime.config.get("configurable", {}).get("thread_id", ""))
        chosen = guard if isinstance(guard, Guard) else guard(thread)
        state = request.state
        messages = (
            state.get(messages_key, ()) if isinstance(state, Mapping) else getattr(state, messages_key, state)
        )
        with lock:
            _catch_up(chosen, messages, seen.setdefault(chosen, set()))
        return chosen

    def wrap(request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        return _refusal(guard_for(request).check(request.tool_call)) or execute(request)

    async def wrap_async(
        request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return _refusal(await guard_for(request).check_async(request.tool_call)) or await execute(request)

    return ToolNode(
        tools, messages_key=messages_key, wrap_tool_call=wrap, awrap_tool_call=wrap_async, **options
    )


def _catch_up(guard: Guard, messages: Sequence[Any], seen: set[object]) -> None:
    """Show the guard the messages that are new to it. Positions cannot tell, as a graph may trim them."""
    repeats: Counter[str] = Counter()
    for message in convert_to_messages(messages):
        repeats[name := message.id or repr(message)] += 1
        if (name, repeats[name]) not in seen:
            seen.add((name, repeats[name]))
            failed = getattr(message, "status", None) == "error"
            for converted in convert_to_openai_messages([message]):
                guard.observe({**converted, "is_error": True} if failed else converted)


def _refusal(decision: Decision) -> ToolMessage | None:
    if decision.action == "stop":
        raise GuardStop(decision)
    if decision.allowed:
        return None
    return ToolMessage(decision.message, tool_call_id=decision.call, name=decision.tool, status="error")
