import pytest

import rootstep
from rootstep.coverage import find_gaps
from tests.readers.logs.builders import (
    calls,
    claude,
    claude_call,
    claude_result,
    commands,
    gap_kinds,
    own_steps,
    read,
    results,
    save,
)


def work(request, call_id, **fields):
    return [
        claude("user", request, **fields),
        claude_call(call_id, **fields),
        claude_result(call_id, **fields),
        claude("assistant", "Done.", **fields),
    ]


def delegation(agent_id="a1"):
    return [
        claude("user", "Find the port"),
        claude_call("t1", "Agent", {"prompt": "Look in db.yaml", "subagent_type": "Explore"}),
        claude_result("t1", "5432", toolUseResult={"agentId": agent_id}),
        claude("assistant", "It is 5432."),
    ]


def child(command="cat db.yaml"):
    return work("Look in db.yaml", command, isSidechain=True, agentId="a1")


def read_log(tmp_path, lines):
    return read(save(tmp_path / "s1.jsonl", lines))


def test_each_request_that_led_to_work_is_a_run_with_the_earlier_ones_as_history(tmp_path):
    chat = [claude("user", "Thanks"), claude("assistant", "Welcome")]
    first, second, third = read_log(
        tmp_path, [*work("Lint", "ruff"), *chat, *work("Test", "pytest"), *work("Ship", "git push")]
    )
    assert [(run.id, run.task) for run in (first, second)] == [("s1", "Lint"), ("s1#3", "Test")]
    assert [step.number for step in own_steps(second)] == [6, 7, 8, 9]
    assert [step.id for step in second.steps[:4]] == [step.id for step in first.steps]
    assert third.steps[0] is second.steps[0]
    assert own_steps(second)[-1].kind == "answer"


def test_a_log_of_talk_alone_is_still_read(tmp_path):
    [run] = read_log(tmp_path, [claude("user", "Do the tests pass?"), claude("assistant", "They pass.")])
    assert run.steps[-1].kind == "answer"
    assert not find_gaps(run)


def test_what_claude_code_says_in_the_users_name_is_not_the_task(tmp_path):
    [run] = read_log(
        tmp_path,
        [
            claude("user", "Project rules", isMeta=True),
            claude("user", "<command-name>/model</command-name>"),
            claude("user", "<local-command-stdout>Set</local-command-stdout>"),
            *work("<ide_opened_file>a.py</ide_opened_file>\nFix it", "pytest"),
            claude("user", "<task-notification>done</task-notification>"),
            claude_call("ls"),
        ],
    )
    assert (run.id, run.task) == ("s1", "Fix it")
    assert [step.role for step in run.steps].count("user") == 1


def test_a_slash_command_that_starts_work_is_the_task(tmp_path):
    typed = "<command-name>/review</command-name><command-args>pr 7</command-args>"
    [run] = read_log(tmp_path, work(typed, "gh pr diff 7"))
    assert run.task == "/review pr 7"


def test_the_lines_of_one_reply_are_one_step_and_count_once(tmp_path):
    reply = {"id": "m1", "usage": {"input_tokens": 5, "cache_read_input_tokens": 95, "output_tokens": 7}}
    thought = claude("assistant", [{"type": "thinking", "thinking": "Two looks"}], message=reply)
    lines = [claude_call("a", message=reply), claude_result("a"), claude_call("b", message=reply)]
    [run] = read_log(tmp_path, [claude("user", "Go"), thought, *lines, claude_result("b")])
    [step] = [step for step in run.steps if step.role == "agent"]
    assert (step.reasoning, len(step.calls), step.input_tokens, step.output_tokens) == (
        "Two looks",
        2,
        100,
        7,
    )


@pytest.mark.parametrize(
    ("text", "status", "exit_code"),
    [
        ("Exit code 2\nno such file", "error", 2),
        ("<tool_use_error>File has not been read yet</tool_use_error>", "error", None),
        ("The user doesn't want to proceed with this tool use.", "refused", None),
        ("Permission to use Bash with command rm has been denied.", "refused", None),
    ],
)
def test_a_refusal_is_not_an_error(tmp_path, text, status, exit_code):
    [run] = read_log(tmp_path, [claude("user", "Go"), claude_call("c"), claude_result("c", text, True)])
    [result] = results(run)
    assert (result.status, result.exit_code) == (status, exit_code)
    assert not result.text.startswith(("Exit code", "<tool_use_error>"))


def test_a_refused_call_is_not_blamed_on_the_agent(tmp_path):
    refusal = claude_result("make", "The user doesn't want to proceed with this tool use.", True)
    lines = [claude("user", "Build it"), claude_call("make"), refusal, claude("assistant", "I have stopped.")]
    [run] = read_log(tmp_path, lines)
    assert rootstep.diagnose(run).verdict == "no_fault_found"


def test_an_interrupt_refuses_the_call_that_it_stopped(tmp_path):
    lines = [claude("user", "Go"), claude_call("sleep 99"), claude("user", "[Request interrupted by user]")]
    [run] = read_log(tmp_path, lines)
    assert [(result.call, result.status) for result in results(run)] == [("sleep 99", "refused")]
    assert not find_gaps(run)


def test_an_api_error_fails_only_a_request_that_ends_on_it(tmp_path):
    def error():
        return claude("assistant", "API Error: 529", isApiErrorMessage=True)

    retried, dead = read_log(
        tmp_path, [claude("user", "A"), error(), claude_call("a"), claude("user", "B"), error()]
    )
    assert retried.failure is None
    assert (dead.failure.message, dead.failure.step, dead.outcome) == ("API Error: 529", 4, "unknown")


def test_broken_forked_and_repeated_links_lose_no_turn(tmp_path):
    ask = claude("user", "Go")
    forks = [claude_call(name, parentUuid=ask["uuid"]) for name in "ab"]
    [run] = read_log(tmp_path, [ask, *forks, forks[0], claude_call("c", parentUuid="nowhere")])
    assert commands(run) == ["a", "b", "c"]
    assert not run.gaps


def test_a_compaction_is_one_step_of_the_same_request(tmp_path):
    boundary = {"type": "system", "subtype": "compact_boundary", "content": "Conversation compacted"}
    summary = claude("user", "So far: a ran.", isCompactSummary=True)
    [run] = read_log(tmp_path, [*work("Go", "a"), boundary, summary, claude_call("b")])
    assert [step.message for step in run.steps if step.kind == "compaction"] == ["So far: a ran."]
    assert commands(run) == ["a", "b"]


@pytest.mark.parametrize("place", ["agent-a1.jsonl", "s1/subagents/agent-a1.jsonl"])
def test_a_folder_gives_one_run_a_parent_though_ids_repeat(tmp_path, place):
    for project in ("one", "two"):
        save(tmp_path / project / "s1.jsonl", delegation())
        save(tmp_path / project / place, child(f"cat {project}"))
        save((tmp_path / project / place).with_suffix(".meta.json"), {"agentType": "Explore"})
    one, two = read(tmp_path)
    assert (commands(one), commands(two)) == (["cat one"], ["cat two"])
    assert [step.agent for step in one.steps] == [None, None, "Explore", "Explore", "Explore", None, None]
    assert one.steps[1].recipient == "Explore"
    assert [step.number for step in one.steps if step.kind == "answer"] == [6]
    assert not one.gaps


def test_an_inline_subagent_is_spliced_in_after_its_call(tmp_path):
    ask, call, result, answer = delegation(agent_id=None)
    inline = work("Look in db.yaml", "cat db.yaml", isSidechain=True)
    for line in inline[1:]:
        line["parentUuid"] = "lost"
    [run] = read_log(tmp_path, [ask, call, *inline, result, answer])
    assert [step.agent for step in run.steps].count("Explore") == 3


def test_a_subagent_that_never_returned_is_found_by_its_prompt(tmp_path):
    save(tmp_path / "s1/subagents/agent-a1.jsonl", child())
    [run] = read_log(tmp_path, delegation()[:2])
    assert (run.steps[1].recipient, commands(run)) == ("Explore", ["cat db.yaml"])


def test_a_subagent_that_is_woken_later_works_for_the_later_request(tmp_path):
    def at(minute, lines):
        return [line | {"timestamp": f"2026-01-01T00:0{minute}:00Z"} for line in lines]

    again = work("Look again", "cat other.yaml", isSidechain=True, agentId="a1")
    save(tmp_path / "s1/subagents/agent-a1.jsonl", at(1, child()) + at(3, again))
    first, second = read_log(tmp_path, at(1, delegation()) + at(2, work("Ask again", "ask")))
    assert (commands(first), commands(second)) == (["cat db.yaml"], ["ask", "cat other.yaml"])


def test_a_subagent_is_read_by_itself_when_named_or_orphaned(tmp_path):
    path = save(tmp_path / "agent-a1.jsonl", child())
    assert [run.id for run in read(tmp_path)] == ["agent-a1"]
    save(tmp_path / "s1.jsonl", delegation())
    assert [run.id for run in read(path)] == ["agent-a1"]


def test_copies_in_progress_lines_are_not_counted_and_a_missing_subagent_is_a_gap(tmp_path):
    ask, call, result, answer = delegation()
    data = {"type": "agent_progress", "agentId": "a1", "message": child()[1]}
    progress = {"type": "progress", "data": data, "parentToolUseID": "t1"}
    [run] = read_log(tmp_path, [ask, call, progress, result, answer])
    assert len(calls(run)) == 1
    assert [(gap.kind, gap.step) for gap in run.gaps] == [("missing_file", 1)]


def test_images_and_unknown_records_that_could_hold_a_step_are_gaps(tmp_path):
    image = claude_result("shot", [{"type": "image", "source": {"data": "AAAA"}}])
    unseen = {"type": "draft", "sessionId": "s1", "message": {"role": "user", "content": "No uuid"}}
    empty = {"type": "marker", "uuid": "m", "cwd": "/My new project", "count": 3}
    novel = [{"type": "hologram", "uuid": uuid, "text": "Look"} for uuid in "ab"]
    [run] = read_log(tmp_path, [unseen, claude("user", "Go"), empty, claude_call("shot"), *novel, image])
    assert [(gap.kind, gap.step, gap.size) for gap in run.gaps] == [
        ("unknown_record", 1, 2),
        ("unreadable_content", 2, 1),
    ]


def test_a_torn_line_is_a_gap_only_from_its_own_request_on(tmp_path):
    path = save(tmp_path / "s1.jsonl", [*work("A", "a"), *work("B", "b"), claude("user", "C")])
    path.write_text(path.read_text() + '{"type": "assistant", "mess')
    errors = []
    first, second = read(path, errors)
    assert (gap_kinds(first), gap_kinds(second)) == ([], ["bad_record"])
    assert [error.line for error in errors] == [10]


def test_an_excerpt_says_that_its_request_is_missing(tmp_path):
    [run] = read_log(tmp_path, work("A", "a")[1:])
    assert (run.task, gap_kinds(run)) == (None, ["missing_history"])


def test_a_deciding_output_that_was_cut_is_a_gap_at_its_step(tmp_path):
    cut = claude_result("cat", "port: 54\n\n... [900 characters truncated] ...")
    [run] = read_log(tmp_path, [claude("user", "Go"), claude_call("cat"), cut])
    assert [(gap.kind, gap.step) for gap in find_gaps(run)] == [("truncated", 2)]
