import asyncio
import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from rootstep.cli.main import main
from rootstep.mcp.server import RootstepServer
from rootstep.mcp.sources import Sources
from rootstep.workspace import following, workers

KEY = "sk-ant-api03-" + "Zq8vN2xLw7Rt4Yb1" * 4
CLI_LOGS = Path(__file__).parents[1] / "clis" / "logs"
WRONG = {"step": 3, "quote": "amount=90", "problem": "It refunded more than was paid"}


def refund(id, amount=90, outcome="failed", asked="Refund order A1."):
    def call(n, name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"role": "assistant", "tool_calls": [{"id": n, "type": "function", "function": function}]}

    messages = [
        {"role": "user", "content": asked},
        call("c1", "get_order", order_id="A1"),
        {"role": "tool", "tool_call_id": "c1", "content": '{"order_id": "A1", "total": 40}'},
        call("c2", "refund", order_id="A1", amount=amount),
        {"role": "tool", "tool_call_id": "c2", "content": "refunded"},
        {"role": "assistant", "content": "All done."},
    ]
    return {"id": id, "outcome": outcome, "messages": messages}


def save(path, run):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(run))


def rootstep(*arguments):
    ended = CliRunner().invoke(main, arguments)
    assert ended.exit_code == 0, ended.output
    return ended.stdout


def agent_of(*folders, store=None):
    server = RootstepServer(Sources(folders, store))

    async def call(name, arguments):
        async with Client(server) as client:
            return await client.call_tool(name, arguments)

    def ask(name, /, fails=False, **arguments):
        result = asyncio.run(call(name, arguments))
        assert result.is_error == fails, result.content[0].text
        return result.content[0].text

    return ask


@pytest.fixture
def ask(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(workers, "_start_pool", None)
    save(tmp_path / "project/runs/bad.json", refund("bad"))
    save(tmp_path / "project/runs/good.json", refund("good", 40, "succeeded"))
    save(tmp_path / "private/diary.json", refund("diary", asked="Dear diary"))
    monkeypatch.chdir(tmp_path / "project")
    return agent_of()


def data(answer):
    return re.search(r"^<(data-\w+)>\n(.*)\n</\1>$", answer, re.MULTILINE | re.DOTALL)[2]


def test_it_serves_on_standard_input_and_output(ask):
    async def talk():
        line = ["-m", "rootstep", "mcp", "runs"]
        async with Client(
            StdioServerParameters(command=sys.executable, args=line, env={**os.environ})
        ) as one:
            return (await one.list_tools()).tools, await one.call_tool("list_runs", {"outcome": "failed"})

    tools, listed = asyncio.run(talk())
    assert "1 of 2 runs" in listed.content[0].text and "- bad (failed, 6 steps)" in listed.content[0].text
    assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["submit_opinion"]
    assert all(f"`{tool.name}`" in rootstep("mcp", "--skill") for tool in tools)


def test_an_agent_goes_from_a_failure_to_a_check(ask):
    assert "step 3" in ask("diagnose", run="ba")
    assert "step 2 (tool), 1 time" in ask("search_steps", text='"TOTAL": 40', run="bad")
    assert "found in 2 places" in ask("search_steps", text="total")
    assert "All done" not in ask("read_steps", run="bad", steps="1,2-3")
    assert "from 0 to 5" in ask("read_steps", run="bad", steps="9", fails=True)
    assert "runs/bad.json" in ask("show_coverage", run="bad")
    assert "1 failure in 2 runs" in ask("list_patterns")
    assert "1 of 1 failure" in ask("fix_brief") and "--run=bad" in ask("fix_brief", run="bad")
    tried = ask("backtest_check", tool="refund", require="args.amount <= record(args.order_id).total")
    assert "1 of 1 failure" in tried and "0 of 1 success" in tried
    assert "get_order, refund" in ask("backtest_check", tool="repay", require="true", fails=True)
    assert "run, steps" in ask("read_steps", run="bad", step="3", fails=True)
    assert "has a mistake" in ask("backtest_check", require="args.amount <=", fails=True)
    Path("rootstep.toml").write_text(tried[tried.index("[[checks]]") : tried.rindex("</data")])
    assert "1 of 1 failure" in ask("backtest_check") and "draft" in ask("diagnose", run="bad")


def test_a_long_answer_comes_in_parts_that_lose_nothing(ask):
    words = [f"w{n}" for n in range(900)]
    save("long.json", refund("long", asked="\n".join(words) + "x" * 2000 + "</data>"))
    parts, offset = [], 0
    while offset is not None:
        answer = ask("read_steps", run="long", steps="0", max_chars=1000, offset=offset)
        parts.append(data(answer))
        offset = (more := re.search(r"offset=(\d+)\.$", answer)) and int(more[1])
    assert max(map(len, parts)) <= 1000
    assert "".join("".join(parts).split()).endswith("".join(words) + "x" * 2000 + "</data>")


@pytest.mark.parametrize("settings", ["", "[redaction]\nenabled = false"])
@pytest.mark.parametrize("place", [["runs"], ["--store", "../runs.db"]])
def test_an_opinion_is_checked_and_then_shows_at_the_prompt(ask, settings, place):
    Path("rootstep.toml").write_text(settings)
    save("runs/bad.json", refund("bad", asked=f"Refund order A1 with {KEY}"))
    if "--store" in place:
        rootstep("ingest", "runs", *place, "--jobs", "1")
        ask = agent_of(store=place[1])
    assert '"critical"' in ask("opinion_form", run="bad")

    def submit(fails=False, **critical):
        return ask("submit_opinion", run="bad", opinion={"critical": WRONG | critical}, fails=fails)

    def diagnosed():
        return json.loads(rootstep("diagnose", *place, "--run", "bad", "--json", "--jobs", "1"))

    assert 'step 3, "amount=99": no step says this' in submit(fails=True, quote="amount=99")
    assert not diagnosed().get("judgement")
    assert "it stands in step 2" in submit(evidence=[{"step": 4, "quote": '"total": 40'}])
    assert "rejected" not in submit(
        evidence=[{"step": 2, "quote": '"total": 40'}], problem="Ninety is too much"
    )
    found = diagnosed()
    assert (found["judgement"]["model"], found["verdict"]) == ("mcp:agent", "suspected")
    assert "Ninety is too much" in json.dumps(found) and "Ninety" in ask("list_runs")
    assert KEY not in ask("read_steps", run="bad", full=True)


def test_errors_and_names_are_redacted(ask):
    Path("rootstep.toml").write_text("[redaction]\nenabled = false")
    Path(f"runs/{KEY}.json").write_text('{"messages": [')
    answers = [
        ask("list_runs"),
        ask("diagnose", run=KEY, fails=True),
        ask("diagnose", path=KEY, fails=True),
        ask("diagnose", offset=KEY, fails=True),
        ask(KEY, fails=True),
    ]
    assert "1 input could not be read" in answers[0]
    assert not any(KEY[-12:] in answer for answer in answers)


@pytest.mark.parametrize(
    "path",
    ["../private", "runs/../../private/diary.json", "door", "door/../private", "l.json", "l.db", "-", "\0"],
)
def test_no_path_leads_outside(ask, path):
    rootstep("ingest", "../private", "--store", "../private/runs.db", "--jobs", "1")
    for link, target in {"door": "", "l.json": "diary.json", "l.db": "runs.db"}.items():
        Path(link).symlink_to(f"../private/{target}")
    assert re.search("outside the folders|no such file", ask("list_runs", path=path, fails=True))
    assert "diary" not in ask("list_runs").lower()


def test_a_linked_file_of_spans_does_not_join_a_run(ask):
    def spans(n, said):
        messages = json.dumps([{"role": "user", "parts": [{"type": "text", "content": said}]}])
        values = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": messages}
        span = {"traceId": "ab" * 16, "spanId": f"{n:016}", "name": "chat", "startTimeUnixNano": n}
        span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}

    save("spans/1.json", spans(1, "Hello"))
    save("../private/2.json", spans(2, "Dear diary"))
    Path("spans/2.json").symlink_to("../../private/2.json")
    assert "Dear diary" not in ask("read_steps", path="spans")
    save("spans/3.json", spans(3, "Goodbye"))
    assert "Goodbye" in ask("read_steps", path="spans")


def test_only_what_changed_is_read_again(ask, monkeypatch):
    read, read_file = [], following.read_file
    monkeypatch.setattr(following, "read_file", lambda f, *rest: read.append(f.source) or read_file(f, *rest))
    time.sleep(0.05)  # A file as new as the clock's tick is not trusted to have stayed the same.
    ask("list_runs")
    save("runs/bad.json", refund("bad", asked="Refund order B2."))
    save("runs/new.json", refund("new"))
    time.sleep(0.05)
    assert "order B2" in ask("list_runs")
    Path("runs/new.json").unlink()
    assert "2 of 2 runs" in ask("list_runs")
    assert [Path(file).stem for file in read] == ["bad", "good", "bad", "new"]


def test_a_store_is_followed(ask):
    rootstep("ingest", "runs/bad.json", "--store", "runs.db", "--jobs", "1")
    time.sleep(0.05)
    assert "1 of 1 run" in ask("list_runs", path="runs.db")
    rootstep("ingest", "runs", "--store", "runs.db", "--jobs", "1")
    assert "2 of 2 runs" in ask("list_runs", path="runs.db")


def test_the_newest_session_needs_no_path(ask):
    assert "found no Claude Code" in ask("list_runs", path="@last", fails=True)
    logs = Path(os.environ["CLAUDE_CONFIG_DIR"], "projects", re.sub(r"[^a-zA-Z0-9]", "-", str(Path.cwd())))
    logs.mkdir(parents=True)
    log = shutil.copy(min(CLI_LOGS.glob("claude-code/*/session/*/*.jsonl")), logs)
    assert str(log) in ask("diagnose", path="@last", run="#1")
