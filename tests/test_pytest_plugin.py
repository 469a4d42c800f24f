"""The plugin, in a suite of a user's. Each start of pytest is slow, so one suite holds many cases."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

import rootstep

SUITE = """
import asyncio, os
import pytest, rootstep
from rootstep.recording import tool

@tool(irreversible=True)
def pay(account, password=None):
    return f"paid {account}"

def agent(run, account):
    run.step("input", input="Pay the rent to ACC-48213.")
    return pay(account)

def test_passes(rootstep_run):
    assert agent(rootstep_run, "ACC-48213") == "paid ACC-48213"
    rootstep_run.assert_no_findings("near-miss")

def test_fails(rootstep_run):
    assert agent(rootstep_run, "ACC-48231") == "paid ACC-48213"

def test_own_recording(rootstep_run):
    async def work():
        with rootstep.record("Pay the rent to ACC-48213.") as run:
            pay("ACC-48231", password=os.environ["WORD"])
            run.finish("succeeded")

    asyncio.run(work())
    pytest.fail(f"wrong account for {os.environ['WORD']}")

def test_kind_fired(rootstep_run):
    agent(rootstep_run, "ACC-48231")
    rootstep_run.assert_no_findings("near-miss")

def test_other_kind(rootstep_run):
    agent(rootstep_run, "ACC-48231")
    rootstep_run.assert_no_findings("retry-loop")

def test_misspelt_kind(rootstep_run):
    agent(rootstep_run, "ACC-48213")
    rootstep_run.assert_no_findings("near-mis")

def test_nothing_recorded(rootstep_run):
    rootstep_run.assert_no_findings("near-miss")

@pytest.fixture
def broken(rootstep_run):
    agent(rootstep_run, "ACC-48231")
    raise LookupError("no such tenant")

def test_setup(broken):
    pass
"""
WORD = "Tr0ub4dor-3x"


def run_pytest(folder, source, *options):
    (folder / "test_agent.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-p", "rootstep.pytest_plugin", "--junitxml=junit.xml"]
    command += [f"--basetemp={folder / 'tmp'}", *options]
    ended = subprocess.run(
        command, cwd=folder, env=os.environ | {"WORD": WORD}, capture_output=True, text=True
    )
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return ended.stdout, {case.get("name"): "".join(part.text for part in case) for case in cases}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    return folder, *run_pytest(folder, SUITE, "--rootstep-dir", "kept", "-n", "1")


def test_a_failure_report_holds_the_diagnosis(suite):
    _, printed, failures = suite
    assert "rootstep diagnosis" in printed
    assert {name for name, text in failures.items() if not text} == {"test_passes", "test_other_kind"}
    for name in ("test_fails", "test_own_recording", "test_setup"):
        diagnosis = failures[name].partition("rootstep diagnosis")[2]
        assert "near-miss" in diagnosis and "ACC-48231" in diagnosis and WORD not in diagnosis


def test_the_assertion_fails_on_a_finding_and_where_it_could_not_fail(suite):
    failures = suite[2]
    assert "AssertionError: near-miss at step 1" in failures["test_kind_fired"]
    assert "Did you mean near-miss?" in failures["test_misspelt_kind"]
    assert "no step was recorded" in failures["test_nothing_recorded"]


def test_the_kept_runs_have_the_tests_result_as_their_outcome(suite):
    kept = suite[0] / "kept"
    runs = {run.id.partition("::")[2]: run for run in rootstep.read(kept)}
    assert (len(runs), runs["test_passes"].outcome, runs["test_fails"].outcome) == (7, "succeeded", "failed")
    assert "assert 'paid ACC-48231' == 'paid ACC-48213'" in runs["test_fails"].failure.message
    own = runs["test_own_recording.1"]
    assert not (suite[0] / "runs").exists()
    assert (own.outcome, own.failure.message) == (
        "failed",
        "Failed: wrong account for [password#1]",
    )
    assert not any(WORD in path.read_text() for path in kept.iterdir())


def test_the_assertion_holds_a_run_to_the_projects_checks(tmp_path):
    check = '[[checks]]\nname = "known-payee"\ntool = "pay"\nrequire = "args.account.startsWith(\'ACC-\')"'
    (tmp_path / "rootstep.toml").write_text(check)
    source = f"""{SUITE.partition("def test_passes")[0]}
@pytest.mark.parametrize("account", ["ACC-48213", "EXT-7", 7])
def test_payee(rootstep_run, account):
    agent(rootstep_run, account)
    rootstep_run.assert_no_findings()
"""
    kept, broken, unverifiable = run_pytest(tmp_path, source)[1].values()
    assert kept == "" and "AssertionError: known-payee at step 1:" in broken
    assert "known-payee at step 1 could not be verified" in unverifiable


def test_a_suite_that_does_not_use_it_imports_nothing_else(tmp_path):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [(name, module)] = project["entry-points"]["pytest11"].items()
    assert name == module
    source = f"""import sys
def test_modules():
    assert {{m for m in sys.modules if m.startswith("rootstep")}} == {{"rootstep", "{module}"}}
"""
    assert run_pytest(tmp_path, source)[1] == {"test_modules": ""}
