import json
from pathlib import Path

import pytest

from tests.platforms.agents import SECRET, WRONG_SPAN, WRONG_STEP, ago, payment, rootstep
from tests.platforms.servers import Langfuse
from tests.spans.traces import otlp_request

current = pytest.mark.parametrize("server", ["langfuse", "langsmith"], indirect=True)
langfuse = pytest.mark.parametrize("server", ["langfuse"], indirect=True)
langsmith = pytest.mark.parametrize("server", ["langsmith"], indirect=True)


def pulled(server, *options, **payment_options):
    """Pulls one failed run, and gives the id of the span at fault."""
    spans = ago(payment(server.name, **payment_options), 2)
    server.add(spans, {"outcome": 0})
    rootstep("pull", server.name, "--store", "runs.db", *options)
    server.requests.clear()
    return server.span_id(spans[WRONG_SPAN])


def push(server, *options, status=0):
    return rootstep("push", server.name, "--store", "runs.db", "-j1", *options, status=status)


def test_the_diagnosis_goes_to_the_critical_span_once(server):
    wrong_span = pulled(server)
    assert push(server).output.endswith(f"at {server.url}: 1 new.\n")
    ((span, verdict, comment),) = server.notes()
    assert span == wrong_span and verdict in ("located", "suspected")
    assert f"at step {WRONG_STEP}" in comment and "DE-4471902" in comment

    server.requests.clear()
    assert "1 unchanged" in push(server).output
    assert not server.writes()


def test_a_changed_diagnosis_replaces_the_earlier(server):
    wrong_span = pulled(server)
    push(server)
    assert "1 updated" in push(server, "--outcome", "unknown").output
    ((span, _, comment),) = server.notes()
    assert span == wrong_span and "outcome unknown" in comment

    assert "1 updated" in push(server, "--pass-at", "0").output
    assert [note[:2] for note in server.notes()] == [(None, "no_fault_found")]
    push(server)
    assert [note[0] for note in server.notes()] == [wrong_span]


@current
def test_reads_that_lag_behind_writes_make_no_duplicate(server):
    pulled(server)
    server.lagging = True
    push(server)
    push(server, "--outcome", "unknown")
    ((_, _, comment),) = server.notes()
    assert "outcome unknown" in comment


@current
def test_only_redacted_text_leaves_even_from_an_unredacted_store(server):
    pulled(server, "--no-redact", invoice=f"account DE-4471902 {SECRET}")
    assert SECRET in rootstep("show", "--store", "runs.db", "--no-redact").output
    push(server, "--no-redact")
    assert "DE-4471902 [" in server.notes()[0][2]
    assert SECRET[:12] not in repr(server.requests)


@current
def test_a_dry_run_shows_what_a_push_sends_and_needs_no_key(server, monkeypatch):
    wrong_span = pulled(server)
    with monkeypatch.context() as keyless:
        keyless.delenv(server.key_variable)
        shown, line = push(server, "--dry-run").output, json.loads(push(server, "--dry-run", "--json").stdout)
    assert not server.requests
    assert f"at {server.url}, trace " in shown and wrong_span in shown and "Nothing was sent" in shown
    push(server)
    assert server.notes() == [(line["span"], line["value"], line["comment"])]
    assert all(part in shown for part in line["comment"].splitlines())


@langfuse
def test_runs_do_not_slip_to_another_server(server, monkeypatch):
    pulled(server)
    other = Langfuse()
    try:
        monkeypatch.setenv("LANGFUSE_BASE_URL", other.url)
        assert "Say where to push with --url" in push(server, status=2).stderr
        assert not other.requests
        push(server, "--url", other.url)
        assert len(other.notes()) == 1
    finally:
        other.stop()


@langfuse
def test_files_are_pushed_by_their_spans_and_others_passed_over(server):
    spans = ago(payment("langfuse"), 1)
    Path("trace.json").write_text(json.dumps(otlp_request(spans)))
    Path("chat.json").write_text(
        '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hi"}]'
    )
    result = rootstep("push", "langfuse", "trace.json", "chat.json", "--outcome", "failed", "-j1")
    assert "passed over 1 run with no trace on langfuse" in result.stderr
    assert [note[0] for note in server.notes()] == [spans[WRONG_SPAN].span_id]
    assert "no run has a trace on langfuse" in rootstep("push", "langfuse", "chat.json", status=2).stderr


@langfuse
def test_scores_go_in_batches_and_a_rejected_one_is_an_error(server):
    for _ in range(5):
        pulled(server)
    push(server)
    assert (len(server.writes()), len(server.notes())) == (1, 5)
    rejection = 207, {"accepted": 4, "rejected": 1, "errors": [{"message": "no"}]}
    server.intercept = lambda request: rejection if request.method == "POST" else None
    assert "rejected 1 of 5 scores" in push(server, "--outcome", "unknown", status=2).stderr


@langsmith
def test_feedback_goes_to_the_project_pulled_from_unsampled_and_without_longer_retention(server, monkeypatch):
    server.project = "billing / eu"
    pulled(server, "--project", server.project)
    monkeypatch.setenv("LANGSMITH_TRACING_SAMPLING_RATE", "0")
    push(server)
    (feedback,) = server.feedback.values()
    assert feedback["extend_trace_retention"] is False


@langsmith
def test_a_deleted_trace_costs_only_itself(server):
    pulled(server)
    server.runs.clear()
    pulled(server)
    result = push(server, status=3)
    assert "has no trace" in result.stderr and "1 new, 1 missing" in result.stdout
