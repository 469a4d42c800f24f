import pytest

from tests.readers.logs.builders import commands, gap_kinds, read, results, save

HEADER = {"sessionId": "abcdefgh-1", "projectHash": "f00"}
ASK = {"id": "u1", "type": "user", "content": [{"text": "Go"}]}


def reply(message_id, command, response, status="success", **fields):
    call = {"id": command, "name": "run_shell_command", "args": {"command": command}, "status": status}
    call |= {"result": response and [{"functionResponse": {"response": response}}], **fields}
    return {"id": message_id, "type": "gemini", "content": "", "toolCalls": [call]}


@pytest.mark.parametrize(
    ("response", "status", "expected"),
    [
        (
            {"output": "Command: x\nDirectory: .\nOutput: no x\nError: (none)\nExit Code: 127\nSignal: 0"},
            "success",
            ("no x", 127, None),
        ),
        ({"output": "Output: (empty)\nExit Code: 1\nProcess Group PGID: 7"}, "success", ("", 1, None)),
        ({"error": "Bad path"}, "error", ("Bad path", None, "error")),
        ({"error": "Stopped"}, "cancelled", ("Stopped", None, "refused")),
    ],
)
def test_the_exit_code_is_in_the_text_and_a_cancellation_is_no_error(tmp_path, response, status, expected):
    [run] = read(save(tmp_path / "s.json", {**HEADER, "messages": [ASK, reply("g1", "x", response, status)]}))
    assert [(result.text, result.exit_code, result.status) for result in results(run)] == [expected]


def test_later_lines_update_earlier_ones_and_rewound_work_stays(tmp_path):
    done = reply("g1", "a", {"output": "whole"})
    masked = {"id": "g1", "toolCalls": [{"id": "a", "result": "masked"}]}
    summary = {"id": "u2", "type": "user", "content": "<state_snapshot>a ran</state_snapshot>"}
    lines = [HEADER, ASK, reply("g1", "a", None, "executing"), done, {"$patch": masked}, {"$rewindTo": "g1"}]
    lines += [
        {"$set": {"messages": [ASK, summary]}},
        reply("g2", "b", {"output": "next"}),
        {"type": "hologram", "content": "Look"},
        {"$touch": {"summary": "A new operator"}},
    ]
    [run] = read(save(tmp_path / "s.jsonl", lines))
    assert [result.text for result in results(run)] == ["whole", "next"]
    assert [step.kind for step in run.steps if step.kind] == ["bookkeeping", "compaction"]
    assert gap_kinds(run) == ["unknown_record", "unfinished"]


def test_a_subagent_joins_its_parent(tmp_path):
    parent = [HEADER, ASK, reply("g1", "delegate", {"output": "3"}, agentId="kid", name="investigator")]
    header = {**HEADER, "sessionId": "kid", "kind": "subagent"}
    save(tmp_path / "session-2026-abcdefgh.jsonl", parent)
    save(tmp_path / "abcdefgh-1/kid.jsonl", [header, ASK, reply("g1", "wc", {"output": "3"})])
    [run] = read(tmp_path)
    assert commands(run) == ["delegate", "wc"]
    assert {step.agent for step in run.steps} == {None, "investigator"}
