"""Continues a fork from a LangGraph checkpoint."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from rootstep.errors import RootstepError, needs_extra
from rootstep.messages import content_text
from rootstep.model import Call, Effect, Result, Run, Status, Step, as_text
from rootstep.recording.wrapping import declared_effect
from rootstep.replay.awaiting import HarnessFault, finished
from rootstep.replay.fork import Fork

with needs_extra("langgraph"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
    from langchain_core.outputs import LLMResult
    from langchain_core.runnables import RunnableConfig
    from langchain_core.runnables.config import merge_configs
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.pregel import Pregel
    from langgraph.types import StateSnapshot


def continue_graph(
    fork: Fork,
    graph: Pregel[Any, Any, Any, Any],
    config: RunnableConfig,
    *,
    messages_key: str = "messages",
    context: Any = None,
    asynchronous: bool | None = None,
) -> dict[str, Any]:
    """Resume a copy of the checkpoint at the fork, and return the state in which the graph ends.

    Args:
        config: Names the thread of the original run, which is only read.
        context: As for `invoke`. A checkpoint does not hold it.
        asynchronous: Whether to use `ainvoke`. By default, if a node, edge or tool is only async.
    """
    snapshot = _checkpoint_at(fork.prefix, graph.get_state_history(config), messages_key)
    state = dict(snapshot.values)
    if fork.correction:
        state[messages_key] = [*state[messages_key], HumanMessage(fork.correction)]
    copy = graph.copy({"checkpointer": _saver_with(snapshot, state, graph.checkpointer)})
    parts = list(_parts(graph))
    effects = {
        part.name: declared_effect(getattr(part, "func", None) or part.coroutine)
        for part in parts
        if hasattr(part, "coroutine")
    }
    if asynchronous is None:
        asynchronous = any(map(_is_only_async, parts))
    watched = merge_configs(config, {"callbacks": [_ToolCallbacks(fork, effects)]})
    invoke = copy.ainvoke if asynchronous else copy.invoke
    with suppress(_Refused):
        finished(invoke(None, watched, context=context))
    return dict(copy.get_state(config).values)


def _saver_with(snapshot: StateSnapshot, state: dict[str, Any], original: Any) -> InMemorySaver:
    """Return a saver with only this checkpoint. Given as input, its state would start the graph anew."""
    saved = original.get_tuple(snapshot.config)
    checkpoint = saved.checkpoint | {"channel_values": saved.checkpoint["channel_values"] | state}
    saver = InMemorySaver(serde=original.serde)
    saver.get_next_version = original.get_next_version  # type: ignore[method-assign]
    thread = saved.config["configurable"] | {"checkpoint_id": None}
    saver.put({"configurable": thread}, checkpoint, saved.metadata, checkpoint["channel_versions"])
    return saver


def _parts(graph: Any) -> Iterator[Any]:
    """Yield the nodes, conditional edges and tools of a graph and of its subgraphs."""
    for node in graph.nodes.values():
        yield node.bound
        yield from getattr(node.bound, "tools_by_name", {}).values()
        for subgraph in node.subgraphs:
            yield from _parts(subgraph)
    for branches in graph.builder.branches.values() if hasattr(graph, "builder") else ():
        yield from (branch.path for branch in branches.values())


def _is_only_async(part: Any) -> bool:
    return not getattr(part, "func", None) and any(getattr(part, f, None) for f in ("afunc", "coroutine"))


def _checkpoint_at(prefix: Run, history: Iterable[StateSnapshot], messages_key: str) -> StateSnapshot:
    """Return the oldest that has all of the prefix: the same calls, answered, and at least as much said."""
    calls = [call.name for step in prefix.steps for call in step.calls]
    asked = max(1, sum(step.role == "user" and bool(step.message) for step in prefix.steps))
    said = sum(step.role == "agent" and bool(step.message) for step in prefix.steps)
    snapshots: list[StateSnapshot] = list(history)
    for snapshot in snapshots[::-1]:
        messages = convert_to_messages(snapshot.values.get(messages_key, ()))
        replies = [message for message in messages if isinstance(message, AIMessage)]
        if (
            snapshot.next
            and [call["name"] for reply in replies for call in reply.tool_calls] == calls
            and sum(isinstance(message, ToolMessage) for message in messages) == len(calls)
            and sum(isinstance(message, HumanMessage) for message in messages) >= asked
            and len(replies) >= said
        ):
            return snapshot
    raise RootstepError("no checkpoint of this thread matches the run up to the fork")


class _Refused(BaseException):
    """Ends the graph. It is no `Exception`, so a node that retries or swallows errors cannot go round it."""


class _ToolCallbacks(BaseCallbackHandler):
    """Checks and notes every tool call, in whichever node or subgraph it runs."""

    raise_error = True
    run_inline = True

    def __init__(self, fork: Fork, effects: Mapping[str, Effect | None]) -> None:
        self._fork = fork
        self._effects = effects
        self._running: dict[UUID, Call] = {}

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        for choices in response.generations:
            if choices and choices[0].text:
                self._fork.note(choices[0].text)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        inputs: Mapping[str, Any] | None = None,
        **_: Any,
    ) -> None:
        name, arguments = serialized["name"], input_str if inputs is None else dict(inputs)
        call = self._running[run_id] = Call("", name, arguments, effect=self._effects.get(name))
        if refusal := self._fork.refusal(call):
            self._note(run_id, refusal, "refused")
            raise _Refused

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if isinstance(output, ToolMessage):
            self._note(run_id, content_text(output.content), "error" if output.status == "error" else "ok")
        else:
            self._note(run_id, as_text(output), "ok")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, NotImplementedError) and "sync invocation" in str(error):
            raise HarnessFault("a tool is only async: give `continue_graph` asynchronous=True") from error
        self._note(run_id, f"{type(error).__name__}: {error}", "error")

    def _note(self, run_id: UUID, text: str, status: Status) -> None:
        if call := self._running.pop(run_id, None):
            self._fork.note(Step(0, "", "agent", calls=(call,), results=(Result(text, status=status),)))
