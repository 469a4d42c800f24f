"""The real OpenAI and Anthropic SDKs, against a scripted server on loopback."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rootstep
from rootstep.coverage import assess

openai = pytest.importorskip("openai")
anthropic = pytest.importorskip("anthropic")

PIECES = ['{"city": "Os', 'lo", "password": "hun', 'ter2"}']
MESSAGES = [{"role": "user", "content": "Weather?"}]
CHAT = {"model": "m", "messages": MESSAGES}
CLAUDE = {**CHAT, "max_tokens": 9}


def chunk(delta, finish=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "r1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}


ITEM = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "weather", "arguments": ""}
USAGE = {"input_tokens": 30, "output_tokens": 7}
STREAMS = {
    "/chat/completions": [
        chunk({"role": "assistant", "content": "Let me "}),
        chunk({"content": "look."}),
        chunk(
            {"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": {"name": "weather"}}]}
        ),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}) for piece in PIECES),
        chunk({}, "tool_calls"),
        {**chunk({}), "choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 7}},
    ],
    "/responses": [
        {"type": "response.created", "response": {"id": "r1", "model": "m"}},
        {"type": "response.output_text.delta", "output_index": 0, "delta": "Let me look."},
        {"type": "response.output_item.added", "output_index": 1, "item": ITEM},
        *({"type": "response.function_call_arguments.delta", "output_index": 1, "delta": p} for p in PIECES),
        {
            "type": "response.output_item.done",
            "output_index": 1,
            "item": {**ITEM, "arguments": "".join(PIECES)},
        },
        {"type": "response.completed", "response": {"id": "r1", "model": "m", "usage": USAGE}},
    ],
    "/v1/messages": [
        {
            "type": "message_start",
            "message": {"id": "r1", "type": "message", "role": "assistant", "model": "m", "content": []}
            | {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Let me look."}},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "id": "c1", "name": "weather", "input": {}},
        },
        *(
            {
                "type": "content_block_delta",
                "index": 1,
                "delta": {"type": "input_json_delta", "partial_json": p},
            }
            for p in PIECES
        ),
        {"type": "content_block_stop", "index": 1},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ],
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for position, event in enumerate(self.server.streams[self.path]):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if position == 0:
                self.server.went_on.append(self.server.go_on.wait(10))

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.streams, server.go_on, server.went_on = STREAMS, threading.Event(), []
        server.go_on.set()
        server.client = {
            "base_url": f"http://127.0.0.1:{server.server_port}",
            "api_key": "none",
            "max_retries": 0,
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def assert_recorded(run, stages=("fragment",) * 3 + ("aggregated",)):
    (step,) = run.steps
    assert step.text == 'Let me look.\nweather(city="Oslo", password="[password#1]")'
    assert (step.model, step.input_tokens, step.output_tokens, step.context_used) == ("m", 30, 7, 30)
    assert [(event.stage, event.call) for event in run.capture.events] == [(stage, "c1") for stage in stages]
    assert (run.capture.inputs, run.capture.turns[0].request, run.gaps) == (("Weather?",), "r1", ())


@pytest.mark.parametrize(
    "start",
    [
        lambda client: openai.OpenAI(**client).chat.completions.create(**CHAT, stream=True),
        lambda client: openai.OpenAI(**client).chat.completions.stream(**CHAT),
        lambda client: openai.OpenAI(**client).responses.create(model="m", input=MESSAGES, stream=True),
        lambda client: anthropic.Anthropic(**client).messages.create(**CLAUDE, stream=True),
        lambda client: anthropic.Anthropic(**client).messages.stream(**CLAUDE),
    ],
    ids=["chat", "chat helper", "responses", "anthropic", "anthropic helper"],
)
def test_a_stream_is_recorded_unchanged_and_undelayed(server, tmp_path, read, start):
    with start(server.client) as stream:
        untapped = [part.to_json(warnings=False) for part in stream]
    server.go_on.clear()
    tapped = []
    with rootstep.record("t", tmp_path) as run, run.tap(start(server.client), input=MESSAGES) as stream:
        for part in stream:
            # The server sends the rest only once the first part has come through the tap.
            server.go_on.set()
            tapped.append(part.to_json(warnings=False))
    assert tapped == untapped and server.went_on == [True, True]
    assert_recorded(read())
    assert b"hun" not in run.path.read_bytes()


@pytest.mark.parametrize(
    "start",
    [
        lambda client: openai.AsyncOpenAI(**client).chat.completions.create(**CHAT, stream=True),
        lambda client: anthropic.AsyncAnthropic(**client).messages.create(**CLAUDE, stream=True),
    ],
    ids=["openai", "anthropic"],
)
def test_async_streams(server, tmp_path, read, start):
    async def work():
        with rootstep.record("t", tmp_path) as run:
            async with run.tap(await start(server.client), input=MESSAGES) as stream:
                assert stream.response.status_code == 200
                return [part async for part in stream]

    assert len(asyncio.run(work())) >= 8
    assert_recorded(read())


def test_a_helper_that_reads_past_the_tap_still_leaves_the_reply(server, tmp_path, read):
    manager = anthropic.Anthropic(**server.client).messages.stream(**CLAUDE)
    with rootstep.record("t", tmp_path) as run, run.tap(manager, input=MESSAGES) as stream:
        assert "".join(stream.text_stream) == "Let me look."
    assert_recorded(read(), stages=["aggregated"])


def test_a_stream_that_fails_keeps_its_error_and_what_came(server, tmp_path, read):
    server.streams = {
        "/chat/completions": [*STREAMS["/chat/completions"][:4], {"error": {"message": "busy"}}]
    }
    with rootstep.record("t", tmp_path) as run, pytest.raises(openai.APIError, match="busy"):
        list(run.tap(openai.OpenAI(**server.client).chat.completions.create(**CHAT, stream=True)))
    (step,) = read().steps
    assert (step.calls[0].arguments, step.results[0].error_code) == (PIECES[0], "APIError")
    assert [event.stage for event in read().capture.events] == ["fragment"]


@pytest.mark.parametrize(
    "start",
    [
        lambda client: openai.OpenAI(**client).chat.completions.create(**CHAT, stream=True),
        lambda client: openai.OpenAI(**client).chat.completions.stream(**CHAT),
        lambda client: openai.OpenAI(**client).responses.create(model="m", input=MESSAGES, stream=True),
        lambda client: anthropic.Anthropic(**client).messages.stream(**CLAUDE),
    ],
    ids=["chat", "chat helper", "responses", "anthropic helper"],
)
def test_a_stream_left_in_the_middle_of_a_call_does_not_read_as_whole(server, tmp_path, read, start):
    with rootstep.record("t", tmp_path) as run, run.tap(start(server.client), input=MESSAGES) as stream:
        next(part for part in stream if "Os" in part.to_json(warnings=False))
    report = assess(read())
    assert [(gap.kind, gap.call, gap.hides) for gap in report.gaps] == [("truncated", "c1", True)]
    assert [report.calls[0].stages[stage] for stage in ("aggregated", "result")] == ["missing", "not_due"]
    assert [layer.state for layer in report.layers[1:3]] == ["partial", "partial"]


def test_the_tool_that_answers_a_streamed_call_takes_its_id(tmp_path, read):
    with rootstep.record("t", tmp_path) as run:
        stream = run.tap(STREAMS["/chat/completions"])
        for part in stream:
            if part["choices"][0]["finish_reason"]:
                break
        run.tool(lambda city, password: "rain", name="weather")("Oslo", "hunter2")
    assert [(step.message, [call.id for call in step.calls]) for step in read().steps] == [
        ("Let me look.", []),
        ("", ["c1"]),
    ]


def test_whole_responses(tmp_path, read):
    message = {
        "role": "assistant",
        "content": "a",
        "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": "{}"}}],
    }
    blocks = [
        {"type": "thinking", "thinking": "hm"},
        {"type": "tool_use", "id": "c2", "name": "g", "input": {"x": 1}},
    ]
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": "b"}]},
        {**ITEM, "call_id": "c3"},
    ]
    with rootstep.record("t", tmp_path) as run:
        run.turn(openai.types.chat.ChatCompletion.construct(choices=[{"index": 0, "message": message}]))
        run.turn(anthropic.types.Message.construct(type="message", role="assistant", content=blocks))
        run.turn(openai.types.responses.Response.construct(object="response", output=output))
    assert [step.text for step in read().steps] == ["a\nf()", "hm\ng(x=1)", "b\nweather()"]


OUTPUT = [
    {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
    {"type": "mcp_call", "id": "m", "name": "find", "arguments": "{}", "output": "W-17", "server_label": "s"},
    {"type": "apply_patch_call", "id": "p", "call_id": "c", "operation": {"diff": "+x", "path": "a.py"}},
    {"type": "never_seen_before", "id": "n", "body": "W-18"},
]
WHOLE = {"object": "response", "id": "r1", "model": "m", "status": "completed", "output": OUTPUT}
EVENTS = [
    {"type": "response.created", "response": WHOLE | {"output": [], "status": "in_progress"}},
    *(
        {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
        for index, item in enumerate(OUTPUT)
        for stage in ("added", "done")
    ),
    {"type": "response.completed", "response": WHOLE},
]


def read_final_response(run, client):
    with run.tap(openai.OpenAI(**client).responses.stream(model="m", input="Go")) as stream:
        assert stream.get_final_response().id == "r1"


async def await_final_response(run, client):
    async with run.tap(openai.AsyncOpenAI(**client).responses.stream(model="m", input="Go")) as stream:
        assert (await stream.get_final_response()).id == "r1"


@pytest.mark.parametrize(
    "ask",
    [
        lambda run, client: run.turn(openai.types.responses.Response.construct(**WHOLE)),
        lambda run, client: list(run.tap(EVENTS)),
        read_final_response,
        lambda run, client: asyncio.run(await_final_response(run, client)),
    ],
    ids=["whole", "events", "final response", "awaited"],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_every_item_of_a_response_is_a_part_of_the_step_or_a_gap(server, tmp_path, read, ask):
    server.streams = {"/responses": EVENTS}
    with rootstep.record("t", tmp_path) as run:
        ask(run, server.client)
    (step,), (gap,) = read().steps, read().gaps
    assert step.text == 'Hm.\nfind()\napply_patch(diff="+x", path="a.py")\nW-17'
    assert (step.results[0].call, gap.step, gap.size, "never_seen_before" in gap.reason) == ("m", 0, 1, True)


def test_anthropics_hosted_tools_and_its_stop_reason(tmp_path, read):
    blocks = [
        {"type": "mcp_tool_use", "id": "m", "name": "find", "server_name": "s", "input": {"q": 1}},
        {"type": "mcp_tool_result", "tool_use_id": "m", "is_error": True, "content": "down"},
    ]
    events = [{"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(blocks)]
    with rootstep.record("t", tmp_path) as run:
        run.turn({"type": "message", "role": "assistant", "content": blocks, "stop_reason": "max_tokens"})
        list(run.tap([*events, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}]))
    found = [(step.text, step.results[0].status, step.stop) for step in read().steps]
    assert found == [("find(q=1)\ndown", "error", "length")] * 2


def test_a_failed_response_is_no_normal_turn(tmp_path, read):
    failed = WHOLE | {"output": [], "status": "failed", "error": {"code": "server_error", "message": "Busy."}}
    with rootstep.record("t", tmp_path) as run:
        run.turn(failed)
        list(run.tap([{"type": "response.failed", "response": failed}]))
    found = [(step.message, step.stop, step.results[0].error_code) for step in read().steps]
    assert found == [("Busy.", "error", "server_error")] * 2


SAID = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I have"}]}]
CANCELLED = WHOLE | {"output": SAID, "status": "cancelled"}
CHUNK = {"choices": [{"delta": {"content": "I have"}}]}
BUSY = {"error": {"message": "Busy.", "code": "overloaded"}}


@pytest.mark.parametrize(
    ("reply", "message", "code"),
    [
        (CANCELLED, "I have", "cancelled"),
        ([{"type": "response.cancelled", "response": CANCELLED}], "I have", "cancelled"),
        ([CHUNK, {"choices": [{"delta": {}, "finish_reason": "abort"}]}], "I have", None),
        ([CHUNK, BUSY], "I have\nBusy.", "overloaded"),
        (BUSY, "Busy.", "overloaded"),
        (BUSY | {"type": "error"}, "Busy.", "overloaded"),
        (TimeoutError("Too slow."), "Too slow.", "TimeoutError"),
    ],
)
def test_a_request_that_was_ended_for_the_model_is_no_normal_turn(tmp_path, read, reply, message, code):
    with rootstep.record("t", tmp_path) as run:
        list(run.tap(reply)) if isinstance(reply, list) else run.turn(reply)
    (step,) = read().steps
    assert (step.message, step.stop, read().gaps) == (message, "error", ())
    assert [result.error_code for result in step.results] == [code] * bool(code)


@pytest.mark.parametrize(
    ("reply", "gaps"),
    [
        (CANCELLED | {"status": "in_progress"}, ["truncated"]),
        (WHOLE | {"status": "queued", "output": []}, ["content_off"]),
        ([CHUNK], ["truncated"]),
        ([{"type": "response.output_text.delta", "delta": "I have"}], ["truncated"]),
        ([{"type": "content_block_delta", "delta": {"text": "I have"}}], ["truncated"]),
        (["I ", "have"], []),
    ],
)
def test_a_reply_that_has_not_ended_is_a_gap(tmp_path, read, reply, gaps):
    with rootstep.record("t", tmp_path) as run:
        list(run.tap(reply)) if isinstance(reply, list) else run.turn(reply)
    assert [gap.kind for gap in read().gaps] == gaps


def test_a_call_of_an_unknown_kind_keeps_its_fields(tmp_path, read):
    output = [
        {"type": "ferry_call", "id": "i", "call_id": "a", "status": "completed", "to": "Oslo", "seat_id": 4},
        {"type": "ferry_call_output", "call_id": "a", "berth": "B2"},
        {"type": "tram_call", "id": "b", "arguments": '{"line": 3}', "to": "Pier", "status": "cancelled"},
    ]
    with rootstep.record("t", tmp_path) as run:
        run.turn(WHOLE | {"output": output})
    (step,) = read().steps
    assert [call.arguments for call in step.calls] == [
        {"to": "Oslo", "seat_id": 4},
        {"line": 3, "to": "Pier"},
    ]
    assert [(r.text, r.status) for r in step.results] == [('{"berth": "B2"}', None), ("", "refused")]


def test_a_hosted_tools_result_is_hashed_like_any_content(tmp_path):
    with rootstep.record("t", tmp_path, content="hash") as run:
        run.turn(WHOLE)
    assert b"W-1" not in run.path.read_bytes()


def test_langchains_chunks_and_an_unknown_stream(tmp_path, read):
    chunk = pytest.importorskip("langchain_core.messages").AIMessageChunk
    pieces = [("weather", "c1", '{"city": "Os'), (None, None, 'lo"}')]
    calls = [chunk("", tool_call_chunks=[{"name": n, "id": i, "args": a, "index": 0}]) for n, i, a in pieces]
    with rootstep.record("t", tmp_path) as run:
        list(run.tap([chunk("Let me "), chunk("look."), *calls, chunk("", chunk_position="last")]))
        list(run.tap([{"piece": {"text": "Let me"}}, {"piece": {"text": "look."}}]))
    assert read().steps[0].text == 'Let me look.\nweather(city="Oslo")'
    assert [(gap.kind, gap.step, gap.size) for gap in read().gaps] == [("unknown_record", 1, 2)]
