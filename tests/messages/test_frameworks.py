"""One run in each framework's spelling. The libraries wrote `samples/` themselves, with a scripted model."""

import json
import random
from pathlib import Path

import pytest

import rootstep
from rootstep.guard import Guard
from rootstep.readers.transcript import read_messages
from tests.planting import unseen

TASK, ERROR, ANSWER = "How many of B-17 are left?", "No such item.", "There are 4 left."


def bedrock():
    def use(id, sku):
        return {"toolUse": {"toolUseId": id, "name": "stock", "input": {"sku": sku}}}

    failed = {"toolUseId": "c1", "content": [{"text": ERROR}], "status": "error"}
    found = {"toolUseId": "c2", "content": [{"json": {"left": 4}}]}
    thought = {"reasoningContent": {"reasoningText": {"text": "Once more.", "signature": "x"}}}
    return {
        "system": [{"text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"text": TASK}, {"cachePoint": {"type": "default"}}]},
            {"role": "assistant", "content": [use("c1", "B17")]},
            {"role": "user", "content": [{"toolResult": failed}]},
            {"role": "assistant", "content": [thought, use("c2", "B-17")]},
            {"role": "user", "content": [{"toolResult": found}]},
        ],
        "output": {"message": {"role": "assistant", "content": [{"text": ANSWER}]}},
        "stopReason": "end_turn",
    }


def browser_use():
    def item(goal, action, result):
        return {
            "model_output": {"next_goal": goal, "action": [action]},
            "result": [result],
            "state": {"url": "about:blank"},
            "state_message": f"<user_request>\n{TASK}\n</user_request>\n[1]<input />",
        }

    return {
        "history": [
            item("Look.", {"stock": {"sku": "B17"}}, {"error": ERROR}),
            item("Once more.", {"stock": {"sku": "B-17"}}, {"extracted_content": "4 left"}),
            item("Report.", {"done": {"text": ANSWER}}, {"is_done": True, "extracted_content": ANSWER}),
        ]
    }


SAMPLES = {path.stem: json.loads(path.read_text()) for path in Path(__file__).parent.glob("samples/*.json")}
SAMPLES |= {"bedrock": bedrock(), "browser-use": browser_use()}
each_sample = pytest.mark.parametrize("name", sorted(SAMPLES))


def messages_of(name):
    sample = SAMPLES[name]
    if isinstance(sample, list):
        return sample
    return sample.get("events") or sample.get("history") or [*sample["messages"], sample["output"]["message"]]


def assert_is_the_run(steps):
    calls = [call for step in steps for call in step.calls if call.name == "stock"]
    results = {result.call: result for step in steps for result in step.results}
    assert [call.arguments for call in calls] == [{"sku": "B17"}, {"sku": "B-17"}]
    assert [results[call.id].status for call in calls] == ["error", None]
    assert ERROR in results[calls[0].id].text and "4" in results[calls[1].id].text
    assert [step.message for step in steps if step.role == "user"] == [TASK]
    assert any("Once more." in step.text for step in steps if step.role == "agent")
    assert ANSWER in steps[-1].text


@each_sample
def test_every_framework_gives_the_same_run(runs_of, name):
    (run,) = runs_of(SAMPLES[name])
    assert_is_the_run(run.steps)
    assert (run.task, run.gaps) == (TASK, ())


@each_sample
def test_planted_text_shows_or_is_a_gap(runs_of, name):
    assert unseen(SAMPLES[name], runs_of) == []


@each_sample
def test_the_guard_takes_the_same_messages(name):
    guard = Guard()
    for message in json.loads(json.dumps(messages_of(name)).replace(ERROR, "It is now item ZX-99812.")):
        guard.observe(message)
    told, made_up = ({"name": "reserve", "arguments": {"item_id": id}} for id in ("ZX-99812", "QP-40417"))
    assert (guard.check(told).allowed, guard.check(made_up).allowed) == (True, False)


@each_sample
def test_the_recorder_takes_the_same_messages(tmp_path, name):
    with rootstep.record(None, tmp_path) as recording:
        recording.turn("Done.", input=messages_of(name))
    (run,) = rootstep.read(tmp_path)
    assert (run.task, run.gaps) == (TASK, ())
    assert any(ERROR in result.text for step in run.steps for result in step.results)


def test_the_libraries_own_objects_read_as_their_json():
    langchain = pytest.importorskip("langchain_core.messages")
    pydantic_ai = pytest.importorskip("pydantic_ai.messages")
    assert_is_the_run(read_messages(langchain.messages_from_dict(SAMPLES["langchain-dict"])).steps)
    adapter = pydantic_ai.ModelMessagesTypeAdapter
    assert_is_the_run(read_messages(adapter.validate_json(json.dumps(SAMPLES["pydantic-ai"]))).steps)


def test_objects_inside_a_message_and_pairs():
    types = pytest.importorskip("anthropic.types")
    block = types.ToolUseBlock(type="tool_use", id="t", name="stock", input={"sku": "B-17"})
    steps = read_messages([("user", TASK), {"role": "assistant", "content": [block]}]).steps
    assert [(step.role, step.text) for step in steps] == [("user", TASK), ("agent", 'stock(sku="B-17")')]


def test_calls_without_ids_pair_by_name(runs_of):
    asks = [{"functionCall": {"name": name, "args": {}}} for name in "ab"]
    answers = [{"functionResponse": {"name": name, "response": {"from": name}}} for name in "ba"]
    (run,) = runs_of({"contents": [{"role": "model", "parts": asks}, {"role": "user", "parts": answers}]})
    names = {call.id: call.name for call in run.steps[0].calls}
    assert [names[result.call] for result in run.steps[1].results] == ["b", "a"]


def test_the_format_cases(shared):
    cases = [json.loads(line) for line in (shared / "cases" / "cases.jsonl").read_text().splitlines()]
    checked = 0
    for case in (case for case in cases if "calls" in case or "runs" in case):
        runs = list(rootstep.read(shared / "cases" / case["file"], on_error=lambda error: None))
        if runs and runs[0].format == "chat" and not case["file"].startswith(("pi.", "cline")):
            results = [result for step in runs[0].steps for result in step.results]
            found = {
                "runs": len(runs),
                "calls": len({c.id for s in runs[0].steps for c in s.calls} & {r.call for r in results}),
                "failed_calls": sum(result.status == "error" for result in results),
            }
            assert case | {key: found[key] for key in found.keys() & case.keys()} == case
            checked += 1
    assert checked == 13


def test_a_history_that_browser_use_saved(runs_of):
    saved = json.loads((Path(__file__).parent / "browser-use-history.json").read_text())
    (run,) = runs_of(saved)
    assert (run.task, run.gaps) == (TASK, ())
    assert [result.status for step in run.steps for result in step.results] == ["error", "refused", None]
    assert [step.message for step in run.steps if step.stop == "error"] == ["The model timed out."]
    saved["history"][0]["state_message"] = None
    assert [(gap.step, gap.kind) for gap in runs_of(saved)[0].gaps] == [(0, "unreadable_content")]


@each_sample
def test_no_damage_trips_the_parser(name):
    chance = random.Random(0)
    junk = [None, True, -1, "", "x", [], [None], [[{}]], {}, {"type": []}, ["a", "b"], {"a": "b"}]

    def damaged(value):
        if chance.random() < 0.04:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: damaged(item) for key, item in value.items() if chance.random() > 0.02}
        return list(map(damaged, value)) if isinstance(value, list) else value

    for _ in range(100):
        steps = read_messages([("user", TASK), *map(damaged, messages_of(name))]).steps
        assert all(isinstance(step.text, str) for step in steps)


def test_autogens_structured_reply_is_its_data(runs_of):
    asked = {"type": "TextMessage", "source": "user", "content": TASK}
    reply = {"type": "StructuredMessage[Count]", "source": "clerk", "content": {"type": "bolt", "left": 4}}
    (run,) = runs_of([asked, reply])
    assert (json.loads(run.steps[1].message), run.gaps) == (reply["content"], ())
