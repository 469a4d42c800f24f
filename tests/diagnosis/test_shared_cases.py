"""Every shared case about a diagnosis gives what its line in `cases.jsonl` expects."""

import json

from click.testing import CliRunner

from rootstep.cli.main import main


def holds(case, diagnosis):
    step, is_located = diagnosis["critical_step"], diagnosis["verdict"] == "located"
    is_quoted = any(error["origin"] == step and error["evidence"] for error in diagnosis["errors"])
    is_found = step in case.get("steps", [step]) and (is_quoted or case.get("ranked_only"))
    kinds = {finding["kind"] for error in diagnosis["errors"] for finding in error["findings"]}
    return (
        ("steps" not in case or is_found or (case.get("needs_model") and not is_located))
        and all(name in diagnosis["summary"] for name in case.get("names", ()))
        and ("kind" not in case or case["kind"] in kinds)
        and (not case.get("sound") or diagnosis["verdict"] == "no_fault_found")
        and not (case.get("never_located") and is_located)
    )


def test_each_case_gives_its_expected_result(shared):
    cases = [json.loads(line) for line in (shared / "cases" / "cases.jsonl").read_text().splitlines()]
    cases = [case for case in cases if case.keys() & {"steps", "kind", "sound", "never_located"}]
    wrong = []
    for case in cases:
        path = str(shared / "cases" / case["file"])
        printed = CliRunner().invoke(main, ["diagnose", path, "--json", "--jobs", "1", *case["args"]]).stdout
        if not holds(case, json.loads(printed.splitlines()[0])):
            wrong.append(case["file"])
    assert cases and not wrong
