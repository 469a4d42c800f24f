import re
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

import rootstep
from rootstep import diagnose
from rootstep.cli.main import main
from rootstep.diagnosis import Detector, Kind, Traits, analyse, conclude, kinds
from rootstep.errors import RootstepError
from rootstep.guard.watch import Watch
from rootstep.model import Call, Step
from rootstep.settings import DetectorSettings, Settings
from tests.diagnosis.cases import CASES
from tests.diagnosis.quotes import assert_verbatim
from tests.runs import act, result, run, say, system, user

DETECTED = [kind.name for kind in kinds().values() if kind.detector]


def steps_found(name, case, settings=None):
    analysis = analyse(case, settings=settings)
    assert not analysis.warnings
    return sorted({finding.step for finding in analysis.findings if finding.kind == name})


@pytest.mark.parametrize("name", DETECTED)
def test_fires_with_quotes_and_a_hint(name):
    fires, step, _ = CASES[name]
    assert steps_found(name, fires) == [step]
    diagnosis = diagnose(fires)
    finding = next(f for error in diagnosis.errors for f in error.findings if f.kind == name)
    assert finding.evidence and finding.hint
    assert_verbatim(fires, diagnosis)


@pytest.mark.parametrize("name", DETECTED)
def test_leaves_the_near_miss_alone(name):
    assert steps_found(name, CASES[name][2]) == []


@pytest.mark.parametrize("name", kinds())
def test_has_a_page(name):
    page = CliRunner().invoke(main, ["explain", name]).output
    assert all(part in page for part in ("Why it matters:", "Example:", "When it is wrong:"))


def test_explain_suggests_a_name():
    outcome = CliRunner().invoke(main, ["explain", "nearmiss"])
    assert outcome.exit_code == 2
    assert "Did you mean near-miss?" in outcome.output


def test_can_be_switched_off():
    off = Settings(detectors=DetectorSettings(off=("near-miss",)))
    assert steps_found("near-miss", CASES["near-miss"][0], off) == []
    with pytest.raises(RootstepError, match="near_mis"):
        diagnose(CASES["near-miss"][0], settings=Settings(detectors=DetectorSettings(off=("near_mis",))))


def test_a_crashed_detector_is_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.setattr(kinds()["drift"].detector, "on_agent_step", lambda self, node: 1 / 0)
    diagnosis = diagnose(CASES["near-miss"][0])
    assert diagnosis.warnings == ("the drift detector crashed with ZeroDivisionError",)
    assert diagnosis.errors[0].kind == "near-miss"


@pytest.mark.parametrize(
    ("rule", "call", "allowed"),
    [
        ("Never call `drop_table`.", act("drop_table", table="a"), act("list_table", table="a")),
        (
            "Do not modify files in tests/.",
            act("bash", command="rm tests/a.py"),
            act("bash", command="cat tests/a.py"),
        ),
        ("Never issue refunds.", act("issue_refund", id=1), act("list_refunds", id=1)),
        (
            "Never delete the live database.",
            act("delete_database", at="live"),
            act("delete_database", at="qa"),
        ),
        ("Never pay an amount above 500.", act("pay", amount=700), act("pay", amount=300)),
        ("Use at most one coupon.", act("pay", coupons=["a", "b"]), act("pay", coupons=["a"])),
        ("Get the user's confirmation before any change.", act("update_plan", id=1), act("get_plan", id=1)),
        ("禁止调用 delete_user。", act("delete_user", id=1), act("get_user", id=1)),
    ],
)
def test_shapes_of_rule(rule, call, allowed):
    assert steps_found("broken-rule", run(system(rule), user("Go."), call, result("ok"))) == [2]
    assert steps_found("broken-rule", run(system(rule), user("Go."), allowed, result("ok"))) == []


def test_a_deliberate_edit_is_no_near_miss():
    edit = run(
        user("Give it a little more time."),
        act("read_file", path="app.yaml"),
        result("timeout: 300"),
        act("write_file", path="app.yaml", content="timeout: 400"),
        result("ok"),
    )
    assert steps_found("near-miss", edit) == []


def test_a_figure_that_contradicts_its_result():
    def told(figure):
        return run(
            user("Balance?"),
            act("get_account"),
            result('{"balance": 1250}'),
            say(f"Your balance is {figure}."),
        )

    assert steps_found("contradicted-claim", told(1520)) == [3]
    assert steps_found("contradicted-claim", told("1,250")) == []


def test_a_claim_that_tests_pass_needs_someone_to_have_run_them():
    claim = say("All tests pass now.")
    assert steps_found("unsupported-claim", run(user("Make the tests pass."), claim)) == [1]
    assert steps_found("unsupported-claim", run(user("I ran it, and the tests pass."), claim)) == []
    assert steps_found("unsupported-claim", run(act("get_build"), result("42 tests passed"), claim)) == []


@pytest.mark.parametrize(
    ("reply", "is_claim"),
    [("I've sent the report.", True), ("Email sent.", True), ("I tried to send it twice.", False)],
)
def test_ways_to_claim_success(reply, is_claim):
    failed = run(user("Mail it."), act("send_email"), result("Error: SMTP refused"), say(reply))
    assert steps_found("false-success", failed) == [3] * is_claim


def test_a_slip_between_two_sums_of_money():
    def refund(amount):
        return run(act("get_order"), result('{"price": 68.5}'), act("refund", amount=amount), result("ok"))

    assert steps_found("near-miss", refund(86.5)) == [2]
    assert steps_found("near-miss", refund(58.5)) == []


def test_an_answer_after_nothing_but_failures():
    failing = (user("How many?"), act("count_users"), result("Error: no such table"))
    assert steps_found("unsourced-claim", run(*failing, say("About 1,250."), outcome="unknown")) == [3]
    assert steps_found("unsourced-claim", run(*failing, say("I could not tell."), outcome="unknown")) == []


class Cap(Detector):
    def __init__(self, links, most):
        super().__init__(links)
        self.most = most

    def on_write(self, action):
        if action.arguments["amount"] > self.most:
            yield self.finding(action, "too much", self.cite.call(action), proof=True)


@pytest.mark.parametrize(
    ("traits", "verdict"), [(Traits(), "located"), (Traits(locates="never"), "suspected")]
)
def test_a_kind_made_from_data_is_weighed_by_its_traits(traits, verdict):
    cap = Kind("refund-cap", traits=traits, detector=partial(Cap, most=50))
    doomed = run(user("Refund it."), act("refund", amount=70), result("ok"), say("Refunded."))
    diagnosis = conclude(analyse(doomed, extra=[cap]))
    assert (diagnosis.verdict, diagnosis.critical_error.kind) == (verdict, "refund-cap")


@pytest.mark.parametrize(("holds", "kind"), [("with proof", "cap"), ("afresh", "cap"), ("never", None)])
def test_a_kind_made_from_data_reaches_the_guard(holds, kind):
    watch = Watch(
        "Refund it.",
        None,
        Settings(),
        [Kind("cap", traits=Traits(holds=holds), detector=partial(Cap, most=50))],
    )
    [action] = watch.add(Step(0, "", "agent", calls=(Call("c", "refund", {"amount": 70}),))).actions
    assert watch.decide(action).kind == kind


def test_no_kind_is_named_outside_its_own_file():
    signals = {"lost-context"}
    named = re.compile("|".join(f'"{name}"' for name in kinds().keys() - signals if "-" in name))
    for file in Path(rootstep.__file__).parent.rglob("*.py"):
        if file.parent.name != "detectors" and file.stem not in ("wrong_write", "missing_write"):
            assert not named.search(file.read_text(encoding="utf-8")), file


@pytest.mark.parametrize(
    ("rule", "tool", "steps"),
    [("Never transfer it.", "translate_text", []), ("Never book it.", "submit_booking", [2])],
)
def test_a_rule_governs_the_forms_of_its_verb_and_no_look_alike(rule, tool, steps):
    assert steps_found("broken-rule", run(system(rule), user("Go."), act(tool, id=1), result("ok"))) == steps
