"""Continues a fork from a LangGraph checkpoint."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from rootstep.errors import RootstepError, needs_extra
from rootstep.messages import content_text
from rootstep.model import Call, Result, Run, Status, Step, as_text
from rootstep.replay.awaiting import HarnessFault
from rootstep.replay.fork import Fork

with needs_extra("langgraph"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
    from langchain_core.outputs import LLMResult
    from langchain_core.runnables import RunnableConfig
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.pregel import Pregel
    from langgraph.types import Command, StateSnapshot


def continue_graph(
    fork: Fork, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, *, messages_key: str = "messages"
) -> dict[str, Any]:
    """Resume a copy of the checkpoint at the fork, and return the state in which the graph ends.

    `config` names the thread of the original run, which is only read. A refused write ends the graph.
    """
    snapshot = _checkpoint_at(fork.prefix, graph.get_state_history(config), messages_key)
    state = dict(snapshot.values)
    if fork.correction:
        state[messages_key] = [*state[messages_key], HumanMessage(fork.correction)]
    copy = graph.copy({"checkpointer": InMemorySaver()})
    with suppress(_Refused):
        watched = copy.with_config(callbacks=[_Watcher(fork)])
        watched.invoke(Command(update=state, goto=list(snapshot.next)), config)
    return dict(copy.get_state(config).values)


def _checkpoint_at(prefix: Run, history: Iterable[StateSnapshot], messages_key: str) -> StateSnapshot:
    """The oldest that has all of the prefix: the same calls, answered, and at least as much said."""
    calls = [call.name for step in prefix.steps for call in step.calls]
    asked = max(1, sum(step.role == "user" and bool(step.message) for step in prefix.steps))
    said = sum(step.role == "agent" and bool(step.message) for step in prefix.steps)
    snapshots: list[StateSnapshot] = list(history)
    for snapshot in snapshots[::-1]:
        messages = snapshot.values.get(messages_key, ())
        replies = [message for message in messages if isinstance(message, AIMessage)]
        if (
            snapshot.next
            and [call["name"] for reply in replies for call in reply.tool_calls] == calls
            and _count(messages, ToolMessage) == len(calls)
            and _count(messages, HumanMessage) >= asked
            and len(replies) >= said
        ):
            return snapshot
    raise RootstepError("no checkpoint of this thread matches the run up to the fork")


def _count(messages: Iterable[BaseMessage], kind: type[BaseMessage]) -> int:
    return sum(isinstance(message, kind) for message in messages)


class _Refused(BaseException):
    """No `Exception`, so that a tool node that retries or swallows errors cannot go round it."""


class _Watcher(BaseCallbackHandler):
    """Callbacks reach every tool, in whichever node or subgraph it runs."""

    raise_error = True
    run_inline = True

    def __init__(self, fork: Fork) -> None:
        self._fork = fork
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
        call = Call("", serialized["name"], input_str if inputs is None else dict(inputs))
        self._running[run_id] = call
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
            raise HarnessFault("`continue_graph` cannot run a tool that is only async") from error
        self._note(run_id, f"{type(error).__name__}: {error}", "error")

    def _note(self, run_id: UUID, text: str, status: Status) -> None:
        if call := self._running.pop(run_id, None):
            self._fork.note(Step(0, "", "agent", calls=(call,), results=(Result(text, status=status),)))
