"""Against MLflow's real server, which is started once. Each test has an experiment of its own."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rootstep import read
from tests.platforms.agents import PAYMENT, SECRET, WRONG_SPAN, ago, next_turn, payment, rootstep, stored
from tests.platforms.servers import Langfuse
from tests.spans.traces import Trace, otlp_request, said


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        script = Path(__file__).with_name("mlflow_server.py")
        process = subprocess.Popen(
            [sys.executable, "-P", script, str(descriptor), folder], pass_fds=[descriptor], cwd=folder
        )
    try:
        # The socket listens already, so the first request waits for the server and no polling is needed.
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
            yield client
    finally:
        process.kill()
        process.wait()


class Experiment:
    def __init__(self, http, name):
        self.http, self.name = http, name
        self.id = self.post("/api/2.0/mlflow/experiments/create", json={"name": name}).json()["experiment_id"]

    def post(self, path, **request):
        return self.http.post(path, **request).raise_for_status()

    def send(self, content):
        headers = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": self.id}
        self.post("/v1/traces", content=content, headers=headers)

    def add(self, spans, **scores):
        request = ExportTraceServiceRequest()
        scope = request.resource_spans.add().scope_spans.add()
        for span in spans:
            sent = scope.spans.add(
                trace_id=bytes.fromhex(span.trace_id),
                span_id=bytes.fromhex(span.span_id),
                parent_span_id=bytes.fromhex(span.parent_id or ""),
                name=span.name,
                start_time_unix_nano=span.start_ns,
                end_time_unix_nano=span.end_ns,
            )
            for key, value in span.attributes.items():
                sent.attributes.add(key=key).value.string_value = value
        self.send(request.SerializeToString())
        trace = f"tr-{spans[0].trace_id}"
        for name, value in scores.items():
            self.assess(trace, name, value)
        return trace

    def assess(self, trace, name, value):
        assessment = {
            "trace_id": trace,
            "assessment_name": name,
            "feedback": {"value": value},
            "source": {"source_type": "HUMAN", "source_id": "ann"},
        }
        self.post(f"/api/3.0/mlflow/traces/{trace}/assessments", json={"assessment": assessment})

    def notes(self, trace):
        info = self.http.get(f"/api/3.0/mlflow/traces/{trace}").json()["trace"]["trace_info"]
        return [a for a in info.get("assessments", ()) if a["assessment_name"] == "rootstep"]

    def pull(self, *options, status=0):
        return rootstep(
            "pull", "mlflow", "--project", self.name, "--store", "runs.db", *options, status=status
        )


@pytest.fixture
def experiment(http, request, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(http.base_url))
    # The client is imported while the server is still starting.
    pytest.importorskip("mlflow")
    return Experiment(http, request.node.name)


def push(*options, status=0):
    return rootstep("push", "mlflow", "--store", "runs.db", "-j1", *options, status=status)


def test_every_page_is_pulled_with_the_named_assessment(experiment, monkeypatch):
    monkeypatch.setattr("rootstep.platforms.mlflow._TRACES_A_PAGE", 2)
    ids = [experiment.add(ago(payment("mlflow"), 1 + 10 * n), correct=n % 2 == 1) for n in range(5)]
    environment = dict(os.environ)
    assert "2 new" in experiment.pull("--score", "correct", "--since", "12h").output
    assert "3 new, 0 changed, 2 unchanged" in experiment.pull("--score", "correct").output
    assert [stored()[id].outcome for id in ids] == ["failed", "succeeded", "failed", "succeeded", "failed"]
    assert all(said(run) == PAYMENT and not run.gaps for run in stored().values())
    assert dict(os.environ) == environment


def test_a_conversation_over_two_pages_is_one_run(experiment, monkeypatch):
    monkeypatch.setattr("rootstep.platforms.mlflow._TRACES_A_PAGE", 1)
    first = Trace("Where is my order?", "mlflow").say("Which order?")
    id = experiment.add(ago(first, 2))
    experiment.add(ago(next_turn(first, "Order 12.", "It ships today."), 1))
    experiment.pull()
    assert {id: len(run.steps) for id, run in stored().items()} == {id: 5}


def test_the_assessment_is_made_once_updated_and_moved(experiment):
    spans = ago(payment("mlflow", f"account DE-4471902 {SECRET}"), 1)
    trace = experiment.add(spans, outcome=0)
    experiment.pull("--no-redact")
    push("--dry-run")
    assert experiment.notes(trace) == []

    assert "1 new" in push("--no-redact").output
    assert "1 unchanged" in push().output
    (note,) = experiment.notes(trace)
    assert note["span_id"] == spans[WRONG_SPAN].span_id and note["metadata"]["critical_step"] == "4"
    assert "DE-4471902" in note["rationale"] and SECRET[:12] not in json.dumps(note)

    assert "1 updated" in push("--outcome", "unknown").output
    (updated,) = experiment.notes(trace)
    assert updated["assessment_id"] == note["assessment_id"] and "outcome unknown" in updated["rationale"]

    experiment.assess(trace, "rootstep", "a person's own")
    Path("outcomes.csv").write_text(f"run,outcome\n{trace},succeeded\n")
    push("--outcomes", "outcomes.csv")
    notes = {(note.get("span_id") or None, note["feedback"]["value"]) for note in experiment.notes(trace)}
    assert notes == {(None, "no_fault_found"), (None, "a person's own")}


def test_a_run_from_an_otlp_file_finds_its_trace_or_is_named(experiment):
    sent, unsent = ago(payment("mlflow"), 1), ago(payment("mlflow"), 2)
    trace = experiment.add(sent)
    Path("traces.json").write_text(json.dumps(otlp_request(sent + unsent)))
    result = rootstep("push", "mlflow", "traces.json", "--outcome", "failed", "-j1", status=3)
    assert f"has no trace `{unsent[0].trace_id}`" in result.stderr and len(experiment.notes(trace)) == 1


def test_a_trace_that_mlflow_recorded_pulls_as_its_file_reads(experiment, shared):
    from mlflow.entities import Trace as MlflowTrace

    file = shared / "traces/captured/mlflow/db_fail.mlflow.json"
    request = ExportTraceServiceRequest()
    spans = MlflowTrace.from_json(file.read_text()).data.spans
    request.resource_spans.add().scope_spans.add().spans.extend(span.to_otel_proto() for span in spans)
    experiment.send(request.SerializeToString())
    experiment.pull()
    (pulled,), (recorded,) = stored().values(), read(file)
    assert [replace(step, cost=None) for step in pulled.steps] == [
        replace(s, cost=None) for s in recorded.steps
    ]


def test_a_real_backend_takes_the_otlp_export(experiment):
    Path("trace.json").write_text(json.dumps(otlp_request(ago(payment("genai"), 1))))
    experiment.send(
        rootstep("export", "trace.json", "--as", "otlp", "--outcome", "failed", "-j1").stdout_bytes
    )
    experiment.pull()
    (run,) = stored().values()
    assert run.by_number[4].declared.phase == "latent" and 4 in run.by_number[5].declared.depends_on


def test_what_is_not_there_is_named(experiment):
    assert "it has no trace `tr-0`" in experiment.pull("--trace", "tr-0", status=2).stderr
    result = rootstep("pull", "mlflow", "--project", "nope", "--store", "runs.db", status=2)
    assert "has no experiment `nope`" in result.stderr


def test_no_address_a_dead_server_and_a_wrong_key_are_one_line_each(monkeypatch):
    def failure(*options):
        (line,) = rootstep("pull", "mlflow", "--store", "runs.db", *options, status=2).output.splitlines()
        return line

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "wrong-zebra")
    assert "set MLFLOW_TRACKING_URI" in failure()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        line = failure("--url", f"http://ann:hunter2@{address}")
    assert line == f"rootstep: MLflow at http://{address} cannot be reached"
    gateway = Langfuse()  # It refuses all but its own key, and quotes what it was sent.
    try:
        assert "MLFLOW_TRACKING_TOKEN" in (line := failure("--url", gateway.url)) and "zebra" not in line
        gateway.is_allowed, gateway.intercept = lambda _: True, lambda _: (401, "Not authenticated")
        assert "refused the credentials (401 Unauthorized)" in failure("--url", gateway.url)
    finally:
        gateway.stop()
    assert list(Path().iterdir()) == []
