import json

import pytest

from tests.readers.logs.builders import (
    codex,
    codex_call,
    codex_says,
    commands,
    gap_kinds,
    read,
    results,
    save,
)


def turn(turn_id, request, *items):
    return [
        codex("event_msg", type="task_started", turn_id=turn_id),
        codex_says("user", request),
        codex("event_msg", type="user_message", message=request),
        *items,
    ]


def read_rollout(tmp_path, *lines):
    return read(save(tmp_path / "rollout-p.jsonl", [codex("session_meta", id="p"), *lines]))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (json.dumps({"output": "boom", "metadata": {"exit_code": 2}}), ("boom", 2, None)),
        ("Exit code: 1\nWall time: 0.1 seconds\nOutput:\nboom", ("boom", 1, None)),
        ("Chunk ID: a\nWall time: 1 seconds\nProcess exited with code 0\nOutput:\nfine", ("fine", 0, None)),
        ([{"type": "input_text", "text": "fine"}], ("fine", None, None)),
        ("exec command rejected by user", ("exec command rejected by user", None, "refused")),
        ("failed in sandbox X: exit code: 2, stdout: , stderr: bad syntax", ("bad syntax", 2, "error")),
        (
            "failed in sandbox X: exit code: 1, stdout: , stderr: Operation not permitted",
            ("Operation not permitted", 1, "refused"),
        ),
    ],
)
def test_each_versions_wrapping_comes_off_the_output(tmp_path, output, expected):
    [run] = read_rollout(tmp_path, *turn("t1", "Go", *codex_call("make all", output)))
    assert [(result.text, result.exit_code, result.status) for result in results(run)] == [expected]
    assert commands(run) == ["make all"]


def test_events_and_injected_context_are_no_turns(tmp_path):
    [run] = read_rollout(
        tmp_path,
        codex_says("developer", "Sandbox rules"),
        codex_says("user", "<environment_context>/src</environment_context>"),
        codex("turn_context", model="gpt-x"),
        *turn("t1", "# Context from my IDE setup:\n\n## My request for Codex:\nFix it\n"),
        *codex_call("ls", "a.py"),
        codex_says("user", "Warning: use apply_patch."),
        codex("event_msg", type="agent_message", message="Fixed."),
        codex_says("assistant", "Fixed."),
    )
    assert (run.task, run.agent, run.gaps) == ("Fix it", "gpt-x", ())
    assert [step.role for step in run.steps] == [
        "system",
        "system",
        "user",
        "agent",
        "tool",
        "system",
        "agent",
    ]


def test_a_request_that_looks_like_a_tag_is_known_by_its_event(tmp_path):
    [run] = read_rollout(tmp_path, *turn("t1", "<task>Fix it</task>", *codex_call("ls", "")))
    assert run.task == "<task>Fix it</task>"


@pytest.mark.parametrize("place", [0, 1, 2])
def test_tokens_go_to_their_reply_whenever_they_are_counted(tmp_path, place):
    lines = []
    for tokens in (10, 20):
        items = codex_call(f"ls {tokens}", "")
        info = {"last_token_usage": {"input_tokens": tokens}}
        items.insert(place, codex("event_msg", type="token_count", info=info))
        lines += items
    [run] = read_rollout(tmp_path, *turn("t1", "Go", *lines))
    assert [step.input_tokens for step in run.steps if step.calls] == [10, 20]


def test_compaction_errors_and_unknown_items(tmp_path):
    [run] = read_rollout(
        tmp_path,
        *turn("t1", "Go", *codex_call("ls", "")),
        codex("compacted", message="", replacement_history=[codex_says("user", "Go")["payload"]]),
        codex("event_msg", type="context_compacted"),
        codex("response_item", type="hologram", text="Look"),
        codex("forecast", state="a new kind of envelope"),
        codex("event_msg", type="error", message="Usage limit", codex_error_info="usage_limit_exceeded"),
    )
    assert [step.kind for step in run.steps] == [None, None, None, "compaction", "error"]
    assert (run.failure.code, gap_kinds(run)) == ("usage_limit_exceeded", ["unknown_record"])


def test_a_forked_subagent_of_another_day_adds_only_its_own_turns(tmp_path):
    shared = turn("t1", "Go", *codex_call("ls", ""))
    spawn = codex_call("s", json.dumps({"agent_id": "kid"}), "spawn_agent", {"message": "Count"})
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "p", "agent_nickname": "Ada"}}}
    fork = [
        codex("session_meta", id="kid", source=source),
        *shared,
        *turn("t2", "Count", *codex_call("wc", "")),
    ]
    parent = save(tmp_path / "2026/01/01/rollout-p.jsonl", [codex("session_meta", id="p"), *shared, *spawn])
    save(tmp_path / "2026/01/02/rollout-kid.jsonl", fork)
    [run] = read(tmp_path)
    assert commands(run) == ["ls", "wc"]
    assert [(step.agent, step.recipient) for step in run.steps if step.calls][1:] == [
        (None, "Ada"),
        ("Ada", None),
    ]
    assert gap_kinds(read(parent)[0]) == ["missing_file"]
    parent.unlink()
    assert {run.id.partition("#")[0] for run in read(tmp_path)} == {"kid"}


def test_the_first_rollouts_had_no_envelope(tmp_path):
    items = [line["payload"] for line in (codex_says("user", "Go"), *codex_call("ls", "a"))]
    header = {"id": "old", "timestamp": "2025-06-01T00:00:00Z", "instructions": "Be brief"}
    [run] = read(save(tmp_path / "rollout.jsonl", [header, {"record_type": "state"}, *items]))
    assert (run.id, run.instructions, commands(run), run.gaps) == ("old", "Be brief", ["ls"], ())
