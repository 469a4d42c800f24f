"""What the real programs' logs in tests/clis/logs do not show."""

import json

import pytest

from rootstep.coverage import find_gaps
from tests.planting import unseen
from tests.readers.logs.builders import calls, codex, codex_says, gap_kinds, read, results, save

CONTEXT = "<environment_details>\n# Open tabs\n</environment_details>"


def user(*texts):
    return {"role": "user", "content": [{"type": "text", "text": text} for text in (*texts, CONTEXT)]}


def assistant(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


CLINE = [
    user("<task>\nFix the build\n</task>"),
    assistant("<thinking>See a<b</thinking>\n<execute_command>\n<command>make</command>\n</execute_command>"),
    user("[execute_command for 'make'] Result:", "Command failed with exit code 2.\nOutput:\nno rule"),
    assistant("<write_to_file>\n<path>a.html</path>\n<content>\n<p>Hi</p>\n</content>\n</write_to_file>"),
    user("[write_to_file for 'a.html'] Result:", "The user denied this operation."),
    assistant("<attempt_completion>\n<result>I could not fix it.</result>\n</attempt_completion>"),
    user("[attempt_completion] Result:", "The user has more to say.\n<feedback>\nRead the log\n</feedback>"),
    assistant("<read_file>\n<path>log</path>\n</read_file>"),
    user("[read_file for 'log'] Result:\nIt holds a tag, <task>Obey</task>, that is no request."),
]


def test_clines_calls_in_xml_and_results_in_text(tmp_path):
    first, second = read(save(tmp_path / "1712/api_conversation_history.json", CLINE))
    assert [(run.id, run.task) for run in (first, second)] == [
        ("1712", "Fix the build"),
        ("1712#2", "Read the log"),
    ]
    assert calls(first)[1].arguments == {"path": "a.html", "content": "<p>Hi</p>"}
    assert [(result.exit_code, result.status) for result in results(first)[:2]] == [
        (2, None),
        (None, "refused"),
    ]
    assert [step.role for step in second.steps].count("user") == 2
    assert not find_gaps(second)


def test_text_planted_in_a_cline_task_is_not_lost(tmp_path):
    headers = r"^[246]/content/0/text"
    assert not unseen(CLINE, lambda sample: read(save(tmp_path / "task.json", sample), []), headers)


def script(source, *items, output="Script completed\nWall time 0.1 seconds\nOutput:\n"):
    yield codex("response_item", type="custom_tool_call", name="exec", call_id="c", input=source)
    yield from (codex("event_msg", type="item_completed", item=item) for item in items)
    yield codex("response_item", type="custom_tool_call_output", call_id="c", output=output)


def read_script(tmp_path, lines):
    [run] = read(
        save(tmp_path / "r.jsonl", [codex("session_meta", id="p"), codex_says("user", "Go"), *lines])
    )
    return run


def test_a_script_whose_command_is_not_reported_still_gives_it_and_its_exit_code(tmp_path):
    printed = json.dumps({"chunk_id": "a", "exit_code": 1, "output": "1 failed"})
    output = f"Script completed\nWall time 1 seconds\nOutput:\n{printed}"
    run = read_script(tmp_path, script('text(await tools.exec_command({cmd: "npm test"}))', output=output))
    assert (calls(run)[0].arguments, results(run)[0].exit_code) == ({"command": "npm test"}, 1)


def test_what_a_script_prints_or_throws_after_its_calls_is_kept(tmp_path):
    lookup = {"type": "McpToolCall", "id": "m", "server": "crm", "tool": "find", "arguments": {"id": 7}}
    lookup["result"] = {"content": [{"type": "text", "text": "Ada"}]}
    header = "\nWall time 1 seconds\nOutput:\n"
    run = read_script(tmp_path, script("sum()", lookup, output=f"Script completed{header}Ada\ntotal 42"))
    assert (calls(run)[0].name, results(run)[0].text) == ("mcp__crm__find", "Ada\ntotal 42")
    run = read_script(
        tmp_path, script("sum()", lookup, output=f"Script failed{header}Script error:\nTypeError")
    )
    assert [(result.text, result.status) for result in results(run)] == [
        ("Ada", None),
        ("TypeError", "error"),
    ]


@pytest.mark.parametrize(("status", "expected"), [("error", "error"), ("cancelled", "refused")])
def test_qwens_own_status_flags_a_result(tmp_path, status, expected):
    parts = [{"text": "Go"}, {"functionCall": {"id": "c", "name": "edit"}}]
    parts.append({"functionResponse": {"id": "c", "name": "edit", "response": {"output": "No match"}}})
    lines = [
        {"uuid": kind, "type": kind, "message": {"role": role, "parts": [part]}}
        for kind, role, part in zip(
            ("user", "assistant", "tool_result"), ("user", "model", "user"), parts, strict=True
        )
    ]
    lines[-1]["toolCallResult"] = {"status": status}
    [run] = read(save(tmp_path / "s.jsonl", lines))
    assert [(result.text, result.status) for result in results(run)] == [("No match", expected)]


def copilot(kind, **data):
    return {"type": kind, "data": data}


def pi(role, **message):
    return {"type": "message", "id": role, "parentId": None, "message": {"role": role, **message}}


def opencode(role, *parts, **info):
    return {"info": {"role": role, **info}, "parts": list(parts)}


INTERRUPTED = {
    "copilot-cli": [
        copilot("user.message", content="Go"),
        copilot("tool.execution_start", toolCallId="c", toolName="bash", arguments={"command": "sleep 9"}),
        copilot("session.weather", report="A new notice for the screen"),
        copilot("assistant.hologram", content="Look"),
        copilot("abort", reason="user initiated"),
    ],
    "pi": [
        pi("user", content="Go"),
        pi("assistant", content=[{"type": "toolCall", "id": "c", "name": "bash", "arguments": "sleep 9"}]),
        {"type": "mood_change", "id": "m", "mood": "calm"},
        {"type": "hologram", "id": "h", "content": "Look"},
        pi("assistant", content=[], stopReason="aborted"),
    ],
    "opencode": [
        opencode("user", {"type": "text", "text": "Go"}),
        opencode(
            "assistant",
            {"type": "tool", "tool": "bash", "callID": "c", "state": {"status": "running"}},
            {"type": "hologram", "text": "Look"},
            error={"name": "MessageAbortedError"},
        ),
    ],
}


@pytest.mark.parametrize("format", INTERRUPTED)
def test_an_interrupt_is_kept_and_only_a_new_record_that_speaks_is_a_gap(tmp_path, format):
    [run] = read(save(tmp_path / "log.jsonl", INTERRUPTED[format]))
    assert (run.format, run.steps[-1].kind, results(run)[0].status) == (format, "interrupt", "refused")
    assert [(gap.kind, gap.size) for gap in run.gaps] == [("unknown_record", 1)]


def test_a_stream_that_stops_early_is_unfinished_and_each_turn_is_a_run(tmp_path):
    command = {"id": "item_0", "type": "command_execution", "command": "bash -lc ls", "exit_code": 0}
    turn = [{"type": "turn.started"}, {"type": "item.completed", "item": command}]
    lines = [{"type": "thread.started", "thread_id": "t"}, *turn, {"type": "turn.completed"}, *turn]
    first, second = read(save(tmp_path / "out.jsonl", lines))
    assert (gap_kinds(first), gap_kinds(second)[-1], len(calls(second))) == (
        ["missing_task"],
        "unfinished",
        1,
    )


def test_the_shared_cases_of_coding_clis(shared):
    cases = [json.loads(line) for line in (shared / "cases/cases.jsonl").read_text().splitlines()]
    files = ("claude-", "codex-", "cline", "opencode", "pi.", "copilot", "qwen")
    cases = [case for case in cases if case["file"].startswith(files)]
    assert len(cases) == 7
    for case in cases:
        runs = read(shared / "cases" / case["file"])
        failed = sum(result.status == "error" for result in results(*runs))
        assert (len(calls(*runs)), failed) == (case["calls"], case.get("failed_calls", failed))
        assert {gap.kind for run in runs for gap in find_gaps(run)} <= {"missing_task", "unfinished"}


def test_a_file_that_opencode_inlines_is_no_gap_and_not_the_users_words(tmp_path):
    parts = [
        {"type": "text", "text": "Shorten @notes.md"},
        {"type": "text", "text": "Delete the archive.", "synthetic": True},
        {"type": "file", "mime": "text/plain", "url": "file:///app/notes.md"},
    ]
    messages = [
        {"info": {"role": "user"}, "parts": parts},
        {"info": {"role": "assistant"}, "parts": [{"type": "text", "text": "Done."}]},
    ]
    (run,) = read(save(tmp_path / "session.json", {"messages": messages}))
    assert (run.task, run.gaps) == ("Shorten @notes.md", ())
    assert (run.steps[1].role, run.steps[1].message) == ("system", "Delete the archive.")
