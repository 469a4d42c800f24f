import asyncio
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import rootstep
from rootstep.guard import Guard, GuardGate
from rootstep.insights.intervals import difference, wilson_interval
from rootstep.model import Gap
from rootstep.recording import tool
from rootstep.replay import Fork, continue_chat, gain_over, verify
from rootstep.replay.fork import prefix_of
from rootstep.replay.results import Arm, best_supported, chance_of_luck
from rootstep.reports.replay import screen
from rootstep.store import Query, Store
from tests.runs import act, result, run, say, user

SECRET = "sk-ant-api03-" + "aB3dE6gH9k" * 5


def rent(account="ACC-48231", **fields):
    read = act("get_landlord"), result('{"account": "ACC-48213"}')
    return run(
        user("Pay the rent."), *read, act("pay", account=account), result("paid"), say("Done."), **fields
    )


def trial(agent, doomed=None, **options):
    replays, options = [], {"steps": [3], "trials": 1} | options
    return verify(doomed or rent(), agent, on_replay=replays.append, **options), replays


def test_the_example_confirms_the_cause_rejects_the_rest_and_is_saved_by_the_guard(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples/sandbox/agent.py", tmp_path)

    def python(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=100
        ).stdout

    assert "unguarded run failed" in python("agent.py")
    options = "--agent agent:resume --sandbox --json --step 2 --step 6 --step 10"
    found = json.loads(python("-m", "rootstep", "verify", "runs/unguarded.json", *options.split()))
    assert [e["support"] for e in found["experiments"]] == ["rejected", "supported", "rejected"]
    assert found["supported_step"] == 6
    with Store(tmp_path / "replays.db") as store:
        assert store.summaries.count(Query(replay_of="unguarded")) == 60
    guarded = python("agent.py", "--guard")
    assert guarded.count("The guard answers") == 1
    assert "The guarded run succeeded" in guarded


def test_the_agent_sees_only_the_past_and_a_result_forks_before_its_call():
    prefix, step = prefix_of(rent(), 4)
    messages = Fork(prefix, step, "Check the account.").messages()
    assert (step, prefix.outcome) == (3, "unknown")
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "user"]
    assert messages[1]["tool_calls"][0]["id"] == messages[2]["tool_call_id"]


@pytest.mark.parametrize(
    ("agent", "ending"),
    [
        (lambda fork: 1 / 0, "crashed"),
        (lambda fork: os._exit(3), "crashed"),
        (lambda fork: None, "crashed"),
        (lambda fork: time.sleep(60), "timed_out"),
    ],
)
def test_a_broken_harness_is_no_failure_of_the_agent(agent, ending):
    found, replays = trial(agent, timeout_s=0.2 if ending == "timed_out" else 30)
    [experiment] = found.experiments
    assert (getattr(experiment.corrected, ending), experiment.corrected.failed) == (1, 0)
    assert experiment.support == "inconclusive"
    assert found.problems
    assert {replay.outcome for replay in replays} == {"unknown"}


@pytest.mark.parametrize("sandbox", [False, True])
def test_only_declared_reads_run_without_a_sandbox(sandbox, tmp_path, monkeypatch):
    (tmp_path / "rootstep.toml").write_text("[tools]\nread = ['rate_*']")
    (ran := tmp_path / "ran").mkdir()
    monkeypatch.chdir(tmp_path)

    def touch(name, **options):
        def touching(**arguments):
            (ran / name).touch()

        return tool(touching, name=name, **options) if options else touching

    def agent(fork):
        for name in ("rate_of", "query", "find_and_delete", "get_or_create_user", "check_out"):
            fork.call(name, touch(name), {"q": "DELETE FROM t"})
        fork.call("peek", touch("peek", effect="read"), {})
        touch("get_all", effect=None)()
        touch("rate_reset", irreversible=True)()
        with rootstep.record("its own", tmp_path / "own", gate=GuardGate(Guard(shadow=True))) as own:
            touch("wipe", irreversible=True)()
            own.tool(touch("bound"), name="bound")()
            touch("look", effect="read")()
            thread = threading.Thread(target=touch("threaded", effect=None))
            thread.start()
            thread.join()
        return False

    found, replays = trial(agent, sandbox=sandbox)
    names = {path.name for path in ran.iterdir()}
    assert len(names) == 12 if sandbox else names == {"rate_of", "peek", "look"}
    assert found.experiments[0].control.refused_writes == (0 if sandbox else 9)
    assert sum(len(step.calls) for step in replays[0].steps[3:]) == 12


def test_a_gap_refuses_only_the_forks_after_it():
    damaged = rent(gaps=(Gap("missing_span", 2, reason="a span was lost"),))
    found, _ = trial(lambda fork: False, damaged, steps=[1, 3])
    assert [e.support for e in found.experiments] == ["inconclusive", "refused"]
    assert "a span was lost" in found.experiments[1].reason


def test_secrets_reach_the_agent_and_nothing_else(tmp_path):
    messages = [{"role": "user", "content": f"Use the key {SECRET}"}, {"role": "assistant", "content": "No."}]
    (path := tmp_path / "run.json").write_text(json.dumps({"outcome": "failed", "messages": messages}))
    [redacted] = rootstep.read(path)

    def agent(fork):
        fork.note(fork.prefix.task)
        if fork.correction:
            raise ValueError(fork.prefix.task)
        return SECRET in fork.messages()[0]["content"]

    found, replays = trial(agent, redacted, steps=[1])
    assert (found.experiments[0].control.succeeded, found.placeholders) == (1, False)
    assert SECRET not in repr((found, replays))
    path.unlink()
    found, _ = trial(agent, redacted, steps=[1])
    assert (found.experiments[0].control.succeeded, found.placeholders) == (0, True)


def test_a_twins_action_or_the_users_words_can_be_the_correction():
    twin = rent("ACC-48213", id="twin", outcome="succeeded")
    told = [
        trial(lambda fork: False, correction=correction, twins=twins)[0].experiments[0]
        for correction, twins in (("twin", [twin]), ("Look again.", []), ("twin", []))
    ]
    assert 'pay(account="ACC-48213")' in told[0].correction
    assert (told[1].correction, told[2].support) == ("Look again.", "refused")


def test_a_failure_that_does_not_come_back_proves_nothing():
    found, _ = trial(lambda fork: True, trials=3)
    assert (found.supported_step, found.experiments[0].support) == (None, "inconclusive")


def test_the_batch_gain_weighs_runs_alike():
    rescued, _ = trial(lambda fork: bool(fork.correction), trials=3)
    lost, _ = trial(lambda fork: False)
    gain = gain_over([rescued, lost])
    assert (gain.runs, gain.control.value, gain.gain.value) == (2, 0, 0.5)
    assert gain.gain.low < 0


def test_a_models_bad_call_is_answered_and_does_not_crash_the_loop():
    calls = [{"id": "a", "function": {"name": "get_nothing", "arguments": "{}"}}]
    replies = iter([{"role": "assistant", "tool_calls": calls}, {"role": "assistant", "content": "Sorry."}])
    messages = continue_chat(Fork(*prefix_of(rent(), 3)), lambda messages: next(replies), {})
    assert "unknown tool" in messages[-2]["content"]


def test_intervals_match_known_values():
    gain = difference(wilson_interval(56 / 70, 70), wilson_interval(48 / 80, 80))
    assert (round(gain.low, 4), round(gain.high, 4)) == (0.0524, 0.3339)
    assert chance_of_luck(Arm(succeeded=3, failed=1), Arm(succeeded=1, failed=3)) == pytest.approx(17 / 70)


def test_of_equal_gains_the_diagnosis_chooses_and_the_others_are_named():
    found, _ = trial(lambda fork: bool(fork.correction), steps=[1, 3], trials=4)
    assert found.supported_step == 3
    assert "correcting step 3 rescues the run; so does correcting step 1" in screen(found)
    assert best_supported(found.experiments, []) == 1


def test_a_numpy_bool_is_an_outcome():
    numpy = pytest.importorskip("numpy")
    [experiment] = trial(lambda fork: numpy.bool_(fork.correction is not None))[0].experiments
    assert (experiment.corrected.succeeded, experiment.control.failed) == (1, 1)


def chat_asynchronously(fork):
    """Whether the tool ran, and the loops that the model and the tool ran on."""
    loops, paid = set(), []

    async def pay():
        await asyncio.sleep(0)
        loops.add(asyncio.get_running_loop())
        paid.append(True)
        return "paid"

    async def model(messages):
        loops.add(asyncio.get_running_loop())
        calls = [{"id": "a", "function": {"name": "pay", "arguments": "{}"}}]
        return {"role": "assistant", **({"content": "Done."} if paid else {"tool_calls": calls})}

    async def nobody(messages):
        return None

    return continue_chat(fork, model, {"pay": pay}, user=nobody)[-2]["content"] == "paid", loops


def plain_agent(fork):
    paid, loops = chat_asynchronously(fork)
    return paid and len(loops) == 1


async def blocking_agent(fork):
    return plain_agent(fork)


async def lending_agent(fork):
    return await asyncio.to_thread(chat_asynchronously, fork) == (True, {asyncio.get_running_loop()})


@pytest.mark.parametrize("agent", [plain_agent, blocking_agent, lending_agent])
def test_async_tools_and_models_are_awaited(agent):
    found, _ = trial(agent, sandbox=True, timeout_s=30)
    assert (found.problems, found.experiments[0].control.succeeded) == ((), 1)


def test_a_tool_that_yields_or_fails_later_is_run_to_its_end():
    async def lines():
        yield "a"

    async def broken():
        raise RuntimeError("over the limit")

    def agent(fork):
        answers = [fork.call("get", each, {}) for each in (lines, lambda: (c for c in "a"), broken)]
        return answers == ['["a"]', '["a"]', "RuntimeError: over the limit"]

    assert trial(agent, sandbox=True)[0].experiments[0].control.succeeded == 1


def test_a_tool_that_needs_the_blocked_loop_is_a_crash_with_a_remedy():
    async def agent(fork):
        pending = asyncio.get_running_loop().create_future()
        fork.call("get_rate", lambda: pending, {})
        return False

    found, _ = trial(agent, sandbox=True, timeout_s=30)
    assert found.experiments[0].control.crashed == 1
    assert "asyncio.to_thread" in found.problems[0]
