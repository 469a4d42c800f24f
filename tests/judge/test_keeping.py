import sqlite3
import subprocess
import sys

from msgspec.structs import replace

from rootstep.judge.keeping import KeptOpinions, content_key, open_cache
from rootstep.model import NamedCause
from tests.diagnosis.test_opinion import opinion
from tests.judge.scripted import refund_run

KEY = content_key(refund_run())


def test_the_key_is_what_was_said():
    run = refund_run()
    assert content_key(replace(run, id="other", source="moved.json", outcome="unknown")) == KEY
    assert KEY not in {content_key(replace(run, steps=run.steps[:-1])), content_key(replace(run, task="Go"))}


def test_opinions_and_their_causes_are_kept_on_any_connection():
    kept = KeptOpinions(sqlite3.connect(":memory:"))
    assert (bool(kept), kept.newest(KEY), kept.causes("a", 9)) == (False, None, [])
    first, second, cause = opinion(model="a"), opinion(model="b"), NamedCause("k1", "refunds opened items")
    kept.put(KEY, "1", first)
    kept.put(KEY, "1", second)
    kept.assign(KEY, first, cause)
    assert (kept.newest(KEY), kept.get(KEY, "2", "a")) == (second, None)
    assert (kept.get(KEY, "1", "a"), kept.causes("a", 9)) == (replace(first, cause=cause), [cause])
    kept.forget(KEY)
    assert not kept


def test_looking_makes_no_file_and_loads_no_judge(tmp_path):
    assert open_cache(tmp_path / "none") is None
    assert not (tmp_path / "none").exists()
    code = "import sys, rootstep.judge.keeping; print({'anyio', 'pydantic_ai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
