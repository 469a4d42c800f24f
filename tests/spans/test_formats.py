"""The containers that spans come in, on small files."""

import base64
import json
import uuid
from datetime import UTC, datetime

import pytest

import rootstep
from rootstep.readers.formats import langfuse, langsmith, mlflow
from rootstep.readers.spans import OtlpError, build_runs, decode_json, decode_protobuf
from tests.spans.traces import (
    BOOKING,
    Trace,
    any_value,
    booking,
    hidden,
    otlp_request,
    said,
    scored_run,
)


def write(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def read_one(path, **options):
    (run,) = rootstep.read(path, **options)
    return run


def moment(time_ns):
    return datetime.fromtimestamp(time_ns / 1e9, UTC).isoformat()


def test_otlp_lines_may_split_and_repeat_a_trace(tmp_path):
    spans = booking().spans
    run = read_one(write(tmp_path / "t.jsonl", *map(otlp_request, (spans[4:], spans[:5]))))
    assert (said(run), run.format, run.gaps) == (BOOKING, "otlp", ())


def test_otlp_logs_join_the_spans_beside_them(tmp_path):
    trace = Trace()
    chat = trace.span("chat", {"gen_ai.operation.name": "chat"})
    bodies = {"gen_ai.user.message": {"content": "Hello"}, "gen_ai.choice": {"message": {"content": "Hi"}}}
    records = [
        {"traceId": chat.trace_id.upper(), "spanId": chat.span_id, "eventName": name, "body": any_value(body)}
        for name, body in bodies.items()
    ]
    spans = write(tmp_path / "traces.jsonl", otlp_request(trace.spans))
    assert {kind for kind, _ in hidden(read_one(spans))} == {"content_off"}
    logs = write(tmp_path / "logs.jsonl", {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    for path in (spans, logs, tmp_path):
        assert said(read_one(path)) == [("user", "Hello"), ("agent", "Hi")]


def test_a_malformed_span_costs_only_itself(tmp_path):
    request = otlp_request(booking().spans)
    request["resourceSpans"][0]["scopeSpans"][0]["spans"][2]["startTimeUnixNano"] = "soon"
    assert decode_json(request).rejected == 1
    run = read_one(write(tmp_path / "t.json", request))
    assert said(run) == BOOKING
    assert "bad_record" in {gap.kind for gap in run.gaps}


def test_what_is_no_request_is_refused():
    with pytest.raises(OtlpError):
        decode_json({"resourceSpans": [3]})
    with pytest.raises(OtlpError):
        decode_protobuf(b"\n\xff\xff")


def test_protobuf_logs_decode():
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

    request = LogsData()
    record = request.resource_logs.add().scope_logs.add().log_records.add(trace_id=b"\xab" * 16)
    record.event_name = "gen_ai.user.message"
    record.body.kvlist_value.values.add(key="content").value.string_value = "Hello"
    (found,) = decode_protobuf(request.SerializeToString(), "logs").logs
    assert (found.trace_id, found.name, found.body) == (
        "ab" * 16,
        "gen_ai.user.message",
        {"content": "Hello"},
    )


def observations():
    return [
        {
            "id": span.span_id,
            "traceId": "t1",
            "parentObservationId": span.parent_id,
            "name": span.name,
            "type": span.attributes.get("langfuse.observation.type", "span").upper(),
            "startTime": moment(span.start_ns),
            "endTime": moment(span.end_ns),
            "input": span.attributes.get("langfuse.observation.input"),
            "output": span.attributes.get("langfuse.observation.output"),
            "level": "ERROR" if span.failed else "DEFAULT",
        }
        for span in booking("langfuse").spans
    ][::-1]


def exported(observation):
    times = {
        key: observation[key].replace("T", " ").removesuffix("+00:00") for key in ("startTime", "endTime")
    }
    return {key: "" if value is None else value for key, value in observation.items()} | times


@pytest.mark.parametrize(
    "container",
    [
        lambda found: [{"trace": {"id": "t1", "observations": found}, "observations": found}],
        lambda found: [{"observations": found, "scores": []}],
        lambda found: [{"id": "t1", "observations": found}],
        lambda found: [{"data": found, "meta": {}}],
        lambda found: [{"data": found[:3], "meta": {"cursor": "x"}}, {"data": found[3:], "meta": {}}],
        lambda found: [found],
        lambda found: list(map(exported, found)),
    ],
)
def test_langfuse_containers(tmp_path, container):
    run = read_one(write(tmp_path / "t.json", *container(observations())))
    assert (said(run), run.format, run.gaps) == (BOOKING, "langfuse", ())
    assert run.steps[5].results[0].status == "error"


@pytest.mark.parametrize(
    "metas", [({"cursor": "x"}, {}), ({"page": 1, "totalPages": 2}, {"page": 2, "totalPages": 2})]
)
def test_a_run_that_straddles_pages_is_whole_only_after_the_last(tmp_path, metas):
    found = observations()
    write(tmp_path / "page1.json", {"data": found[:3], "meta": metas[0]})
    partial = read_one(tmp_path)
    assert (("incomplete_pagination", None) in hidden(partial), partial.capture.query) == (True, None)
    write(tmp_path / "page2.json", {"data": found[3:], "meta": metas[1]})
    run = read_one(tmp_path)
    assert (said(run), run.gaps, run.capture.query) == (BOOKING, (), "all pages")


@pytest.mark.parametrize(("rules", "gaps"), [("You book seats.", []), ("Rule. " * 33 + "An", ["truncated"])])
def test_langfuse_metadata_with_dotted_keys(tmp_path, rules, gaps):
    found = [observation for observation in observations() if observation["type"] == "GENERATION"][-1]
    found["input"] = [{"role": "user", "content": "Book it."}]
    found["output"] = {"role": "assistant", "content": "Booked."}
    found["metadata"] = {
        "attributes.gen_ai.system_instructions": rules,
        "attributes.gen_ai.agent.name": "clerk",
        "scope.name": "pydantic-ai",
    }
    run = read_one(write(tmp_path / "t.json", {"data": [found], "meta": {}}))
    assert (said(run)[0], run.steps[-1].agent) == (("system", rules), "clerk")
    assert [gap.kind for gap in run.gaps if gap.hides] == gaps


def test_a_langfuse_download_without_content_is_undetermined(tmp_path):
    bare = [observation | {"input": None, "output": None} for observation in observations()]
    run = read_one(write(tmp_path / "t.json", {"trace": {"id": "t1"}, "observations": bare}))
    assert {kind for kind, _ in hidden(run)} == {"content_off"}
    assert rootstep.diagnose(run).verdict == "undetermined"


def test_a_truncation_marker_in_a_result_is_a_gap_at_that_step(tmp_path):
    trace = Trace().act("", "read", {}, "port: 54[TRUNCATED: Field exceeded size limit]")
    trace.act("", "connect", {"port": 5499}, "refused", failed=True).say("Done.")
    diagnosis = rootstep.diagnose(read_one(write(tmp_path / "t.json", otlp_request(trace.spans))))
    assert ("truncated", 3) in [(gap.kind, gap.step) for gap in diagnosis.coverage.gaps]
    assert not any(finding.absence for error in diagnosis.errors for finding in error.findings)


def test_langfuse_outcomes_come_from_a_named_score():
    scores = [{"name": "correct", "value": 0, "subject": {"kind": "trace", "id": "t1"}}]
    found = langfuse.spans_from(observations(), scores=scores)
    unnamed, named = scored_run(found), scored_run(found, "correct")
    assert (unnamed.outcome, named.outcome, named.score) == ("unknown", "failed", 0)


def posts_and_patches():
    spans = booking("langsmith").spans
    posts = [
        {
            "id": span.span_id,
            "trace_id": spans[0].span_id,
            "parent_run_id": span.parent_id,
            "name": span.name,
            "run_type": span.attributes.get("langsmith.span.kind", "chain"),
            "start_time": moment(span.start_ns),
            "inputs": span.attributes.get("langsmith.inputs"),
            "outputs": {},
        }
        for span in spans
    ]
    patches = [
        {
            "id": span.span_id,
            "end_time": moment(span.end_ns),
            "outputs": span.attributes.get("langsmith.outputs"),
        }
        for span in spans
    ]
    return posts, patches


def merged(posts, patches):
    return [post | patch for post, patch in zip(posts, patches, strict=True)]


def tree(posts, patches):
    root, *children = ({**run, "trace_id": None, "parent_run_id": None} for run in merged(posts, patches))
    return [root | {"child_runs": children}]


@pytest.mark.parametrize(
    "container",
    [
        merged,
        tree,
        lambda *both: [merged(*both)],
        lambda *both: [{"runs": merged(*both), "cursors": {"next": None}}],
        lambda *both: [{"run_id": run.pop("id"), **run} for run in merged(*both)],
        lambda posts, patches: [{"patch": patches}, {"post": posts}],
        lambda posts, patches: (
            [{"operation": "post", **p} for p in posts] + [{"operation": "patch", **p} for p in patches]
        ),
    ],
)
def test_langsmith_containers(tmp_path, container):
    run = read_one(write(tmp_path / "t.json", *container(*posts_and_patches())))
    assert (said(run), run.format, run.gaps) == (BOOKING, "langsmith", ())


def test_platform_exports_in_two_files_are_one_run(tmp_path):
    posts, patches = posts_and_patches()
    records = [post | patch for post in posts for patch in patches if patch["id"] == post["id"]]
    for name, found in (("langsmith", records), ("langfuse", observations())):
        write(tmp_path / f"{name}-1.jsonl", *found[:3])
        write(tmp_path / f"{name}-2.jsonl", *found[3:])
    assert [said(run) for run in rootstep.read(tmp_path)] == [BOOKING] * 2


def test_a_langsmith_run_without_its_closing_patch_is_a_gap(tmp_path):
    posts, patches = posts_and_patches()
    run = read_one(write(tmp_path / "t.json", {"post": posts[:5], "patch": patches[1:4]}))
    assert (hidden(run), run.outcome) == ([("unfinished", 4)], "unknown")
    assert [result.status for step in run.steps for result in step.results] == [None]


def test_the_langsmith_clients_values_are_read():
    identity = uuid.uuid4()
    record = {
        "id": identity,
        "run_type": "llm",
        "start_time": datetime.now(UTC),
        "end_time": datetime.now(UTC),
        "inputs": {"prompts": ["System: Be brief.\nHuman: Hello"]},
        "outputs": {"generations": [[{"text": "Hi"}]]},
        "feedback_stats": {"correct": {"avg": 1.0}},
    }
    found = langsmith.spans_from([record])
    (run,) = build_runs(found, "test", complete=False)
    assert (run.id, scored_run(found, "correct").outcome, hidden(run)) == (
        str(identity),
        "succeeded",
        [("incomplete_pagination", None)],
    )
    assert said(run) == [("system", "Be brief."), ("user", "Hello"), ("agent", "Hi")]


def test_mlflow_traces(tmp_path):
    def encoded(span_id):
        return span_id and base64.b64encode(bytes.fromhex(span_id)).decode()

    spans = booking("mlflow").spans
    records = [
        {
            "span_id": encoded(span.span_id),
            "parent_span_id": encoded(span.parent_id),
            "name": span.name,
            "start_time_unix_nano": span.start_ns,
            "end_time_unix_nano": span.end_ns,
            "status": {"code": "STATUS_CODE_ERROR" if span.failed else "STATUS_CODE_OK"},
            "attributes": span.attributes,
        }
        for span in spans
    ]
    assessments = [{"assessment_name": "correct", "feedback": {"value": False}}]
    trace = {
        "info": {"trace_id": "tr-1", "state": "OK", "assessments": assessments},
        "data": {"spans": records},
    }
    run = read_one(write(tmp_path / "t.json", trace))
    assert (said(run), run.id, run.outcome, run.gaps) == (BOOKING, "tr-1", "unknown", ())
    assert run.steps[2].span_id == spans[1].span_id
    assert scored_run(mlflow.spans_from([trace]), "correct").outcome == "failed"
