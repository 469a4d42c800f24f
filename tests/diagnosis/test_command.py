import json

import pytest
from click.testing import CliRunner

from rootstep.cli.demo import EXAMPLES
from rootstep.cli.main import main

PAYOUT = str(EXAMPLES / "payout.json")


def rootstep(*arguments, **options):
    return CliRunner().invoke(main, [*map(str, arguments)], **options)


def test_one_run_is_one_screen():
    screen = rootstep("diagnose", PAYOUT, env={"COLUMNS": "80"}).stdout
    assert screen.startswith(
        "located[near-miss] at step 12: `add_payout_line` was given 86.5 where the source says 68.5"
    )
    words = " ".join(screen.split())
    assert all(part in words for part in ("12 latent", "35 manifestation", "help:"))
    assert len(screen.splitlines()) <= 24
    detailed = " ".join(rootstep("diagnose", PAYOUT, "--detail").stdout.split())
    for part in ("propagation", "reached 18 steps", "repaired at step 18", "signals:", "coverage:"):
        assert part in detailed and part not in words


@pytest.mark.parametrize("style", [(), ("--markdown",)])
def test_with_no_proof_it_says_what_the_run_did_and_how_to_ask_a_model(style):
    shown = " ".join(rootstep("diagnose", EXAMPLES / "exchange-trial-1.json", *style).stdout.lower().split())
    assert all(part in shown for part in ("did last:", "changed:", "--model claude-code"))
    assert "coverage" not in shown


def test_many_runs_are_a_table():
    lines = rootstep("diagnose", EXAMPLES).stdout.splitlines()
    assert lines[0].split() == ["run", "outcome", "verdict", "step", "conf.", "why"]
    assert [line.split()[0] for line in lines[1:-2]] == [
        "exchange-trial-1",
        "payout-november",
        "restock-week-48",
    ]
    assert lines[-1].startswith("5 runs: 2 located, 3 no fault found")
    assert rootstep("diagnose", EXAMPLES, "--detail").stdout.count("-->") == 5


def test_json_has_the_contract_fields():
    (printed,) = map(json.loads, rootstep("diagnose", PAYOUT, "--json").stdout.splitlines())
    assert (printed["schema"], printed["run"], printed["critical_step"]) == (1, "payout-november", 12)
    assert {"source", "outcome", "verdict", "confidence", "surface_step", "path"} <= printed.keys()
    assert {"origin", "state", "impact", "phases", "evidence"} <= printed["errors"][0].keys()
    assert printed["errors"][0]["evidence"][0]["call"] == "call_06"
    assert printed["coverage"]["gaps"] == []


def test_a_bad_file_does_not_stop_the_batch(tmp_path):
    (tmp_path / "broken.json").write_text('{"messages": [')
    outcome = rootstep("diagnose", tmp_path, PAYOUT, "--json")
    assert (outcome.exit_code, len(outcome.stdout.splitlines())) == (3, 1)
    assert "broken.json" in outcome.stderr


def test_a_runs_text_stays_text():
    hostile = "\x1b]0;owned\x07 <img src=x> [a](http://b) | @all"
    messages = [{"role": "user", "content": hostile}, {"role": "assistant", "content": hostile}]
    piped = json.dumps({"id": hostile, "outcome": "failed", "messages": messages})
    assert "\x1b]" not in rootstep("diagnose", "-", input=piped, color=True).stdout
    markdown = rootstep("diagnose", "-", "--markdown", input=piped).stdout
    assert r"\<img src=x\> \[a\](http:\//b) \|" in markdown
    assert "@all" not in markdown


def test_the_demo_tours_the_examples():
    shown = rootstep("demo").stdout
    assert all(
        part in shown for part in ("located[near-miss]", "located[wrong-write]", "ruled out:", "risks:")
    )


def test_explain_measures_each_kind(tmp_path):
    def chat(number, outcome, account, tool="pay"):
        call = {"id": "c", "function": {"name": tool, "arguments": json.dumps({"account": account})}}
        lookup = {"id": "d", "function": {"name": "get_fee", "arguments": "{}"}}
        messages = [
            {"role": "user", "content": f"Pay bill {number} to ACC-48213."},
            {"role": "assistant", "tool_calls": [call, lookup]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
            {"role": "tool", "tool_call_id": "d", "content": "Error: no such fee"},
        ]
        return json.dumps({"id": f"r{number}", "outcome": outcome, "messages": messages})

    runs = [
        chat(n, "failed", "ACC-48231") if n < 10 else chat(n, "succeeded", "ACC-48213") for n in range(20)
    ]
    (tmp_path / "runs.jsonl").write_text("\n".join(runs))
    (tmp_path / "labels.csv").write_text(
        "file,run,step\n" + "".join(f"runs.jsonl,r{n},1\n" for n in range(6))
    )
    shown = rootstep(
        "explain", "--measure", str(tmp_path / "runs.jsonl"), "--labels", str(tmp_path / "labels.csv")
    )
    rows = [line.split() for line in shown.stdout.splitlines()]
    assert ["near-miss", "proof", "10", "0", "6/6", "proof"] in rows
    assert ["not-found", "lead", "10", "10", "6/6", "lead"] in rows
    assert ["drift", "-", "0", "0", "0/0", "too", "few"] in rows
