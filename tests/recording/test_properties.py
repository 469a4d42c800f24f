import json
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

import rootstep
from rootstep.model import STAGES
from rootstep.recording import Limits
from rootstep.recording.format import Record

seeded = settings(max_examples=60, derandomize=True, deadline=None)
limits = st.builds(
    Limits,
    events=st.integers(1, 30),
    fragments=st.integers(0, 30),
    steps=st.integers(0, 20),
    last_steps=st.integers(0, 5),
    run_bytes=st.sampled_from([500, 1 << 20]),
    queue_bytes=st.sampled_from([700, 1 << 20]),
)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(st.characters())
values = st.recursive(
    scalars | st.dates() | st.builds(object),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(scalars, inner, max_size=3)
    ),
    max_leaves=8,
)
validator = jsonschema.Draft202012Validator(msgspec.json.schema(Record))


@seeded
@given(limits, st.lists(st.sampled_from([*STAGES, "fragment", "step", "step"]), min_size=10, max_size=120))
def test_kept_plus_omitted_is_offered(limits, offers):
    with tempfile.TemporaryDirectory() as folder:
        with rootstep.record("t", folder, limits=limits) as recording, ThreadPoolExecutor(3) as pool:
            for offer in offers:
                pool.submit(recording.step if offer == "step" else recording.event, offer)
        (run,) = rootstep.read(folder)
    offered, kept = Counter(offers), Counter(event.stage for event in run.capture.events)
    receipts = [gap for gap in run.gaps if gap.unit == "events"]
    assert len(run.steps) + sum(gap.size for gap in run.gaps if gap.unit == "steps") == offered.pop("step", 0)
    assert kept["fragment"] + sum(gap.omitted_fragment_events for gap in receipts) == offered["fragment"]
    assert kept.total() + sum(gap.omitted_events for gap in receipts) == offered.total()
    assert all(
        gap.omitted_events == gap.omitted_fragment_events + gap.omitted_other_events for gap in receipts
    )
    assert kept.total() < limits.events and kept["fragment"] <= limits.fragments


@seeded
@given(values, st.sampled_from(["whole", "summary", "hash"]))
def test_any_value_passes_through_and_leaves_a_valid_file(value, content):
    with tempfile.TemporaryDirectory() as folder:
        with rootstep.record(value, folder, content=content, task_id=value) as recording:
            assert recording.tool(lambda given: given)(value) is value
            recording.step(value, tool=value, input=value, output=value, error_code=value, cost=value)
            recording.turn(value, input=value, model=value)
            recording.event(value, value)
            recording.receipt(value, step=value)
            recording.finish(value, message=value, score=value)
        for line in recording.path.read_bytes().splitlines():
            assert validator.is_valid(json.loads(line))
        (run,) = rootstep.read(folder)
    assert sum(step.role == "agent" for step in run.steps) == 3
