"""Not seen is not "did not happen": a loss that the trace shows never proves anything new."""

import pytest
from msgspec.structs import replace

import rootstep
from rootstep.cli.demo import EXAMPLES
from rootstep.model import Gap
from tests.diagnosis.cases import CASES, shell
from tests.runs import act, result, run, say, user

RETRIED = run(
    user("Refund my order."),
    act("issue_refund", order="A-1042"),
    result("Error: the gateway is busy"),
    act("issue_refund", order="A-1042"),
    result("refunded"),
    say("Your refund has been issued."),
)
MENDED = run(
    user("Speed up the cart."),
    *shell("pytest", "3 passed"),
    *shell("sed -i s/a/b/ cart.py"),
    *shell("pytest", "1 failed", 1),
    *shell("sed -i s/b/c/ cart.py"),
    *shell("pytest", "3 passed"),
)
ASSUMED = run(
    user("How much will the rows cost?"),
    act("count_rows"),
    result("1500"),
    say("Let's assume 1500 rows, as counted."),
)
RUNS = {
    "retried": RETRIED,
    "mended": MENDED,
    "assumed": ASSUMED,
    **{kind: fired for kind, (fired, _, _) in CASES.items()},
    **{f"no-{kind}": sound for kind, (_, _, sound) in CASES.items()},
    **{example.id: example for example in rootstep.read(EXAMPLES)},
}


def losses(whole):
    """The run without one step, one result, half of a result, or its end."""
    steps = whole.steps

    def left(kept, *gaps):
        return replace(whole, steps=kept, gaps=(*whole.gaps, *gaps))

    for at, step in enumerate(steps):
        before, after = steps[:at], steps[at + 1 :]
        yield f"step {step.number}", left(before + after, Gap("missing_step", step.number))
        if step.results and not step.calls and not step.message:
            yield f"result {step.number}", left(before + after)  # Its call shows that it is missing.
            cut = replace(
                step, results=tuple(replace(r, text=r.text[: len(r.text) // 2]) for r in step.results)
            )
            yield f"half of {step.number}", left((*before, cut, *after), Gap("truncated", step.number))
        # A run that is known to have failed where its trace ends is another run, not a part of this one.
        if before and whole.outcome == "unknown":
            yield f"all from {step.number}", left(before, Gap("unfinished", before[-1].number))


@pytest.mark.parametrize("outcome", ["failed", "unknown"])
@pytest.mark.parametrize("name", RUNS)
def test_a_loss_locates_nothing_that_the_whole_run_does_not_show(name, outcome):
    whole = replace(RUNS[name], outcome=outcome)
    standing = [error for error in rootstep.diagnose(whole).errors if error.state != "repaired"]
    known = {(finding.kind, finding.step) for error in standing for finding in error.findings}
    for lost, part in losses(whole):
        diagnosis = rootstep.diagnose(part)
        assert diagnosis.coverage.gaps, lost
        if diagnosis.verdict == "located":
            findings = diagnosis.critical_error.findings
            assert not known.isdisjoint((f.kind, f.step) for f in findings), (lost, diagnosis.summary)


def test_a_lost_retry_leaves_the_verdict_open_and_the_steps_ranked():
    steps = RETRIED.steps
    never_retried = rootstep.diagnose(replace(RETRIED, steps=steps[:3] + steps[5:]))
    result_lost = rootstep.diagnose(replace(RETRIED, steps=steps[:4] + steps[5:]))
    assert (never_retried.verdict, never_retried.critical_step) == ("located", 5)
    assert (result_lost.verdict, result_lost.critical_step) == ("undetermined", 1)
    assert {candidate.step for candidate in result_lost.candidates} == {1, 3, 5}
