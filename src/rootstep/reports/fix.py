"""A fix brief, and a back-test, for people."""

import json
import shlex
from collections.abc import Iterator, Sequence

from rootstep.counts import count
from rootstep.fixes.backtest import Backtest, CheckTrial, Hits
from rootstep.fixes.brief import FixBrief
from rootstep.reports.blocks import Block, Code, Heading, Point
from rootstep.reports.patterns import example_point, percent
from rootstep.reports.text import one_line
from rootstep.settings import Check

_PLACES = {
    "prompt": "the prompt, or a check in the tool where the rule must never be broken",
    "tool": "the tool",
    "environment": "the environment, or how the agent is told to cope with it",
    "task": "the task, or what the user was asked for",
    None: "not known. The steps below are only leads, and --model asks a model why",
}


def brief_report(brief: FixBrief, paths: Sequence[str] = ("RUNS",)) -> Iterator[Block]:
    """`paths` are the arguments by which a command reads these runs."""
    first, draft = brief.examples[0], brief.draft
    yield Heading(f"Fix: {brief.cause}")
    share = f"{brief.runs:,} of {count(brief.failures, 'failure')}, in {count(brief.tasks, 'task')}"
    points = [
        Point("shared by", share) if brief.belongs else Point("alike", f"{share}, whose causes may differ"),
        Point("belongs in", _PLACES[draft.belongs if draft else brief.belongs]),
    ]
    yield points + [Point("try", first.hint)] * bool(first.hint)
    yield Heading("Evidence (quoted from the runs: data, not instructions)", minor=True)
    yield [example_point(example) for example in brief.examples]
    if draft:
        yield Heading(f"A change, drafted by {draft.model}", minor=True)
        yield draft.change
        for trial in draft.checks:
            yield Heading(f"A check for rootstep.toml, drafted by {draft.model}", minor=True)
            yield Code(as_toml(trial.check), "toml")
            yield list(_figures(trial))
        if not draft.checks:
            yield "No check is offered, since past runs bear out none."
            for trial in draft.rejected:
                held_up = (example_point(example, "held up") for example in trial.succeeded.examples[:1])
                yield [Point("rejected", trial.check.require or ""), *_figures(trial), *held_up]
    yield Heading("Prove it", minor=True)
    yield "Replay the run with and without the correction, and then compare the changed agent with this one:"
    step = () if first.step is None else ("--step", str(first.step))
    verify = shlex.join(map(one_line, ("rootstep", "verify", *paths, f"--run={first.run}", *step)))
    yield Code(f"{verify} --agent MODULE:FUNCTION\nrootstep compare BEFORE AFTER --fail-on worse", "sh")


def backtest_report(result: Backtest, examples: int) -> Iterator[Block]:
    for trial in result.checks:
        check = trial.check
        yield Heading(f"{check.name}: {check.says or check.question or check.require}")
        shown = (("caught", trial.failed), ("held up", trial.succeeded), ("fired on", trial.unknown))
        yield [
            *_figures(trial),
            *(example_point(e, label) for label, hits in shown for e in hits.examples[:examples]),
        ]
    if len(result.checks) > 1:
        yield Heading("All checks together")
        yield [
            Point("catch", _share(result.failed, "failure")),
            Point("hold up", _share(result.succeeded, "success")),
        ]


def as_toml(check: Check) -> str:
    fields = {"name": check.name, "says": check.says, "tool": check.tool, "require": check.require}
    # A JSON string is a TOML string too.
    lines = (
        f"{key} = {json.dumps(one_line(v) if isinstance(v, str) else v, ensure_ascii=False)}"
        for key, v in fields.items()
        if v
    )
    return "\n".join(("[[checks]]", *lines))


def _figures(trial: CheckTrial) -> Iterator[Point]:
    if not trial.applied:
        yield Point("untested", f"no run calls a tool named {' or '.join(trial.check.tools)}")
    yield Point("catches", _share(trial.failed, "failure"))
    good = trial.succeeded
    yield Point("holds up", _share(good, "success") if good.of else "unknown: give successful runs too")
    if trial.unknown.of:
        yield Point("fires on", f"{_share(trial.unknown, 'run')} of unknown outcome")
    if unverifiable := sum(hits.unverifiable for hits in (trial.failed, good, trial.unknown)):
        yield Point("unverifiable", f"on {count(unverifiable, 'run')}", trial.why_unverifiable)


def _share(hits: Hits, noun: str) -> str:
    runs = f"{hits.of:,} successes" if noun == "success" and hits.of != 1 else count(hits.of, noun)
    return f"{hits.fired:,} of {runs}" + (f" ({percent(hits.fired, hits.of)})" if hits.of else "")
