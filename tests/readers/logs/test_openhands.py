import pytest

from tests.readers.logs.builders import commands, gap_kinds, read, results, save


def action(event_id, name, source="agent", **args):
    return {"id": event_id, "source": source, "action": name, "args": args}


def observation(event_id, name, cause=None, content="", **extras):
    event = {"id": event_id, "source": "agent", "observation": name}
    return event | {"cause": cause, "content": content, "extras": extras}


V0 = [
    action(0, "message", "user", content="Fix it"),
    action(1, "delegate", agent="Browser"),
    action(2, "run", command="make"),
    observation(3, "run", 2, "no rule", metadata={"exit_code": 2}),
    observation(4, "delegate", content="failed"),
    action(5, "condensation", summary="make failed"),
    action(6, "run", command="rm -r build"),
    observation(7, "user_rejected", 6, "No"),
    action(8, "finish", final_thought="I could not."),
]


def event(number, kind, source="agent", **fields):
    return {"id": f"e{number}", "kind": kind, "source": source, **fields}


def v1_call(number, command):
    fields = {"tool_name": "terminal", "tool_call_id": command, "action": {"command": command, "kind": "T"}}
    return event(number, "ActionEvent", llm_response_id="r1", **fields)


V1 = [
    event(0, "MessageEvent", "user", llm_message={"content": [{"type": "text", "text": "Fix it"}]}),
    v1_call(1, "make"),
    v1_call(2, "rm"),
    event(3, "ObservationEvent", tool_call_id="make", observation={"content": "no rule", "exit_code": 2}),
    event(4, "UserRejectObservation", tool_call_id="rm", rejection_reason="No"),
    event(5, "ConversationErrorEvent", code="MaxIterationsReached", detail="Too many steps"),
]


def test_v0_events(tmp_path):
    [run] = read(save(tmp_path / "events.json", V0))
    assert [(r.call, r.exit_code, r.status) for r in results(run)] == [
        ("event-2", 2, None),
        ("event-1", None, None),
        ("event-6", None, "refused"),
    ]
    assert [step.number for step in run.steps if step.agent == "Browser"] == [2, 3]
    assert [step.kind for step in run.steps if step.kind] == ["compaction", "answer"]
    assert (run.task, run.outcome, run.gaps) == ("Fix it", "unknown", ())


def test_evaluation_output_has_a_run_and_a_verdict_a_line(tmp_path):
    lines = [
        {
            "instance_id": name,
            "history": V0,
            "test_result": {"git_patch": "diff"},
            "report": {"resolved": good},
        }
        for name, good in (("a", True), ("b", False))
    ]
    runs = read(save(tmp_path / "output.jsonl", lines))
    assert [(run.task_id, run.outcome, run.steps[-1].kind) for run in runs] == [
        ("a", "succeeded", "submission"),
        ("b", "failed", "submission"),
    ]


def test_a_v0_folder_is_one_run_in_the_order_of_its_numbers(tmp_path):
    for number, each in enumerate(V0, 5):
        save(tmp_path / f"session/events/{number}.json", each)
    [run] = read(tmp_path)
    assert (run.id, commands(run)) == ("session", ["make", "rm -r build"])


def test_v1_events(tmp_path):
    [run] = read(save(tmp_path / "events.jsonl", [*V1, V1[3], event(6, "HologramEvent", text="Look")]))
    assert [len(step.calls) for step in run.steps] == [0, 2, 0, 0, 0]
    assert [(result.exit_code, result.status) for result in results(run)] == [(2, None), (None, "refused")]
    assert (run.failure.code, gap_kinds(run)) == ("MaxIterationsReached", ["unknown_record"])


@pytest.mark.parametrize(
    ("status", "outcome", "gaps"),
    [
        ("finished", "unknown", []),
        ("stuck", "failed", []),
        ("running", "unknown", ["unfinished"]),
        (None, "unknown", []),
    ],
)
def test_a_conversation_folder_is_one_run(tmp_path, status, outcome, gaps):
    for number, each in enumerate(V1[:5]):
        save(tmp_path / f"c/events/event-{number:05}-e{number}.json", each)
    if status:
        state = {"id": "c", "agent": {}, "max_iterations": 5, "execution_status": status}
        save(tmp_path / "c/base_state.json", state)
    [run] = read(tmp_path)
    assert (run.id, run.outcome, gap_kinds(run), commands(run)) == ("c", outcome, gaps, ["make", "rm"])


def test_a_lost_event_file_is_a_gap(tmp_path):
    for number in (0, 1, 3):
        save(tmp_path / f"events/event-{number:05}-e{number}.json", V1[number])
    assert gap_kinds(*read(tmp_path)) == ["bad_record"]


@pytest.mark.parametrize(
    ("suffix", "status"),
    [("[The command has no new output after 30 seconds.]", None), ("[The command timed out.]", "error")],
)
def test_a_command_that_is_still_running_has_not_failed(tmp_path, suffix, status):
    seen = observation(3, "run", 2, "Serving", metadata={"exit_code": -1, "suffix": suffix})
    [result] = results(*read(save(tmp_path / "events.json", [V0[0], V0[2], seen | {"success": False}])))
    assert (result.status, result.exit_code) == (status, None)
