import json

import msgspec
import pytest

import rootstep
from rootstep.model import Failure, Result
from rootstep.settings import RedactionSettings, Settings


def message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def test_tau_bench(save, read_all):
    traj = [message("system", "# Retail agent policy"), message("user", "Cancel it.")]
    info = {"task": {"actions": ["THE ANSWER"]}}
    results = [{"task_id": 0, "trial": n, "reward": n, "traj": traj, "info": info} for n in (0, 1)]
    runs, errors = read_all(save([*results, {"task_id": 1, "reward": 0, "traj": []}]))
    assert [(run.id, run.outcome) for run in runs] == [
        ("task-0-trial-0", "failed"),
        ("task-0-trial-1", "succeeded"),
    ]
    assert (runs[0].task_id, runs[0].suite) == ("0", "tau-bench retail")
    assert b"THE ANSWER" not in msgspec.json.encode([(run.steps, run.failure) for run in runs])
    assert runs[0].expected == '{"actions": ["THE ANSWER"]}'
    assert errors[0].endswith("entry 3: a run has no messages")


def test_tau2_bench(read_one):
    messages = [
        message("user", None, tool_calls=[{"id": "u", "name": "reboot", "arguments": {}}], cost=9),
        message("tool", "No power", id="u", error=True),
        message("assistant", None, tool_calls=[{"id": "a", "name": "refund", "arguments": {}}], cost="0.5"),
    ]
    for number, entry in enumerate(messages):
        entry["timestamp"] = f"1970-01-01T00:00:0{number}"
    info = {"agent_info": {"llm": "m"}, "environment_info": {"domain_name": "telecom", "policy": "Be kind."}}
    simulation = {"id": "s", "task_id": "4", "termination_reason": "max_steps", "reward_info": {"reward": 0}}
    run = read_one({"info": info, "simulations": [simulation | {"messages": messages}]})
    assert (run.agent, run.suite, run.instructions, run.outcome) == ("m", "telecom", "Be kind.", "failed")
    assert (run.failure.code, run.failure.step) == ("max_steps", 2)
    assert [(step.role, step.cost, step.time) for step in run.steps] == [
        ("user", None, 0),
        ("tool", None, 1),
        ("agent", 0.5, 2),
    ]
    assert run.steps[1].results == (Result("No power", "u", "error"),)


def test_who_and_when_group_chat(read_one):
    history = [
        message("user", "Run both.\n```python\nprint(x)\n```\nthen\n```sh\nls\n```", name="Coder"),
        message("user", "exitcode: 1 (execution failed)\nCode output: NameError", name="Computer_terminal"),
        message("user", "There is no code from the last 1 message(s).", name="Computer_terminal"),
    ]
    labels = dict.fromkeys(("mistake_step", "mistake_agent", "mistake_reason", "ground_truth"), "THE LABEL")
    run = read_one(
        {"question": "How many?", "history": history, "system_prompt": {"Coder": "Code."}, **labels}
    )
    coder, terminal, idle = run.steps
    assert (run.task, run.outcome, run.instructions) == ("How many?", "failed", "# Coder\nCode.")
    assert (coder.role, coder.agent, coder.prose.split()) == ("agent", "Coder", ["Run", "both.", "then"])
    assert [call.arguments for call in coder.calls] == [{"code": "print(x)"}, {"command": "ls"}]
    assert terminal.results == tuple(Result("NameError", call.id, exit_code=1) for call in coder.calls)
    assert (idle.role, idle.kind, idle.results) == ("tool", "bookkeeping", ())
    assert b"THE LABEL" not in msgspec.json.encode(run)


def test_who_and_when_orchestrator(read_one):
    page = "Here is a screenshot of [Zoo](https://zoo.example). It has 12 owls.\n<Image>"
    history = [
        message("human", "How many owls?"),
        message("Orchestrator (thought)", "Initial plan:\nSearch."),
        message("Orchestrator (thought)", "Updated Ledger:\n{}"),
        message("Orchestrator (-> WebSurfer)", "Open the zoo's page."),
        message("WebSurfer", f"I clicked 'Zoo'.\n\n{page}"),
        message("Orchestrator (termination condition)", "No agent selected.\nFINAL ANSWER: 21"),
    ]
    run = read_one({"question": "How many owls?", "history": history})
    assert [step.kind for step in run.steps] == [None, "plan", "bookkeeping", "handoff", None, "answer"]
    assert (run.steps[0].role, run.steps[3].agent, run.steps[3].recipient) == (
        "user",
        "Orchestrator",
        "WebSurfer",
    )
    (call,), (result,) = run.steps[4].calls, run.steps[4].results
    assert (call.written, result.text, result.call) == ("I clicked 'Zoo'.", page, call.id)
    assert [(gap.kind, gap.step) for gap in run.gaps] == [("unreadable_content", 4)]


def trajectory(ending, *messages):
    info = {"exit_status": ending, "config": {"agent": {"instance_template": "Solve: {{task}}\nBe quick."}}}
    opening = [message("system", "Use bash."), message("user", "Solve: add() is wrong\nBe quick.")]
    return {"trajectory_format": "mini-swe-agent-1", "info": info, "messages": [*opening, *messages]}


def command(text):
    return message("assistant", f"THOUGHT: next.\n```bash\n{text}\n```")


def test_mini_swe_agent_v1_with_its_report(save, read_one):
    tests = {"FAIL_TO_PASS": {"failure": ["test_add"]}}
    save({"calc-1": {"resolved": False, "tests_status": tests}}, "report.json")
    messages = [
        command("ls\n```\n```bash\npwd"),
        message("user", "Please always provide EXACTLY ONE action."),
        command("sleep 99"),
        message("user", "The last command timed out and has been killed."),
        command("cat x"),
        message("user", "<returncode>1</returncode>\n<output>\nNo such file\n</output>"),
        command("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
        message("user", "diff --git a/calc.py b/calc.py"),
    ]
    run = read_one(trajectory("Submitted", *messages), "calc-1.traj.json")
    assert (run.id, run.task, run.outcome) == ("calc-1", "add() is wrong", "failed")
    assert run.failure == Failure("Tests still failing: test_add")
    assert [len(step.calls) for step in run.steps[2::2]] == [0, 1, 1, 1]
    assert [step.results[0].error_code for step in run.steps[3::2]] == ["format_error", "timeout", None, None]
    assert run.steps[7].results == (Result("No such file", "c6", exit_code=1),)
    assert (run.steps[7].message, run.steps[9].kind) == (messages[5]["content"], "submission")


def test_mini_swe_agent_v1_that_hit_a_limit(read_one):
    answer = message("user", "<returncode>0</returncode>\n<output>\n</output>")
    run = read_one(trajectory("LimitsExceeded", command("ls"), answer, message("user", "")))
    assert (run.outcome, run.failure.code, run.steps[-1].role) == ("failed", "LimitsExceeded", "system")


def test_mini_swe_agent_v2_with_templates_of_its_own(read_one):
    messages = [
        message("assistant", "<run>ls</run>", extra={"actions": [{"command": "ls"}]}),
        message("user", "rc=2 out=denied", extra={"returncode": 2, "raw_output": "denied\n"}),
        message("user", "No command found.", extra={"interrupt_type": "FormatError"}),
        message("assistant", "<run>submit</run>", extra={"actions": [{"command": "submit"}]}),
        message("exit", "diff", extra={"exit_status": "Submitted"}),
    ]
    steps = read_one(trajectory("Submitted", *messages)).steps
    assert steps[3].results == (Result("denied", steps[2].calls[0].id, exit_code=2),)
    assert steps[4].results[0].error_code == "format_error"
    assert (steps[6].kind, steps[6].results[0].call) == ("submission", steps[5].calls[0].id)


def test_a_corrupt_report_is_named_once_and_the_run_is_read(save, read_all, tmp_path):
    save('{"resolved": fa', "report.json")
    save(trajectory("Submitted"), "a.traj.json")
    runs, errors = read_all(tmp_path)
    assert [run.outcome for run in runs] == ["unknown"]
    assert len(errors) == 1 and "report.json" in errors[0]


@pytest.mark.parametrize(
    "folder", ["anthropic-messages", "openai-chat", "openai-responses", "mini-swe-agent"]
)
def test_public_samples_agree_with_their_counts(shared, folder):
    public = shared / "traces/public"
    files = json.loads((public / "expected.json").read_text())["files"]
    expected = {name: counts for name, counts in files.items() if counts["format"] == folder}
    assert expected
    for name, counts in expected.items():
        (run,) = rootstep.read(public / name)
        calls = {call.id for step in run.steps for call in step.calls}
        results = [result for step in run.steps for result in step.results]
        # A format complaint is an error result here, but answers no call and is counted apart there.
        answers = [result for result in results if result.error_code != "format_error"]
        found = {
            "tool_calls": len(calls),
            "tool_results": len(answers),
            "calls_without_result": len(calls - {result.call for result in answers}),
            "results_without_call": sum(result.call not in calls for result in answers),
            "errors_flagged": sum(result.status == "error" for result in answers),
            "format_errors": len(results) - len(answers),
            "timeouts": sum(result.error_code == "timeout" for result in answers),
            "nonzero_exits": sum(bool(result.exit_code) for result in answers),
        }
        stated = {key: counts[key] for key in found if counts.get(key) is not None}
        assert {key: found[key] for key in stated} == stated, name


def test_real_runs_keep_every_message_in_its_place(shared):
    for line in (shared / "runs/labelled-steps.jsonl").read_text().splitlines():
        path = shared / "runs" / json.loads(line)["file"]
        raw = json.loads(path.read_bytes())
        messages = raw[0]["traj"] if isinstance(raw, list) else raw.get("history") or raw["messages"]
        (run,) = rootstep.read(path, settings=Settings(RedactionSettings(enabled=False)))
        assert run.outcome == "failed"
        assert [step.number for step in run.steps] == list(range(len(messages)))
        for step, source in zip(run.steps, messages, strict=True):
            assert (source["content"] or "") in step.text
            assert all(part.text in step.text for part in (*step.calls, *step.results))
