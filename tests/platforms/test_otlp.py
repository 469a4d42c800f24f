import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rootstep import diagnose, read
from rootstep.links import link
from tests.platforms.agents import SECRET, WRONG_SPAN, WRONG_STEP, ago, payment, rootstep
from tests.spans.traces import otlp_request


@pytest.fixture
def spans():
    spans = ago(payment("genai", f"account DE-4471902 {SECRET}"), 1)
    Path("trace.json").write_text(json.dumps(otlp_request(spans)))
    return spans


def export(form, *paths):
    Path("out").unlink(missing_ok=True)
    rootstep("export", *paths, "--outcome", "failed", "--as", form, "--out", "out", "--no-twins", "-j1")
    return Path("out")


def assert_same(copy, run):
    phases = {mark.step: mark.phase for mark in diagnose(run).phases}
    used = link(run).dependencies()
    assert (copy.id, copy.task, copy.outcome, copy.gaps) == (run.id, run.task, run.outcome, run.gaps)
    assert [replace(s, declared=None) for s in copy.steps] == [replace(s, declared=None) for s in run.steps]
    for step, original in zip(copy.steps, run.steps, strict=True):
        declared = set(original.declared.depends_on if original.declared else ())
        assert set(step.declared.depends_on if step.declared else ()) == {*used[step.number], *declared}
    assert {number: copy.by_number[number].declared.phase for number in phases} == phases


@pytest.mark.parametrize("form", ["otlp", "otlp-json"])
def test_an_export_reads_back_with_its_steps_phases_and_dependencies(spans, form):
    Path("chat.json").write_text(
        '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "你好"}]'
    )
    copies = {run.id: run for run in read(export(form, "trace.json", "chat.json"))}
    for name in ("trace.json", "chat.json"):
        (run,) = read(name, outcome="failed")
        assert_same(copies[run.id], run)
    assert copies[spans[0].trace_id].by_number[WRONG_STEP].declared.phase == "latent"
    assert SECRET.encode() not in Path("out").read_bytes()


def test_the_stock_classes_decode_it(spans):
    request = ExportTraceServiceRequest.FromString(export("otlp", "trace.json").read_bytes())
    root, *steps = request.resource_spans[0].scope_spans[0].spans
    wrong = {pair.key: pair.value for pair in steps[WRONG_STEP].attributes}
    assert wrong["rootstep.error_phase"].string_value == "latent" and wrong["rootstep.critical"].bool_value
    assert steps[WRONG_STEP].links[-1].span_id.hex() == spans[WRONG_SPAN].span_id
    result = {pair.key: pair.value for pair in steps[WRONG_STEP + 1].attributes}
    assert WRONG_STEP in [
        value.int_value for value in result["rootstep.dependency_step_ids"].array_value.values
    ]
    assert steps[WRONG_STEP].span_id in [link.span_id for link in steps[WRONG_STEP + 1].links]
    assert len({step.span_id for step in steps}) == len(steps) and root.trace_id.hex() != spans[0].trace_id
    for step in steps:
        assert (len(step.trace_id), len(step.span_id), step.parent_span_id) == (16, 8, root.span_id)
        assert root.start_time_unix_nano <= step.start_time_unix_nano <= step.end_time_unix_nano


def test_what_a_backend_drops_or_cuts_is_no_crash(spans):
    request = json.loads(export("otlp-json", "trace.json").read_text())
    exported = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
    del exported[3]
    Path("dropped.json").write_text(json.dumps(request))
    (run,) = read("dropped.json")
    assert ("missing_span", 1) in [(gap.kind, gap.size) for gap in run.gaps]

    for value in (pair["value"] for span in exported for pair in span["attributes"]):
        value.update({key: text[:50] for key, text in value.items() if key == "stringValue"})
    Path("cut.json").write_text(json.dumps(request))
    (run,) = read("cut.json")
    assert "DE-4471920" in run.by_number[WRONG_STEP].text


@pytest.mark.parametrize("folder", ["step-log", "public/atif", "public/claude-code", "captured/langsmith"])
def test_real_runs_read_back(shared, folder):
    for file in sorted((shared / "traces" / folder).glob("*.json*"))[:3]:
        copies = {run.id: run for run in read(export("otlp", file))}
        runs = list(read(file, outcome="failed"))
        assert len(copies) == len(runs)
        for run in runs:
            assert_same(copies[run.id], run)
