"""No reader of a benchmark's or a harness's logs misreads in silence."""

import json

import pytest

from tests.planting import unseen

SAID = "Go and look."
FILES = {
    # Each pattern names the places that only copy another, or describe the run.
    "atif/v1.5-openhands.json": "tool_definitions",
    "atif/v1.6-terminus2-timeout.json": "$^",
    "atif/v1.7-embedded-subagents.json": "trajectory_ref",
    "anthropic-messages/server-tool.json": "^tools",
    "openai-responses/tool-retry.json": "^tools",
    "mini-swe-agent/bare-list-github-issue.traj.json": "$^",
    "mini-swe-agent/generated-v2.4.6-toolcall.traj.json": "^info|/extra/",
    "swe-agent/v1-function-calling-marshmallow.traj": r"^replay_config|/messages/|^history/([2-9]|\d\d)/",
    "inspect/v0.3.58-tool-error-types.json": "^(eval|plan)/",
    "openhands/v1-events-tool-error.jsonl": "/tools/|/value|/summary|/thought|/command|save_dir",
    "../step-log/invoice.json": "$^",
}


@pytest.mark.parametrize("name", FILES)
def test_planted_text_shows_or_is_a_gap(shared, runs_of, name):
    text = (shared / "traces" / "public" / name).read_text()
    sample = list(map(json.loads, text.splitlines())) if name.endswith(".jsonl") else json.loads(text)
    assert unseen(sample, runs_of, FILES[name]) == []


LOGS = {
    "step-log": lambda more: {"steps": [{"step_id": 1, "step_type": "plan", "output_summary": SAID} | more]},
    "atif": lambda more: {
        "schema_version": "ATIF-v1.7",
        "steps": [{"source": "agent", "message": SAID} | more],
    },
    "swe-agent": lambda more: {"trajectory": [{"action": "ls", "observation": "a", "thought": SAID} | more]},
    "tau-bench": lambda more: {"task_id": 1, "reward": 0, "traj": [{"role": "user", "content": SAID} | more]},
    "tau2-bench": lambda more: {
        "info": {},
        "simulations": [{"messages": [{"role": "user", "content": SAID} | more]}],
    },
    "who-and-when": lambda more: {"question": "q", "history": [{"name": "Coder", "content": SAID} | more]},
    "inspect": lambda more: {
        "version": 2,
        "eval": {"task": "t"},
        "samples": [{"input": "q", "messages": [{"role": "assistant", "content": SAID} | more]}],
    },
}


@pytest.mark.parametrize("name", LOGS)
def test_a_field_of_a_later_release_is_a_gap_only_if_it_says_something(runs_of, name):
    def unknown(more):
        (run,) = runs_of(LOGS[name](more))
        assert (run.format, run.steps[0].message) == (name, SAID)
        return [gap.reason for gap in run.gaps if gap.kind == "unknown_record"]

    assert unknown({"shard": "eu-1", "attempts": 2, "copy": SAID}) == []
    assert unknown({"aside": "The disk is full."}) == ["`aside` content cannot be read"]


def test_an_openhands_tool_that_answers_in_fields_of_its_own(runs_of):
    event = {"id": "1", "source": "environment", "kind": "ObservationEvent"}
    (run,) = runs_of([event | {"observation": {"kind": "Stock", "left": "4 of B-17"}}])
    assert run.steps[0].text == '{"left": "4 of B-17"}'


def test_what_the_grader_wanted_is_kept_apart_and_redacted(runs_of):
    checks = [{"nl_assertion": "No refund.", "met": False}, {"nl_assertion": "Polite.", "met": True}]
    log = LOGS["tau2-bench"]({})
    log["simulations"][0]["reward_info"] = {"reward": 0, "nl_assertions": checks}
    assert json.loads(runs_of(log)[0].expected) == checks[:1]
    (run,) = runs_of({"messages": [{"role": "user", "content": SAID}], "expected": "password=hunter2xyz"})
    assert run.expected == "password=[password#1]"
