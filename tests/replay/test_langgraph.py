"""Replay and the guard on the real library. The model is scripted."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest

pytest.importorskip("langgraph")

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages, convert_to_openai_messages
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from rootstep import recording
from rootstep.guard import Guard
from rootstep.guard.langgraph import guarded_tools
from rootstep.model import Run
from rootstep.readers.transcript import read_messages
from rootstep.replay import Fork, verify
from rootstep.replay.fork import prefix_of
from rootstep.replay.langgraph import continue_graph
from rootstep.settings import ToolSettings

THREAD = {"configurable": {"thread_id": "original"}}
START_STATE = {"messages": [("user", "Pay the rent.")]}


def model(state):
    messages = state["messages"]
    if messages[-1].content == "paid":
        return {"messages": [AIMessage("Done.")]}
    corrected = "ACC-48213" in messages[-1].content and len(messages) > 3
    name, args = "pay", {"account": "ACC-48213" if corrected else "ACC-48231"}
    if len(messages) == 1 or not any(message.type == "tool" for message in messages):
        name, args = "get_landlord", {}
    return {"messages": [AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"c{len(messages)}"}])]}


def build(ran, node=ToolNode, model=model, route=tools_condition, state=MessagesState):
    @tool
    def get_landlord():
        """Find the landlord."""
        ran.append("get_landlord")
        return '{"account": "ACC-48213"}'

    @tool
    def pay(account: str):
        """Pay the rent."""
        ran.append(account)
        return "paid"

    graph = StateGraph(state).add_node("model", model).add_node("tools", node([get_landlord, pay]))
    graph.add_edge(START, "model").add_conditional_edges("model", route).add_edge("tools", "model")
    return graph.compile(checkpointer=InMemorySaver())


@pytest.fixture
def failed():
    graph = build(ran := [])
    messages = convert_to_openai_messages(graph.invoke(START_STATE, THREAD)["messages"])
    ran.clear()
    steps = tuple(read_messages(messages).steps)
    return graph, ran, Run("rent", "test", steps, outcome="failed", task="Pay the rent.")


def test_a_checkpoint_is_forked_without_running_the_prefix_or_touching_the_thread(failed):
    graph, ran, run = failed
    before, noted = list(graph.get_state_history(THREAD)), []
    fork = Fork(*prefix_of(run, 3), "Use ACC-48213.", sandbox=True, on_step=noted.append)
    state = continue_graph(fork, graph, THREAD)
    assert ran == ["ACC-48213"]
    assert isinstance(state["messages"][3], HumanMessage)
    assert state["messages"][-1].content == "Done."
    assert [step.calls[0].name for step in noted] == ["pay"]
    assert list(graph.get_state_history(THREAD)) == before


async def async_model(state):
    return model(state)


async def async_route(state):
    return tools_condition(state)


def with_async_tool(tools):
    @tool
    async def pay(account: str):
        """Pay the rent."""
        return tools[1].func(account)

    return ToolNode([tools[0], pay], handle_tool_errors=True)


def with_declared_read(tools):
    return ToolNode([tool(recording.tool(tools[0].func, effect="read")), tools[1]])


@pytest.mark.parametrize(
    "parts", [{}, {"model": async_model}, {"route": async_route}, {"node": with_async_tool}]
)
def test_async_or_not_a_write_needs_a_sandbox(failed, parts):
    graph = build(ran := [], **parts)
    asyncio.run(graph.ainvoke(START_STATE, THREAD))
    ran.clear()
    config = THREAD | {"callbacks": [BaseCallbackHandler()]}
    continue_graph(Fork(*prefix_of(failed[2], 1), tools=ToolSettings(read=("get_*",))), graph, config)
    assert ran == ["get_landlord"]
    state = continue_graph(Fork(*prefix_of(failed[2], 3), "Use ACC-48213.", sandbox=True), graph, config)
    assert (ran[1:], state["messages"][-1].content) == (["ACC-48213"], "Done.")


@pytest.mark.parametrize(("node", "expected"), [(ToolNode, []), (with_declared_read, ["get_landlord"])])
def test_a_read_is_declared_by_its_decorator_and_not_by_its_name(failed, node, expected):
    graph = build(ran := [], node)
    graph.invoke(START_STATE, THREAD)
    ran.clear()
    continue_graph(Fork(*prefix_of(failed[2], 1)), graph, THREAD)
    assert ran == expected


def test_the_context_reaches_the_nodes(failed):
    tenants = []

    def in_context(state, runtime):
        tenants.append(runtime.context["tenant"])
        return model(state)

    graph = build([], model=in_context)
    graph.invoke(START_STATE, THREAD, context={"tenant": "first"})
    continue_graph(Fork(*prefix_of(failed[2], 3)), graph, THREAD, context={"tenant": "again"})
    assert tenants[-1] == "again"


def test_the_nodes_before_the_fork_do_not_run_and_sums_are_not_doubled(failed):
    class State(MessagesState):
        greetings: Annotated[int, operator.add]

    builder = build([], state=State).builder
    builder.edges.remove((START, "model"))
    builder.add_node("greet", lambda state: {"greetings": 1})
    graph = builder.add_edge(START, "greet").add_edge("greet", "model").compile(InMemorySaver())
    graph.invoke(START_STATE, THREAD)
    assert continue_graph(Fork(*prefix_of(failed[2], 3), sandbox=True), graph, THREAD)["greetings"] == 1


class PlainState(TypedDict):
    messages: Annotated[list, operator.add]


def test_messages_may_be_dicts_and_tuples(failed):
    def converting(state):
        return model({"messages": convert_to_messages(state["messages"])})

    for first in ({"role": "user", "content": "Pay the rent."}, ("user", "Pay the rent.")):
        graph = build(ran := [], lambda tools: guarded_tools(tools, Guard()), converting, state=PlainState)
        graph.invoke({"messages": [first]}, THREAD)
        assert ran == ["get_landlord", "ACC-48213"]
    graph = build(ran := [], model=converting, state=PlainState)
    graph.invoke({"messages": [first]}, THREAD)
    state = continue_graph(Fork(*prefix_of(failed[2], 3), "Use ACC-48213.", sandbox=True), graph, THREAD)
    assert (ran[-1], len(state["messages"])) == ("ACC-48213", 7)


def test_verify_supports_the_slip(failed):
    graph, ran, run = failed

    def agent(fork):
        continue_graph(fork, graph, THREAD)
        return ran == ["ACC-48213"]

    assert verify(run, agent, candidates=1, trials=3, sandbox=True, timeout_s=30).supported_step == 3


@pytest.mark.parametrize("is_async", [False, True])
def test_the_guard_holds_the_slip_and_the_graph_recovers(is_async):
    guard = Guard()
    graph = build(ran := [], lambda tools: guarded_tools(tools, guard))
    asyncio.run(graph.ainvoke(START_STATE, THREAD)) if is_async else graph.invoke(START_STATE, THREAD)
    assert ran == ["get_landlord", "ACC-48213"]
    assert [(decision.step, decision.kind) for decision in guard.decisions] == [(2, "near-miss")]
