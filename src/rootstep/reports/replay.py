"""A verification, and the gain over a batch, for a terminal."""

from collections.abc import Iterator

from click import style

from rootstep.counts import count
from rootstep.insights.intervals import RateInterval
from rootstep.replay.results import Arm, Experiment, Gain, Verification
from rootstep.reports.text import one_line

_COLOURS = {"supported": "green", "rejected": "red", "inconclusive": "yellow", "refused": "magenta"}
_TEXT_WIDTH = 160
_PROBLEMS = 3


def screen(verification: Verification) -> str:
    step = verification.supported_step
    title = "inconclusive: no correction is shown to rescue the run"
    if step is not None:
        title = f"supported: correcting step {step} rescues the run"
        others = [e.step for e in verification.experiments if e.support == "supported" and e.step != step]
        if others:
            title += f"; so does correcting step {' or '.join(map(str, sorted(others)))}"
    elif not verification.experiments:
        title = "nothing to test: the diagnosis has no candidate; name a step with --step"
    lines = [
        style(title, bold=True),
        f"  --> {one_line(verification.run)} in {one_line(verification.source)}",
    ]
    for experiment in verification.experiments:
        lines += ["", *_experiment(experiment)]
    notes = [one_line(problem, _TEXT_WIDTH) for problem in verification.problems[:_PROBLEMS]]
    if verification.placeholders:
        notes.append(
            "the prefix holds placeholders where the agent saw secrets, which may change what it does"
        )
    if any(e.corrected.refused_writes or e.control.refused_writes for e in verification.experiments):
        notes.append("tools that may write were refused; add --sandbox if they can do no harm")
    return "\n".join([*lines, *[""] * bool(notes), *(f"  note: {note}" for note in notes)])


def batch(gain: Gain, runs: int) -> str:
    return (
        f"Correcting the first candidate, over {gain.runs:,} of {count(runs, 'run')}: success goes from "
        f"{_rate(gain.control)} to {_rate(gain.corrected)}, a gain of {_points(gain.gain)}."
    )


def _experiment(experiment: Experiment) -> Iterator[str]:
    support = style(experiment.support, fg=_COLOURS[experiment.support], bold=True)
    yield f"  step {experiment.step}  {support}: {one_line(experiment.reason, _TEXT_WIDTH)}"
    if experiment.correction is not None:
        yield f"    told       {one_line(experiment.correction, _TEXT_WIDTH)}"
        yield f"    corrected  {_arm(experiment.corrected)}"
        yield f"    control    {_arm(experiment.control)}"
    if experiment.gain:
        yield f"    gain       {_points(experiment.gain)}"


def _arm(arm: Arm) -> str:
    counted = f"{arm.succeeded} of {arm.counted} succeeded, {_rate(arm.rate)}" if arm.rate else "no outcome"
    lost = [f"{n} {how}" for n, how in ((arm.crashed, "crashed"), (arm.timed_out, "timed out")) if n]
    return f"{counted}; not counted: {', '.join(lost)}" if lost else counted


def _rate(rate: RateInterval) -> str:
    return f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"


def _points(gain: RateInterval) -> str:
    value, low, high = (round(100 * share) for share in (gain.value, gain.low, gain.high))
    return f"{value:+} points ({low:+} to {high:+})"
