"""The patterns of a batch, for people."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from rootstep.counts import count
from rootstep.insights.facts import Example
from rootstep.insights.patterns import Frequency, Pattern, Patterns
from rootstep.insights.totals import Totals
from rootstep.model import Evidence
from rootstep.reports.blocks import Block, Heading, Point, Table
from rootstep.reports.text import one_line

_LISTED = 5
_COMPANIONS = 3
_QUOTE_CHARS = 180
_SHORT_TASK_CHARS = 40
_WEAK_BELOW = 2
"""A thing has to be this many times commoner in failures than in successes to look like their cause."""
_AMOUNTS = {"steps": "{:,.0f} steps", "tokens": "{:,.0f} tokens", "cost": "a cost of {:,.3f}"}


def report(found: Patterns, top: int, examples: int) -> Iterator[Block]:
    totals = found.totals
    yield Heading(_headline(found))
    if note := _unknown_outcomes(totals):
        yield note
    if totals.replays:
        yield f"Left out {count(totals.replays, 'replay')} that `rootstep verify` made."
    if shown := found.patterns[:top]:
        yield _table(shown)
        if rest := found.patterns[top:]:
            runs = count(sum(pattern.runs for pattern in rest), "run")
            yield f"And {count(len(rest), 'more pattern')}, in {runs}. --top lists more."
    for rank, pattern in enumerate(shown if examples else (), 1):
        yield Heading(f"{rank}. {pattern.name}", minor=True)
        yield [*facts(pattern), *(example_point(example) for example in pattern.examples[:examples])]
    if found.unexplained:
        yield from _unexplained(found.unexplained)
    if totals.failures:
        yield Heading("All failures")
        yield list(_failure_totals(totals))
    yield Heading("Coverage")
    yield list(_coverage_totals(totals))


def _headline(found: Patterns) -> str:
    runs, failures = count(found.totals.runs, "run"), found.totals.failures
    if not failures:
        return f"No failure found in {runs}"
    if not found.patterns:
        return f"{count(failures, 'failure')} in {runs}, and no pattern"
    explained, patterns = sum(pattern.runs for pattern in found.patterns), len(found.patterns)
    share = f"{explained:,} of them" if explained < failures else "them all" if failures > 1 else "it"
    verb = "explains" if patterns == 1 else "explain"
    return f"{count(failures, 'failure')} in {runs}. {count(patterns, 'pattern')} {verb} {share}"


def percent(part: float, whole: float) -> str:
    """Never 0% for something, or 100% for less than all."""
    share = part / whole if whole else 0.0
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def is_weak(pattern: Pattern) -> bool:
    """Whether successful runs show it nearly as often as failures do."""
    ours, theirs = pattern.in_failures, pattern.in_successes
    return bool(ours and theirs and ours.runs * theirs.of < _WEAK_BELOW * theirs.runs * ours.of)


def facts(pattern: Pattern) -> Iterator[Point]:
    step = f", typically at step {pattern.step.median}" if pattern.step else ""
    runs = f"{count(pattern.runs, 'run')} of {count(pattern.tasks, 'task')} ({pattern.located:,} located)"
    yield Point("cause of", f"{runs}{step}; {pattern.kind}, the {pattern.fault}'s fault")
    if pattern.in_failures:
        successes = _rate(pattern.in_successes, "successes") or "no successful run could be checked"
        doubt = ". That is little difference, so it may not be what fails them" if is_weak(pattern) else ""
        failures = _rate(pattern.in_failures, "failures that could show it")
        yield Point("occurs in", f"{failures}; {successes}{doubt}")
    if len(pattern.agents) > 1:
        yield Point("agents", _counts(pattern.agents))
    if pattern.alongside:
        companions = islice(pattern.alongside.items(), _COMPANIONS)
        yield Point(
            "along with", "at the same step", [f"{count(n, 'run')}: {name}" for name, n in companions]
        )
    if len(pattern.keys) > 1:
        others = list(pattern.keys.values())[1:]
        yield Point("includes", count(len(others), "other wording"), others[:_COMPANIONS])


def example_point(example: Example, label: str = "example") -> Point:
    step = "" if example.step is None else f", step {example.step}"
    task = f" ({example.task})" if len(example.task) <= _SHORT_TASK_CHARS else ""
    where = f"{example.run} in {example.source}{task}{step}"
    return Point(label, where, [example.headline, *map(quoted, example.evidence)])


def quoted(evidence: Evidence) -> str:
    place = evidence.part if evidence.step is None else f"step {evidence.step}"
    return f'{place}: "{one_line(evidence.quote, _QUOTE_CHARS)}"'


def _failure_totals(totals: Totals) -> Iterator[Point]:
    yield Point("kinds", _counts(totals.kinds, most=None))
    yield Point("at fault", _counts(totals.faults))
    phases = (f"{p.phase} {count(p.runs, 'run')} ({count(p.steps, 'step')})" for p in totals.phases)
    yield Point("phases", ", ".join(phases))
    if far := totals.distance:
        spread = f"median {far.median:,}, 90th percentile {far.p90:,}, most {far.most:,}"
        yield Point("distance", f"steps from the critical one to where the failure surfaced: {spread}")
    yield Point("spent", f"after the critical step: {'; '.join(_spent(totals))}")


def _coverage_totals(totals: Totals) -> Iterator[Point]:
    yield from (Point(layer.replace("_", " "), _counts(states)) for layer, states in totals.layers.items())
    gaps = (f"{gap.gaps:,} {gap.kind} in {count(gap.runs, 'run')}" for gap in totals.gaps)
    yield Point("gaps", ", ".join(gaps) or "none seen")


def _unknown_outcomes(totals: Totals) -> str | None:
    if not (unknown := totals.outcomes.get("unknown")):
        return None
    counted = totals.failures - totals.outcomes.get("failed", 0)
    return (
        f"Without a recorded outcome: {count(unknown, 'run')}, {counted:,} of them counted as failures for an"
        " unrepaired error. --outcomes supplies outcomes."
    )


def _table(patterns: Sequence[Pattern]) -> Table:
    rows = [
        (f"{rank}", f"{p.runs:,}", percent(p.share, 1), f"{p.tasks:,}", _in_successes(p), p.name)
        for rank, p in enumerate(patterns, 1)
    ]
    return Table((">#", ">runs", ">share", ">tasks", ">in successes", "root cause"), rows)


def _in_successes(pattern: Pattern) -> str:
    if pattern.in_successes is None:
        return "unknown"
    return f"{'(common) ' if is_weak(pattern) else ''}{pattern.in_successes.runs:,}"


def _unexplained(groups: Sequence[Pattern]) -> Iterator[Block]:
    yield Heading(f"No finding explains {count(sum(group.runs for group in groups), 'failure')}")
    if alone := sum(group.runs - group.contrasted for group in groups):
        yield f"{alone:,} of them had no successful run of the same task to be contrasted with."
    rows = [
        (f"{group.runs:,}", f"{group.tasks:,}", group.examples[0].run, group.name)
        for group in groups[:_LISTED]
    ]
    if rest := groups[_LISTED:]:
        rows.append((f"{sum(group.runs for group in rest):,}", "", "", "others"))
    yield Table((">runs", ">tasks", "example", "the likeliest step, which is only a lead"), rows)


def _rate(rate: Frequency | None, noun: str) -> str:
    return f"{rate.runs:,} of {rate.of:,} {noun} ({percent(rate.runs, rate.of)})" if rate else ""


def _counts(counts: Mapping[str, int], most: int | None = _LISTED) -> str:
    shown = [f"{name} {runs:,}" for name, runs in islice(counts.items(), most)]
    return ", ".join(shown) + (f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else "")


def _spent(totals: Totals) -> Iterator[str]:
    for measure, spent in totals.spent.items():
        if spent is None:
            yield f"{measure} unknown"
        else:
            known = "" if spent.runs == totals.failures else f" in the {count(spent.runs, 'run')} that tell"
            yield f"{_AMOUNTS[measure].format(spent.after)} ({percent(spent.after, spent.total)}{known})"
