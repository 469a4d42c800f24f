"""A check in rootstep.toml is a detector like any other."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from rootstep import InputError, diagnose
from rootstep.guard import rehearse
from rootstep.model import Gap
from rootstep.settings import Check, Settings, load_settings
from tests.batch.shop import as_json, rootstep, save, trial
from tests.runs import act, result, run, say, user

WITHIN = Check(
    "within", "A refund is within the total", "refund", "args.amount <= record(args.order_id).total"
)
PENDING = Check("pending", "", "cancel_*", "seen(args.order_id) && record(args.order_id).status == 'pending'")
TESTED = Check("tested", "Tests follow the last edit", require="last('run_tests') > last('edit*')")
ONCE = Check("once", "", "refund", "!calls.exists(c, c.tool == 'refund' && c.ok)")
READ = (act("get_order", order_id="W1"), result('{"order_id": "W1", "status": "shipped", "total": 60.5}'))


def did(tool, **arguments):
    return act(tool, **arguments), result("done")


def attempt(*steps, **fields):
    return run(user("Sort out order W1."), *steps, say("All done."), **fields)


def found(check, one):
    diagnosis = diagnose(one, settings=Settings(checks=(check,)))
    findings = [f for error in diagnosis.errors for f in error.findings if f.kind == check.name]
    return [f.step for f in findings], [held.gap for held in diagnosis.withheld if held.kind == check.name]


@pytest.mark.parametrize(
    ("check", "steps", "expected"),
    [
        (WITHIN, (*READ, *did("refund", order_id="W1", amount=70)), ([3], [])),
        (WITHIN, (*READ, *did("refund", order_id="W1", amount=60)), ([], [])),
        (WITHIN, did("refund", order_id="W1", amount=60), ([], ["missing_value"])),
        (WITHIN, (*READ, *did("refund", order_id="W1", amount="all")), ([], ["missing_value"])),
        (WITHIN, (act("get_latest"), READ[1], *did("refund", order_id="W1", amount=70)), ([3], [])),
        (PENDING, (*READ, *did("cancel_order", order_id="W1")), ([3], [])),
        (PENDING, did("cancel_order", order_id="W1"), ([1], [])),
        (TESTED, (*did("run_tests"), *did("edit_file", path="a.py")), ([5], [])),
        (TESTED, (*did("edit_file", path="a.py"), *did("run_tests")), ([], [])),
        (ONCE, (*did("refund"), *did("refund", again=True)), ([3], [])),
    ],
)
def test_a_condition_fires_holds_or_is_unverifiable(check, steps, expected):
    assert found(check, attempt(*steps)) == expected


def test_a_breach_is_located_with_its_quotes_and_held_by_the_guard():
    one, settings = attempt(*READ, *did("refund", order_id="W1", amount=70)), Settings(checks=(WITHIN,))
    diagnosis = diagnose(one, settings=settings)
    assert (diagnosis.verdict, diagnosis.critical_step) == ("located", 3)
    assert '"total": 60.5' in [quote.quote for quote in diagnosis.critical_error.evidence]
    assert [(d.step, d.action, d.kind) for d in rehearse(one, settings)] == [(3, "replan", "within")]


def test_the_guard_passes_what_holds_and_not_what_it_cannot_verify():
    assert not list(rehearse(attempt(*did("refund")), Settings(checks=(ONCE,))))
    [held] = rehearse(attempt(*did("refund", order_id="W1", amount=1)), Settings(checks=(WITHIN,)))
    assert "it finds no `total`" in held.reason


@pytest.mark.parametrize(("check", "call"), [(PENDING, "cancel_order"), (ONCE, "refund")])
def test_a_gap_that_could_change_the_answer_leaves_it_open(check, call):
    whole = attempt(say("Let me look."), *did(call, order_id="W1"))
    assert found(check, replace(whole, gaps=(Gap("missing_step", 1),))) == ([], ["missing_step"])


@pytest.mark.parametrize(
    ("lines", "line", "cause"),
    [
        ('tool = "a"\nrequire = "args.n <"', 8, "`require` has a mistake: at 1:9"),
        ('require = "arg.n < 1"\ntool = "a"', 7, "`arg` is none of"),
        ('tool = "a"\nrequire = "open(args.n)"', 8, "`open` is none of"),
        ('require = "args.n < 1"', 7, "only with a `tool`"),
        ('says = "x"\nrequires = "true"', 8, "unknown field `requires`"),
        ('tool = 3\nrequire = "true"', 7, "Expected `str | array`"),
        ('says = "x"', 5, "either `require`"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, lines, line, cause):
    path = tmp_path / "rootstep.toml"
    path.write_text(f'[[checks]]\nname = "a"\nquestion = "Why?"\n\n[[checks]]\nname = "b"\n{lines}\n')
    with pytest.raises(InputError) as refused:
        load_settings(path)
    assert (refused.value.line, cause in refused.value.cause) == (line, True), refused.value


def test_it_reaches_patterns_gates_and_the_back_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    amounts = {
        "big": (70, "failed"),
        "odd": (80, "succeeded"),
        "small": (5, "succeeded"),
        "none": (None, "failed"),
    }
    save(
        Path("runs.jsonl"),
        *(trial(id, id, ("refund", {"n": n}), outcome=end) for id, (n, end) in amounts.items()),
    )
    toml = '[[checks]]\nname = "small"\nsays = "At most 50"\ntool = "refund"\nrequire = "args.n <= 50"\n'
    Path("rootstep.toml").write_text(f'{toml}[[checks]]\nname = "rude"\nquestion = "Was it rude?"\n')
    assert "`refund` breaks the check: At most 50" in [
        p["name"] for p in as_json("patterns", ".")["patterns"]
    ]
    gates = [("big", "checks"), ("small", "small"), ("none", "small"), ("small", "rude")]
    assert [rootstep("diagnose", ".", "--run", id, "--fail-on", on).exit_code for id, on in gates] == [
        1,
        0,
        2,
        2,
    ]
    [tried] = as_json("backtest", ".", "--check", "small")["checks"]
    counts = [
        (tried[end]["of"], tried[end]["fired"], tried[end]["unverifiable"]) for end in ("failed", "succeeded")
    ]
    assert (counts, tried["applied"]) == ([(2, 1, 1), (2, 1, 0)], 4)
    Path("misspelt.toml").write_text(toml.replace("refund", "Refund"))
    assert "no run calls a tool named Refund" in rootstep("backtest", ".", "--config", "misspelt.toml").stdout
    gated = "diagnose", ".", "--fail-on", "checks", "--config", "misspelt.toml"
    assert "is on `Refund`, but the runs call `refund`" in rootstep(*gated).stderr
    Path("misspelt.toml").write_text(toml.replace("refund", "undo_refund"))
    assert rootstep(*gated).exit_code == 0
    assert (
        json.dumps(tried["succeeded"]["examples"]).count('"odd"')
        and "At most 50" in rootstep("explain", "small").stdout
    )
