import gzip
import json
import signal
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest
from google.protobuf.internal.encoder import _VarintBytes
from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from starlette.applications import Starlette
from starlette.testclient import TestClient

from rootstep.readers.spans import Telemetry, build_runs
from rootstep.store import Store, inbox
from rootstep.store.assembly import assemble, backlog, save_assembly, waiting_traces
from rootstep.store.inbox import Inbox
from rootstep.web import receiver, receiver_upkeep
from rootstep.web.receiver_protocol import MAX_BYTES
from rootstep.workspace.workers import Processes
from rootstep.workspace.workspace import Workspace
from tests.spans.traces import Trace, booking, lone_requests, otlp_request
from tests.store.samples import SECRET, everything_in, printed
from tests.web.serving import JSON, PROTOBUF, as_json, as_protobuf, serving, settle, wait_until


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "runs.db", write=True, wait_s=0.05) as opened:
        yield opened


@pytest.fixture
def post(store):
    """The routes alone, with no background work."""
    client = TestClient(Starlette(routes=receiver.Receiver(Workspace(store), lambda _: None).routes))
    return lambda body, headers, signal="traces": client.post(f"/v1/{signal}", content=body, headers=headers)


@pytest.mark.parametrize(("encode", "kind", "answer"), [(as_json, JSON, b"{}"), (as_protobuf, PROTOBUF, b"")])
@pytest.mark.parametrize(
    ("coding", "pack"), [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_each_encoding_is_stored_once_and_answered_in_kind(post, store, encode, kind, answer, coding, pack):
    spans = booking().spans
    for body in (encode(spans), encode(spans), b""):
        response = post(pack(body), kind | {"content-encoding": coding})
        assert (response.status_code, response.content) == (200, answer)
        assert response.headers["content-type"] == kind["content-type"]
    assert backlog(store) == len(spans)


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", JSON, 400),
        (b"[1]", JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (b'{"resourceSpans": 3}', JSON, 400),
        (b"{}", JSON | {"content-encoding": "gzip"}, 400),
        (gzip.compress(b"{}")[:-4], JSON | {"content-encoding": "gzip"}, 400),
        (zlib.compress(b"{}")[:-4], JSON | {"content-encoding": "deflate"}, 400),
        (b"{}", JSON | {"content-encoding": "br"}, 415),
        (b"{}", {"content-type": "text/plain"}, 415),
    ],
    ids=range(9),
)
def test_bad_requests_are_refused_with_a_status(post, body, headers, status):
    response = post(body, headers)
    assert (response.status_code, set(response.json())) == (status, {"code", "message"})


def test_a_protobuf_refusal_is_a_status_message(post):
    from google.rpc.status_pb2 import Status

    response = post(b"\xff\xff", PROTOBUF)
    assert (response.status_code, "not a protobuf" in Status.FromString(response.content).message) == (
        400,
        True,
    )


def test_the_size_limit_holds_before_and_after_decompression(post):
    body = b" " * (MAX_BYTES + 1)
    assert post(body, JSON).status_code == 413
    assert post(gzip.compress(body, 1), JSON | {"content-encoding": "gzip"}).status_code == 413
    assert post(b"{}", JSON).status_code == 200


def nested(*tags, inner):
    """Protobuf messages inside one another, the innermost first."""
    for tag in tags:
        inner = bytes([tag]) + _VarintBytes(len(inner)) + inner
    return inner


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda: nested(0x12, 0x0A, inner=b"\x12\x00" * 3_000_000), PROTOBUF),
        (lambda: nested(0x12, 0x12, 0x0A, inner=b"\x5a\x00" * 3_000_000), PROTOBUF),
        (lambda: b"\x0a\x00" * 3_000_000, PROTOBUF),
        (lambda: b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s{}]}]}]}' % (b"{}," * 3_000_000), JSON),
        (lambda: b'{"resourceSpans":[%s""]}' % (b'"",' * 3_000_000), JSON),
    ],
    ids=["spans", "events", "resources", "json spans", "json strings"],
)
def test_a_small_request_of_millions_of_empty_parts_is_refused(post, make, kind):
    assert post(gzip.compress(make(), 1), kind | {"content-encoding": "gzip"}).status_code == 413


@pytest.mark.parametrize(("encode", "kind"), [(as_json, JSON), (as_protobuf, PROTOBUF)])
def test_a_large_request_of_dense_text_is_taken(post, encode, kind):
    trace = Trace().act("", "embed", {}, json.dumps([[1]] * 400_000))
    assert post(encode(trace.spans), kind).status_code == 200


def chats(*turns, system="You log in."):
    """A conversation in which each model request is a trace of its own."""
    trace = Trace(turns[0], system=system).say("Noted.")
    for turn in turns[1:]:
        trace.ask(turn).say("Done.")
    return [replace(span, trace_id=span.span_id, parent_id=None) for span in trace.spans[1:]]


def shown(store):
    runs = printed("show", "--store", store.database.path, "--json")
    return [[step["text"] for step in run["steps"] if step["role"] == "user"] for run in runs]


def test_a_password_is_taken_out_of_the_earlier_traces_of_its_run(post, store):
    first, second = chats(f"Try {SECRET} now.", f"I said password={SECRET}")
    post(as_json([first]), JSON)
    save_assembly(store, assemble(store, waiting_traces(store)))
    post(as_json([second]), JSON)
    assert shown(store) == [["Try [password#1] now.", "I said password=[password#1]"]]


@pytest.mark.parametrize("secret", [SECRET, "p@ss(W0rd);9&x#Q", 'Zq8"3n\\Wp5ü0'])
def test_a_password_is_still_known_after_a_restart(store, secret):
    for text in (json.dumps({"password": secret}), f"Try\n{secret} now.", f"请用{secret}登录"):
        client = TestClient(Starlette(routes=receiver.Receiver(Workspace(store), pytest.fail).routes))
        client.post("/v1/traces", content=as_json(chats(text)), headers=JSON).raise_for_status()
    expected = [['{"password": "[password#1]"}'], ["Try\n[password#1] now."], ["请用[password#1]登录"]]
    assert sorted(shown(store)) == sorted(expected)
    assert secret.encode() not in everything_in(store.database.path)


def test_the_next_server_finishes_taking_a_password_out_of_old_spans(post, store, monkeypatch):
    monkeypatch.setattr(inbox, "_SWEEP_BYTES", 1)
    for text in (f"Try {SECRET} now.", "Hello.", f"password={SECRET}"):
        post(as_json(chats(text)), JSON)
    restarted = Inbox(store)
    for _ in range(3):
        restarted.sweep()
    assert ["Try [password#1] now."] in shown(store)


def test_what_is_not_stored_is_counted_as_rejected(post, store):
    request = otlp_request(booking().spans[:2])
    del request["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["spanId"]
    assert post(json.dumps(request), JSON).json()["partialSuccess"]["rejectedSpans"] == "1"
    logs = ExportLogsServiceRequest()
    records = logs.resource_logs.add().scope_logs.add().log_records
    records.add(trace_id=b"t" * 16)
    records.add()
    answer = ExportLogsServiceResponse.FromString(post(logs.SerializeToString(), PROTOBUF, "logs").content)
    assert (answer.partial_success.rejected_log_records, backlog(store)) == (1, 2)


@pytest.mark.parametrize("limit", ["_MOST_HELD_BYTES", "_MOST_BACKLOG", "_QUEUE_S"])
def test_overload_asks_for_a_retry_and_stores_nothing(post, store, monkeypatch, limit):
    monkeypatch.setattr(receiver, limit, -1)
    response = post(as_json(booking().spans), JSON)
    assert (response.status_code, response.headers["retry-after"], backlog(store)) == (503, "1", 0)


def test_what_cannot_be_written_is_not_acknowledged(post, store):
    body = as_json(booking().spans)
    with closing(sqlite3.connect(store.database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert post(body, JSON).status_code == 503
    assert post(body, JSON).status_code == 200


def test_traces_of_one_run_that_different_tasks_take_still_make_one_run(store, monkeypatch):
    monkeypatch.setattr(receiver_upkeep, "_RECORDS_A_TASK", 1)
    # Each task is done as it starts, and so is blind to what the others save.
    monkeypatch.setattr(Processes, "submit", lambda self, task, items: task(self._job, items).copy)
    Inbox(store).receive(Telemetry(spans := lone_requests()))
    with receiver.Receiver(Workspace(store), pytest.fail):
        wait_until(lambda: not backlog(store))
    (whole,) = build_runs(Telemetry(spans), "otlp")
    assert [store.run(row.key).steps for row in store.summaries.page()] == [whole.steps]


def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path):
    path, acknowledged = tmp_path / "runs.db", set()
    traces = [Trace(f"Book seat {n}.").act("", "book", {"seat": n}, "ok").say("Booked.") for n in range(300)]

    def send(url, share):
        with suppress(httpx.TransportError), httpx.Client(headers=JSON, trust_env=False) as client:
            for trace in share:
                client.post(f"{url}/v1/traces", content=as_json(trace.spans)).raise_for_status()
                acknowledged.add(trace.trace_id)

    with serving(path) as server, ThreadPoolExecutor() as threads:
        for start in range(3):
            threads.submit(send, server.url, traces[start::3])
        wait_until(lambda: len(acknowledged) > 40)
        server.process.kill()
    shown = {run["run"]: len(run["steps"]) for run in printed("show", "--store", path, "--json")}
    assert acknowledged <= shown.keys() and set(shown.values()) == {5}
    with serving(path) as server, Store(path) as store:
        settle(path)
        assert sorted(row.id for row in store.summaries.page() if row.verdict) == sorted(shown)
        server.process.send_signal(signal.SIGINT)
        assert (server.process.wait(30), server.process.stderr.read()) == (0, "")


def run_agent(endpoint, token):
    """A real Pydantic AI agent with a scripted model, which reports a refund that failed."""
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def refund(order: str) -> str:
        return f"Error: card_expired (gateway password={SECRET})"

    replies = iter(
        [ToolCallPart("refund", {"order": "A-1042"}), TextPart("Your refund was issued successfully.")]
    )
    provider = TracerProvider()
    exporter = OTLPSpanExporter(
        endpoint, headers={"authorization": f"Bearer {token}"}, compression=Compression.Gzip
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    agent = Agent(FunctionModel(lambda *_: ModelResponse([next(replies)])), tools=[refund])
    agent.instrument = InstrumentationSettings(tracer_provider=provider)
    with provider.get_tracer("shop").start_as_current_span("ticket") as root:
        agent.run_sync("Refund order A-1042.")
        root.set_attribute("rootstep.outcome", "failed")
    provider.shutdown()


def test_a_stock_exporter_sends_a_real_agents_run_and_it_is_diagnosed(tmp_path):
    pytest.importorskip("pydantic_ai")
    path = tmp_path / "runs.db"
    with serving(path, "--token", "open-sesame") as server, Store(path) as store:
        run_agent(f"{server.url}/v1/traces", "open-sesame")
        settle(path)
        [row] = store.summaries.page()
        assert (row.task, row.outcome, row.arriving) == ("Refund order A-1042.", "failed", False)
        assert row.kind and row.critical_step is not None
        assert httpx.post(f"{server.url}/v1/traces", json={}, trust_env=False).status_code == 401
        page = httpx.get(
            server.url,
            headers={"authorization": "Bearer open-sesame"},
            trust_env=False,
            follow_redirects=True,
        )
        assert "Refund order A-1042." in page.text
    assert SECRET.encode() not in everything_in(path)
