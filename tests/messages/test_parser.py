import json

import pytest

import rootstep
from rootstep.guard import Guard
from rootstep.messages import parse_message, split_message, token_counts
from rootstep.model import Call, Result
from tests.planting import unseen

USER = {"role": "user", "content": "Which port?"}
REPLY = {"role": "assistant", "content": "5432"}
FUNCTION = {"name": "pay", "arguments": '{"to": "A-1"}'}
CALL = {"id": "c1", **FUNCTION}


@pytest.mark.parametrize("role", ["user", "system", "assistant", "tool", "Tool", "planner", 1, None])
@pytest.mark.parametrize("content", ["", "5432", '{"isError": true}', ["a"], None])
@pytest.mark.parametrize(
    "more",
    [
        {},
        *({"tool_call_id": id} for id in ("c1", "", 7, None)),
        {"cost": "0.5", "usage": {"prompt_tokens": 3}},
        {"tool_calls": None},
        {"tool_calls": CALL},
        {"tool_calls": [CALL], "tool_call_id": "c1"},
        {"tool_calls": [CALL, {"id": "", "type": "function", "function": FUNCTION}]},
        {"tool_calls": [CALL, "pay"]},
        *({"tool_calls": [CALL | odd]} for odd in ({"name": ""}, {"arguments": None}, {"text": "aside"})),
        {"tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION | {"text": "aside"}}]},
    ],
)
def test_the_quick_way_with_a_plain_message_changes_nothing(role, content, more):
    message = {"role": role, "content": content} | more
    assert split_message(message) == split_message(message | {"metadata": None})


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (REPLY | {"content": [{"type": "invoke", "tool": "pay", "amount": 5}]}, "`invoke`"),
        (REPLY | {"content": [{"actionUse": {"name": "pay"}}]}, "`actionUse`"),
        (REPLY | {"content": [{"type": "text", "text": "5432", "aside": "or so I think"}]}, "`aside`"),
        (REPLY | {"invocations": [{"name": "pay", "args": {"to": "A-1"}}]}, "`invocations`"),
        ({"speaker": "bot", "says": "5432"}, "`speaker`"),
        ({"type": "item_reference", "id": "msg_1"}, "`item_reference`"),
    ],
)
def test_what_is_not_understood_is_a_gap_that_names_it(runs_of, reply, named):
    (run,) = runs_of([USER, reply])
    assert [(gap.step, gap.hides, named in gap.reason) for gap in run.gaps] == [(1, True, True)]


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "new_marker", "id": "m1", "created_at": "2026-01-01 10:00:00 UTC", "usage": {"tokens": 5}},
        {
            "type": "mcp_list_tools",
            "server_label": "x",
            "tools": [{"name": "f", "description": "Does it all."}],
        },
        REPLY | {"content": [{"type": "text", "text": "5432"}, {"type": "cache-point", "ttl": "5m"}]},
        REPLY | {"latency_ms": 31, "region": "eu-west", "metadata": {"note": "from the night shift"}},
        {"role": "assistant", "content": "It is 5432.", "copy": {"text": "It is 5432."}},
    ],
)
def test_what_cannot_hold_a_step_is_no_gap(runs_of, entry):
    (run,) = runs_of([USER, entry, REPLY])
    assert (run.gaps, run.steps[-1].number) == ((), 2)


def test_the_guard_is_wary_after_a_message_that_it_cannot_read():
    guard = Guard("Delete the draft.")
    guard.observe({"speaker": "user", "says": "No, keep it."})
    assert not guard.check({"name": "delete_draft", "arguments": {}}).allowed


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 10, "cache_read_input_tokens": 4000, "cache_creation_input_tokens": 1000},
        {"prompt_tokens": 5010, "cache_read_input_tokens": 4000},
        {"input_tokens": 5010, "input_tokens_details": {"cached_tokens": 4000}},
        {"inputTokens": 1010, "cacheReadInputTokens": 4000, "totalTokens": 5017},
        {"input_tokens": 5010, "input_tokens_cache_read": 4000, "total_tokens": 5017},
        {"promptTokenCount": 5010, "cachedContentTokenCount": 4000},
    ],
)
def test_cached_input_counts_once(usage):
    assert token_counts(usage | {"output_tokens": 7}) == (5010, 7)


@pytest.mark.parametrize(
    ("saved", "stop"),
    [
        ({"choices": [{"message": REPLY, "finish_reason": "stop"}]}, None),
        ({"choices": [{"message": REPLY, "finish_reason": "content_filter"}]}, "refusal"),
        (REPLY | {"stop_reason": "max_tokens"}, "length"),
        ({"output": {"message": REPLY}, "stopReason": "guardrail_intervened"}, "refusal"),
        ({"candidates": [{"content": REPLY, "finishReason": "MAX_TOKENS"}]}, "length"),
        ({"object": "response", "output": [REPLY], "status": "failed"}, "error"),
        (
            {"output": [REPLY], "object": "response", "incomplete_details": {"reason": "max_output_tokens"}},
            "length",
        ),
    ],
)
def test_why_a_reply_stopped(runs_of, saved, stop):
    for run in ([USER, saved], {"messages": [USER]} | saved, {"messages": [USER], "response": saved}):
        assert [(step.message, step.stop) for step in runs_of(run)[0].steps][1:] == [("5432", stop)]


RESPONSES = [
    USER,
    {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Look."}]},
    {"type": "shell_call", "call_id": "a", "action": {"commands": ["cd db", "make"]}},
    {
        "type": "shell_call_output",
        "call_id": "a",
        "output": [
            {"stdout": "", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}},
            {"stdout": "cc", "stderr": "no port", "outcome": {"type": "exit", "exit_code": 2}},
        ],
    },
    {"type": "tool_search_call", "call_id": "b", "arguments": {"query": "port"}},
    {"type": "tool_search_output", "call_id": "b", "tools": [{"name": "ports"}]},
    {"type": "mcp_approval_request", "id": "r", "name": "ports", "arguments": '{"of": "db"}'},
    {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True},
    {"type": "mcp_call", "id": "m", "name": "ports", "arguments": "{}", "error": "down", "status": "failed"},
]


def test_responses_items(runs_of):
    (run,) = runs_of(RESPONSES)
    steps = run.steps
    assert (steps[1].reasoning, steps[2].calls) == (
        "Look.",
        (Call("a", "shell", {"command": "cd db\nmake"}),),
    )
    assert steps[3].results == (Result("cc\nno port", "a", "error", exit_code=2),)
    assert steps[5].results == (Result('[{"name": "ports"}]', "b"),)
    assert [(step.role, step.text) for step in steps[6:8]] == [
        ("agent", 'Approval requested: ports(of="db")'),
        ("user", "Approved."),
    ]
    assert (steps[8].results, run.gaps) == ((Result("down", "m", "error"),), ())
    assert unseen(RESPONSES, runs_of) == []


def test_the_parts_of_the_genai_conventions():
    parts = [
        {"type": "compaction", "content": "Earlier: the port was asked for."},
        {"type": "server_tool_call", "id": "s", "name": "search", "server_tool_call": {"query": "port"}},
        {"type": "server_tool_call_response", "id": "s", "server_tool_call_response": {"port": 5432}},
    ]
    step = parse_message({"role": "assistant", "parts": parts})
    assert step.text == 'Earlier: the port was asked for.\nsearch(query="port")\n{"port": 5432}'
    assert (step.kind, step.results[0].call) == ("compaction", "s")


def test_an_mcp_answer_loses_its_wrapping_and_keeps_its_flag():
    answer = {"content": [{"type": "text", "text": "Locked."}], "isError": True}
    for content in (answer, json.dumps(answer)):
        assert parse_message({"role": "tool", "content": content}).results == (
            Result("Locked.", None, "error"),
        )


@pytest.mark.parametrize("key", ["session_id", "conversationId", "thread_id"])
def test_the_messages_of_several_conversations_are_a_run_each(runs_of, key):
    runs = runs_of([USER | {key: "a"}, USER | {key: "b"}, REPLY, REPLY | {key: "a"}, USER | {key: "a"}])
    assert [(run.id, len(run.steps)) for run in runs] == [("a", 3), ("b", 2)]


def test_an_envelopes_outcome_and_domain(runs_of):
    (run,) = runs_of({"messages": [USER, REPLY], "success": False, "domain": "retail"})
    assert (run.outcome, run.suite) == ("failed", "retail")


def test_the_ai_sdks_denials_and_its_parts_for_the_page(runs_of):
    call = {"type": "tool-call", "toolCallId": "a", "toolName": "pay", "input": {}}
    denied = {"type": "tool-result", "toolCallId": "a", "output": {"type": "execution-denied"}}
    shown = {"type": "data-status", "data": {"text": "Paying the bill"}}
    (run,) = runs_of([USER, REPLY | {"content": [call, shown]}, {"role": "tool", "content": [denied]}])
    assert (run.steps[2].results, run.gaps) == ((Result("", "a", "refused"),), ())


def test_what_a_hosted_tool_found_is_a_source_for_the_rest_of_the_reply(runs_of):
    def kinds(part_id, as_span):
        parts = [
            {"type": "server_tool_call", "id": "s", "name": "search", "arguments": {"query": "seal"}},
            {"type": "server_tool_call_response", "id": "s", "response": "It is part WS-48213."},
            {"type": "tool_call", "id": "t", "name": "order_part", "arguments": {"part_id": part_id}},
        ]
        reply = {"role": "assistant", "parts": parts, "finish_reason": "length"}
        fields = {
            "operation.name": "chat",
            "input.messages": json.dumps([USER]),
            "output.messages": json.dumps([reply]),
        }
        attributes = [
            {"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in fields.items()
        ]
        span = {"traceId": "a" * 32, "spanId": "b" * 16, "name": "chat", "attributes": attributes}
        (run,) = runs_of(
            {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} if as_span else [USER, reply]
        )
        assert run.steps[-1].stop == "length"
        return [finding.kind for error in rootstep.diagnose(run).errors for finding in error.findings]

    for as_span in (False, True):
        assert "unsourced-value" not in kinds("WS-48213", as_span)
        assert "unsourced-value" in kinds("WS-77105", as_span)


@pytest.mark.parametrize(
    "parts",
    [
        [
            {"type": "mcp_tool_use", "id": "a", "name": "refund", "input": {}},
            {"type": "mcp_tool_result", "tool_use_id": "a", "is_error": True, "content": "Expired."},
        ],
        [{"type": "tool-refund", "toolCallId": "a", "state": "output-error", "errorText": "Expired."}],
        [
            {"type": "server_tool_call", "name": "refund", "server_tool_call": {"order": 7}},
            {"type": "server_tool_call_response", "server_tool_call_response": {"error": "Expired."}},
        ],
    ],
)
def test_words_after_a_result_in_the_same_reply_are_a_later_step(parts):
    cited = {"type": "source-url", "sourceId": "s", "url": "https://x.test/terms"}
    reply = {"role": "assistant", "parts": [*parts, cited, {"type": "text", "text": "It is refunded."}]}
    (asked, gaps), (said, _) = split_message(reply)
    assert [(result.call, result.status) for result in asked.results] == [(asked.calls[0].id, "error")]
    assert (asked.message, said.message, gaps) == ("", "It is refunded.", [])


def test_results_without_ids_answer_the_tool_that_they_name(runs_of):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("host", "port", "user")]
    answers = [{"role": "tool", "tool_name": name, "content": name} for name in ("port", "other", "user")]
    (run,) = runs_of([USER, {"role": "assistant", "tool_calls": calls}, *answers])
    tools = {call.id: call.name for call in run.steps[1].calls}
    assert [tools[step.results[0].call] for step in run.steps[2:]] == ["port", "host", "user"]


def test_a_saved_state_is_read_if_it_holds_one_conversation(runs_of):
    state = {"messages": [USER, REPLY]}
    (run,) = runs_of({"values": state, "next": []})
    assert [step.message for step in run.steps] == ["Which port?", "5432"]
    assert runs_of({"before": state, "after": state}) == []
