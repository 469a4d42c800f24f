import json
import sys

import pytest

from rootstep.readers.logs import archive
from tests.readers.logs.builders import calls, read, results, save

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

HEADER = {"version": 2, "status": "success", "eval": {"task": "prices", "model": "mock/model"}}
ASK = {"id": "ask", "role": "user", "content": "Price?"}


def calling(name):
    return {"id": name, "role": "assistant", "tool_calls": [{"id": name, "function": name, "arguments": {}}]}


def answering(name, content="3", **fields):
    return {"role": "tool", "tool_call_id": name, "content": content, **fields}


def model(given, reply, span=None):
    return {"event": "model", "span_id": span, "input": given, "output": {"choices": [{"message": reply}]}}


def sample(sample_id=1, **fields):
    return {"id": sample_id, "epoch": 1, "input": "Price?", "messages": [ASK], **fields}


def read_sample(tmp_path, **fields):
    [run] = read(save(tmp_path / "log.json", {**HEADER, "samples": [sample(**fields)]}))
    return run


def save_eval(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("_journal/start.json", json.dumps(HEADER))
        for number, member in enumerate(members):
            file.writestr(f"samples/{number}_epoch_1.json", member)
    return path


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_an_unfinished_archive_has_a_run_a_sample(tmp_path, compression):
    runs = read(save_eval(tmp_path / "a.eval", [json.dumps(sample(n)) for n in "ab"], compression))
    assert [(run.id, run.suite, run.agent) for run in runs] == [
        ("a_epoch_1", "prices", "mock/model"),
        ("b_epoch_1", "prices", "mock/model"),
    ]


def test_a_bad_or_oversized_member_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    errors = []
    runs = read(save_eval(tmp_path / "a.eval", ['{"id": ', " " * 2000, json.dumps(sample())]), errors)
    assert len(runs) == 1
    assert ["size limit" in error.cause for error in errors] == [False, True]


def test_an_archive_that_is_cut_short_says_so(tmp_path):
    path = save_eval(tmp_path / "a.eval", [json.dumps(sample())])
    path.write_bytes(path.read_bytes()[:-40])
    errors = []
    assert not read(path, errors)
    assert "cut short" in errors[0].cause


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        ("C", "succeeded"),
        ("I", "failed"),
        (True, "succeeded"),
        ({"a": "I", "b": 0}, "failed"),
    ],
)
def test_the_score_gives_the_outcome_and_the_logs_status_does_not(tmp_path, value, outcome):
    assert read_sample(tmp_path, scores={"match": {"value": value}}).outcome == outcome


def test_errors_refusals_attachments_and_cuts(tmp_path):
    messages = [ASK, calling("a"), answering("a", "", error={"type": "timeout", "message": "Slow"})]
    messages += [calling("b"), answering("b", "", error={"type": "approval", "message": "No"})]
    messages += [calling("c"), answering("c", "attachment://h1")]
    events = [{"event": "tool", "id": "c", "truncated": [90, 10]}]
    run = read_sample(tmp_path, messages=messages, events=events, attachments={"h1": "long"})
    assert [(r.text, r.status) for r in results(run)] == [
        ("Slow", "error"),
        ("No", "refused"),
        ("long", None),
    ]
    assert [(gap.kind, gap.call, gap.size, gap.hides) for gap in run.gaps] == [("truncated", "c", 80, False)]


def test_a_crashing_tool_gets_the_samples_error_as_its_result(tmp_path):
    events = [{"event": "tool", "id": "a", "failed": True}]
    run = read_sample(tmp_path, messages=[ASK, calling("a")], events=events, error={"message": "Down"})
    assert (run.outcome, run.failure.message) == ("failed", "Down")
    assert [(result.text, result.status) for result in results(run)] == [("Down", "error")]


def test_subagents_and_compacted_turns_come_from_the_events(tmp_path):
    summary = {"role": "user", "content": "So far: 3", "metadata": {"summary": True}}
    done = {"id": "done", "role": "assistant", "content": "It is 3."}
    events = [
        model([ASK], calling("pricer")),
        {"event": "span_begin", "id": "t", "type": "tool"},
        {"event": "tool", "id": "pricer", "span_id": "t", "result": "3"},
        {"event": "span_begin", "id": "a", "parent_id": "t", "type": "agent", "name": "pricer"},
        model([ASK], calling("look"), "a"),
        model([ASK, calling("look"), answering("look")], {"role": "assistant", "content": "3"}, "a"),
        {"event": "compaction"},
        model([ASK, "no message", summary], done),
        {"event": "span_begin", "id": "s", "type": "scorer"},
        model([], calling("grade"), "s"),
    ]
    run = read_sample(tmp_path, messages=[ASK, summary, done], events=events)
    assert [call.name for call in calls(run)] == ["pricer", "look"]
    assert [(step.role, step.agent, step.kind) for step in run.steps[2:]] == [
        ("agent", "pricer", None),
        ("tool", "pricer", None),
        ("agent", "pricer", None),
        ("tool", None, None),
        ("system", None, "compaction"),
        ("agent", None, "answer"),
    ]
