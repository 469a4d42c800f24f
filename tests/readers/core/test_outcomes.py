import json

import pytest

import rootstep

MESSAGES = [{"role": "user", "content": "Go"}]


@pytest.fixture
def outcomes_of(save, read_all):
    runs = [{"id": "a"}, {"id": "2", "score": 0.5}, {"id": "c", "outcome": "succeeded"}]
    path = save([run | {"messages": MESSAGES} for run in runs], "batch/runs.json")

    def outcomes_of(table=None, **options):
        runs, errors = read_all(path, outcomes=None if table is None else save(table, "table"), **options)
        return " ".join(run.outcome for run in runs), errors

    return outcomes_of


def test_flags(outcomes_of):
    assert outcomes_of() == ("unknown failed succeeded", [])
    assert outcomes_of(pass_at=0.5) == ("unknown succeeded succeeded", [])
    assert outcomes_of(outcome="Failed") == ("failed failed succeeded", [])
    assert outcomes_of("run,outcome\na,succeeded", outcome="failed") == ("succeeded failed succeeded", [])
    assert outcomes_of("run,score\na,7\nc,6.9", pass_at=7) == ("succeeded failed failed", [])


@pytest.mark.parametrize(
    "table",
    [
        "run,outcome\na,failed\n2,succeeded\n",
        "Results, March\r\n\r\n Run ID ,Outcome,\r\n a , Failed ,\r\n,,\r\n2,PASS,\r\n".encode("utf-8-sig"),
        "run,status,passed\na,completed,FALSE\n2,completed,TRUE\n",
        "run,status,resolved\na,success,no\n2,ok,yes\n",
        "run,outcome,result\na,done,fail\n2,n/a,pass\n",
        "sep=;\nrun;score\na;0,5\n2;100%\n",
        "run\tpassed\na\tFALSE\n2\tTRUE\n".encode("utf-16"),
        "file,run,outcome\nbatch\\runs.json,a,0\nruns.json,2,1\n",
        '{"run": "a", "outcome": false}\n\n{"run": 2, "score": "1", "outcome": null}\n',
        json.dumps([{"run": "a", "score": 0}, {"run": "2", "score": 1}]),
    ],
)
def test_tables_as_people_save_them(outcomes_of, table):
    assert outcomes_of(table) == ("failed succeeded succeeded", [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,maybe,", "none of failed"),
        ('2,,"1,000"', "not a number"),
        (",failed,", "names no `run`"),
        ("a,succeeded,", "line 2 gave this run another outcome"),
        ("2,,0,5", "more cells"),
    ],
)
def test_a_bad_row_costs_only_itself(outcomes_of, row, cause):
    found, (error,) = outcomes_of(f"run,outcome,score\na,failed,\n{row}\n")
    assert found == "failed failed succeeded"
    assert "line 3" in error and cause in error


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "empty"),
        ("a,failed", "no header row"),
        ("run,note\na,b", "no row has"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_a_useless_table_stops_the_reading(outcomes_of, table, cause):
    with pytest.raises(rootstep.InputError, match=cause):
        outcomes_of(table)


def test_rows_that_match_no_run_are_a_warning(outcomes_of):
    with pytest.warns(UserWarning, match="no run matches line 3"):
        outcomes_of("run,outcome\na,failed\nzz,failed\n")
