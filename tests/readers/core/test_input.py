import gzip
import json
import os
import pickle
import random
from importlib.metadata import EntryPoint

import msgspec
import pytest

import rootstep
from rootstep.model import Run, Step
from rootstep.readers import decoding, document, limits, registry
from rootstep.readers.discovery import discover
from rootstep.readers.reading import PassedOver, ReadOptions, read_input
from rootstep.store.packing import zstd

MESSAGES = [{"role": "user", "content": "你好"}, {"role": "assistant", "content": "Hi"}]
CHAT = {"id": "a", "outcome": "failed", "messages": MESSAGES}
TEXT = json.dumps(CHAT, ensure_ascii=False, indent=1)
LINE = json.dumps(CHAT)
SECRET = "sk-" + "proj-Zq81mXv0Lr7TbN4cYw2KdE9hUs5A"


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.replace("\n", "\r\n"),
        f"\n\n{LINE}\r\n\r\n",
        gzip.compress(TEXT.encode()),
        zstd.compress(TEXT[:9].encode()) + zstd.compress(TEXT[9:].encode()),
        TEXT.replace('"id"', '"score": NaN, "id"'),
        LINE.replace('"failed"', '" Failed", "score": NaN').replace('{"role', '\n{"role').replace("]", "\n]"),
    ],
)
def test_files_as_people_save_them(read_one, saved):
    assert read_one(saved) == read_one(CHAT)


def test_lone_surrogates_are_replaced_at_any_depth(read_one):
    call = {"id": "c", "function": {"name": "f", "arguments": '{"a": "\\ud83d"}'}}
    run = read_one([{"role": "assistant", "content": "cut \ud83d", "tool_calls": [call]}])
    assert run.steps[0].text == 'cut \ufffd\nf(a="\ufffd")'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (bytes(range(256)), "binary"),
        ("hello", "not JSON"),
        (TEXT[:-40], "ends early"),
        (TEXT.replace('"id"', "id"), "not valid JSON at line 2"),
        (
            '{"messages": [\n{"role": "user", "content": "a"},\n{"role": "user", "content": "b"}\n]',
            "ends early",
        ),
        ('[{"role": "user", "content": "café"}]'.encode("cp1252"), "not UTF-8"),
        (gzip.compress(TEXT.encode())[:-12], "gzip data ends early"),
        (zstd.compress(TEXT.encode())[:-5], "zstd data ends early"),
        ({"weather": "fine"}, "step-log"),
        ([{"name": "Ann", "role": "admin"}], "format is unknown"),
        ("[" * 100_000, "nesting limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_the_rest_is_read(save, read_all, tmp_path, content, cause):
    bad = save(content, "bad.json")
    save(CHAT, "good.json")
    runs, (error,) = read_all(tmp_path)
    assert [run.id for run in runs] == ["a"]
    assert error.startswith(f"{bad}: ") and cause in error


def test_by_default_errors_are_warnings_unless_nothing_is_read(save):
    bad, good = save("", "bad.json"), save(CHAT)
    with pytest.warns(UserWarning, match="bad.json"):
        assert len(list(rootstep.read(bad, good))) == 1
    with pytest.raises(rootstep.InputError, match="no such file"):
        list(rootstep.read(bad.with_name("absent.json")))


def test_a_bad_line_costs_only_its_run(save, read_all):
    runs, errors = read_all(save(f'{LINE[:30]}\n{LINE}\n\n{{"messages": 3}}\n{LINE}\n'))
    assert [(run.id, run.gaps) for run in runs] == [("a", ()), ("a@2", ())]
    assert [error.split(", ")[1][:6] for error in errors] == ["line 1", "line 4"]


def test_a_bad_line_leaves_a_gap_where_the_file_is_one_run(save, read_all):
    first, last = map(json.dumps, MESSAGES)
    (run,), (error,) = read_all(save(f"{first}\n{{oops\n{last}"))
    assert [step.number for step in run.steps] == [0, 2]
    assert ([(gap.kind, gap.step) for gap in run.gaps], run.capture.query) == ([("bad_record", 1)], None)
    assert "line 2" in error


def test_a_whole_file_is_evidence_for_the_query_layer(read_one):
    assert read_one("\n".join(map(json.dumps, MESSAGES))).capture.query == "all 2 lines of the file"


def test_indented_values_in_a_row_are_all_read(save, read_all):
    runs, errors = read_all(save(f"{TEXT}\n{TEXT}\n"))
    assert (len(runs), errors) == (2, [])


def test_what_is_plainly_no_trace_is_passed_over(save, tmp_path):
    others = {
        "README.md": "# Runs",
        "LICENSE": "MIT",
        "notes.txt": "",
        "outcomes.csv": "run,outcome",
        "marked.jsonl": {"file": "run.json", "step": 1},
        "package.json": {"name": "x"},
        ".git/run.json": CHAT,
    }
    for name, content in (others | {"deep/run": CHAT}).items():
        save(content, name)
    items = [item for file in discover([tmp_path]) for item in read_input(file, ReadOptions())]
    assert [type(item) for item in items] == [PassedOver] * len(others) + [Run]


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_loops_pipes_and_repeats_are_walked_once(save, read_all, tmp_path):
    path = save(CHAT, "in/run.json")
    (tmp_path / "in/loop").symlink_to(tmp_path)
    (tmp_path / "self.json").symlink_to("self.json")
    os.mkfifo(tmp_path / "pipe")
    runs, errors = read_all(tmp_path, path, path.parent)
    assert len(runs) == 1
    assert len(errors) == 1 and "self.json" in errors[0]


def test_a_reference_is_followed_only_inside_the_given_folder(save):
    save(CHAT, "outside.json")
    save(CHAT, "in/beside.json")
    opened = next(discover([save(CHAT, "in/run.json")])).open(pytest.fail)
    assert opened.open("beside.json").first == CHAT
    assert [opened.open(name) for name in ("../outside.json", "absent", "a\0b", "x" * 5000)] == [None] * 4


def test_inputs_and_all_that_they_yield_can_be_pickled(save, tmp_path):
    save(f"{LINE}\n{{\n")
    file, options = pickle.loads(pickle.dumps((next(discover([tmp_path])), ReadOptions())))
    error, run = pickle.loads(pickle.dumps(list(read_input(file, options))))
    assert (error.line, run.id) == (2, "a")


def test_format_overrides_recognition(save, read_all):
    path = save({"task_id": 1, "reward": 0, "traj": MESSAGES})
    assert [read_all(path, format=name)[0][0].format for name in (None, "chat")] == ["tau-bench", "chat"]
    assert read_all(path, format="step-log")[1] == [
        f"{path}: it holds no run in the format `step-log`. It looks like `tau-bench`: leave --format out"
    ]
    with pytest.raises(rootstep.RootstepError, match=r"Known formats: .*chat"):
        rootstep.read(path, format="nope")


@pytest.mark.parametrize("format", sorted(reader.NAME for reader in registry.readers()))
def test_a_wrong_format_is_reported_once_a_file(save, read_all, format):
    path = save('{"weather": "fine"}\n{"weather": "foul"}\n{"wea\n{"weather": 3}\n')
    runs, (error,) = read_all(path, format=format)
    assert not runs and error.startswith(f"{path}: it holds no run in the format `{format}`")


def test_limits_refuse_by_name(save, read_all, monkeypatch):
    deep = {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a":' * 101 + "1" + "}" * 101}}
    assert "nesting limit" in read_all(save([deep]))[1][0]
    monkeypatch.setattr(limits, "MAX_STEPS", 1)
    assert "step limit" in read_all(save(CHAT))[1][0]
    monkeypatch.setattr(document, "MAX_BYTES", 10)
    assert "size limit" in read_all(save(CHAT))[1][0]


def test_a_gzip_bomb_is_refused_without_being_held(save, read_all):
    import tracemalloc

    bomb = save(gzip.compress(bytes(2**23)) * (decoding.MAX_BYTES // 2**23 + 1))
    tracemalloc.start()
    errors = read_all(bomb)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "after decompression" in errors[0]
    assert peak < decoding.MAX_BYTES / 2


class Diary:
    NAME = "diary"

    def recognises(self, document):
        return "diary" in document.first

    def read(self, document):
        step = Step(0, "s", "agent", document.first["diary"])
        yield Run("d", document.source, (step,), score=float(document.first.get("score", 0)))


@pytest.fixture
def plugins(monkeypatch):
    def install(**targets):
        entries = [EntryPoint(name, target, registry.ENTRY_POINT) for name, target in targets.items()]
        monkeypatch.setattr("importlib.metadata.entry_points", lambda group: entries)
        registry._plugins.cache_clear()

    yield install
    registry._plugins.cache_clear()


def test_a_broken_plugin_costs_one_warning(plugins, save, read_all):
    plugins(broken="no_such_module", diary=f"{__name__}:Diary")
    with pytest.warns(UserWarning, match="`broken`") as caught:
        runs, _ = read_all(save({"diary": "Monday"}, "a.json"), save({"diary": "Tuesday"}, "b.json"))
    assert ([run.format for run in runs], len(caught)) == (["diary", "diary"], 1)


def test_a_readers_faults_become_errors_that_quote_nothing(plugins, save, read_all):
    plugins(diary=f"{__name__}:Diary")
    runs, errors = read_all(save({"diary": "", "score": "private"}, "a.json"), save({"diary": 3}, "b.json"))
    assert runs == []
    assert "ValueError" in errors[0] and "private" not in errors[0]
    assert "`steps[0].message` has the wrong type" in errors[1]


def test_a_bad_line_gives_a_gap_if_the_reader_does_not_place_it(plugins, save, read_all):
    plugins(diary=f"{__name__}:Diary")
    (run,), _ = read_all(save('{"diary": "Monday"}\n{"dia'))
    assert ([(gap.kind, gap.size) for gap in run.gaps], run.capture.query) == ([("bad_record", 1)], None)


def test_secrets_are_gone_also_from_a_supplied_failure(save, read_one):
    outcomes = save(f"run,outcome,message\nrun,failed,{SECRET} was refused", "outcomes.csv")
    run = read_one([{"role": "user", "content": f"Use {SECRET}"}], outcomes=outcomes)
    assert SECRET.encode() not in msgspec.json.encode(run)
    assert run.failure.message.split()[0] == run.task.split()[1]


CALL = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
BLOCKS = [{"type": "thinking", "thinking": "t"}, {"type": "tool_use", "id": "t", "name": "f", "input": {}}]
TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "Go"}], "timestamp": 1},
    {
        "role": "assistant",
        "name": "A",
        "content": "```bash\nls\n```",
        "extra": {"actions": [{"command": "ls"}]},
    },
    {"role": "user", "content": "<returncode>0</returncode>", "extra": {"returncode": 0, "raw_output": ""}},
    {"role": "assistant", "content": BLOCKS, "tool_calls": [CALL], "usage": {"prompt_tokens": 1}},
    {"role": "tool", "tool_call_id": "c", "content": "ok", "error": False},
    {"type": "function_call_output", "call_id": "t", "output": "ok"},
]
RECORD = {"step_id": 1, "step_type": "plan", "tool_name": "f", "dependency_step_ids": [0], "error_code": "E"}
LOGS = [
    {"id": "a", "task": "t", "outcome": "failed", "tools": [CALL], "messages": TURNS},
    {"task_id": 1, "trial": 0, "reward": 0, "info": {"error": "e"}, "traj": TURNS},
    {"info": {"agent_info": {"llm": "m"}}, "simulations": [{"id": "s", "messages": TURNS}]},
    {"question": "q", "is_correct": False, "system_prompt": {"A": "p"}, "history": TURNS},
    {"trajectory_format": "mini-swe-agent-1", "info": {"exit_status": "Submitted"}, "messages": TURNS},
    {
        "steps": [RECORD, RECORD],
        "events": [{"stage": "gap", "omittedEvents": 1}],
        "final_error": {"message": "m"},
    },
]
JUNK = [None, True, -1, 2**70, 1.5, float("inf"), "", "x", "\ud800", [], [None], [[{}]], {}, {"type": []}]


def damaged(value, chance):
    if chance.random() < 0.06:
        return chance.choice(JUNK)
    if isinstance(value, dict):
        return {key: damaged(item, chance) for key, item in value.items() if chance.random() > 0.03}
    if isinstance(value, list):
        return [damaged(item, chance) for item in chance.choices(value, k=len(value))]
    return value


@pytest.mark.parametrize("log", LOGS)
def test_no_damage_trips_a_reader(save, read_all, log):
    chance, read = random.Random(0), 0
    for _ in range(int(os.environ.get("ROOTSTEP_FUZZ_ROUNDS", 150))):
        content = damaged(log, chance)
        runs, errors = read_all(save(json.dumps(content)))
        assert runs or errors, content
        assert not any("Error)" in error or "wrong type" in error for error in errors), (errors, content)
        read += len(runs)
    assert read > 50
