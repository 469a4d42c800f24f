"""The comparison of two versions, for people."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rootstep.counts import count
from rootstep.insights.comparison import Change, Comparison, PatternChange, TaskChange, Version
from rootstep.insights.patterns import Frequency
from rootstep.reports.blocks import Block, Heading, Point, Table
from rootstep.reports.patterns import example_point, percent, quoted

_TASK_WORDS = {"new": "newly failing", "worse": "worse", "better": "better", "gone": "no longer failing"}


def report(comparison: Comparison, top: int) -> Iterator[Block]:
    yield Heading(headline(comparison))
    yield list(_facts(comparison))
    if comparison.suites:
        yield _table("suite", [(suite.suite, suite.change) for suite in comparison.suites], _share)
    worse = [pattern for pattern in comparison.patterns if pattern.change.is_worse]
    better = [pattern for pattern in comparison.patterns if pattern.change.direction in ("better", "gone")]
    yield from _patterns("Patterns that are new or worse", worse, top)
    if grown := [pattern for pattern in worse[:top] if pattern.change.beyond_noise]:
        yield [example_point(pattern.example, f"example of {rank}") for rank, pattern in enumerate(grown, 1)]
    yield from _patterns("Patterns that are better or gone", better, top)
    yield from _worse_tasks([task for task in comparison.tasks if task.change.is_worse], top)
    yield from _better_tasks([task for task in comparison.tasks if not task.change.is_worse], top)


def headline(comparison: Comparison) -> str:
    """The result in a sentence. A suite that got worse comes first, since gains elsewhere can hide it."""
    change = comparison.failures
    worse = [suite for suite in comparison.suites if suite.change.is_worse and suite.change.beyond_noise]
    if worse and not (change.is_worse and change.beyond_noise):
        return f"Worse in {', '.join(suite.suite for suite in worse)}: {_rates(worse[0].change)}"
    if (lower := comparison.lower_scores) and lower.is_worse and lower.beyond_noise:
        tasks = f"{lower.after.runs:,} of {count(lower.after.of, 'task')} that both versions fail"
        return f"Worse: the score fell in {tasks} ({_p(lower)}), and {_rates(change)}"
    if comparison.too_few_runs:
        return f"Too few runs to tell: {_rates(change)}"
    if not change.beyond_noise:
        return f"No change beyond noise: {_rates(change)}"
    return f"{'Worse' if change.is_worse else 'Better'}: {_rates(change)}"


def _rates(change: Change) -> str:
    return f"{_share(change.before)} of runs failed before, and {_share(change.after)} after ({_p(change)})"


def _facts(comparison: Comparison) -> Iterator[Point]:
    yield Point("before", _version(comparison.before, comparison.failures.before))
    yield Point("after", _version(comparison.after, comparison.failures.after))
    changes = Counter(str(task.change.direction) for task in comparison.tasks)
    parts = [f"{changes[direction]:,} {words}" for direction, words in _TASK_WORDS.items()]
    unchanged = comparison.shared_tasks - len(comparison.tasks)
    yield Point("tasks", f"{comparison.shared_tasks:,} in both: {', '.join(parts)}, {unchanged:,} the same")
    if comparison.tasks:
        certain = sum(task.change.beyond_noise for task in comparison.tasks)
        expected = f"chance alone would make about {comparison.new_by_chance:g} tasks newly failing"
        singly = f"{count(certain, 'task') if certain else 'no task'} changed by more than chance explains"
        yield Point("noise", f"{expected}; taken one by one, {singly}")


def _change_words(change: Change) -> str:
    return f"{change.direction}{', beyond noise' if change.beyond_noise else ''}"


def _departure(task: TaskChange) -> Point:
    """Where a failure differs from the earlier version's success, or else what its diagnosis says."""
    shown = task.departure or task.example
    quotes = [shown.headline, *map(quoted, shown.evidence)]
    if task.departure:
        where = f"first differs at step {shown.step} from {shown.twin}, which succeeded before the change"
        return Point("failed run", f"{shown.run} {where}", quotes)
    same = f" has no write that sets it apart from the successful {shown.twin}" if shown.twin else ""
    step = "" if shown.step is None else f"; its critical step is {shown.step}"
    return Point("failed run", f"{shown.run}{same}{step}", quotes)


def _version(version: Version, failed: Frequency) -> str:
    agents = f" of {', '.join(version.agents)}" if version.agents else ""
    parts = [f"{failed.runs:,} of {count(failed.of, 'run')}{agents} failed"]
    if version.tokens_a_run is not None:
        parts.append(f"{version.tokens_a_run:,.0f} tokens a run")
    if version.cost_a_run is not None:
        parts.append(f"a cost of {version.cost_a_run:,.3g} a run")
    if version.unknown:
        parts.append(f"{version.unknown:,} with no recorded outcome went by their diagnoses")
    if version.undetermined:
        parts.append(f"left out {count(version.undetermined, 'run')} whose outcome cannot be told")
    if version.replays:
        parts.append(f"left out {count(version.replays, 'replay')}")
    if version.only_here:
        parts.append(f"left out {count(len(version.only_here), 'task')} that the other version did not run")
    return "; ".join(parts)


def _patterns(title: str, patterns: Sequence[PatternChange], top: int) -> Iterator[Block]:
    if patterns:
        yield Heading(_title(title, len(patterns), top))
        rows = [
            (f"{rank}", f"{c.before.runs:,}", f"{c.after.runs:,}", _change_words(c), _p(c, ""), pattern.name)
            for rank, pattern in enumerate(patterns[:top], 1)
            for c in [pattern.change]
        ]
        yield Table((">#", ">before", ">after", "change", ">p", "root cause"), rows)


def _worse_tasks(tasks: Sequence[TaskChange], top: int) -> Iterator[Block]:
    if tasks:
        yield Heading(_title("Tasks that are newly failing or worse", len(tasks), top))
    for task in tasks[:top]:
        change = task.change
        trials = f"failed {_trials(change.before)}, now {_trials(change.after)}"
        certain = ", beyond noise" if change.beyond_noise else ""
        yield Heading(f"{task.task}: {trials} ({_p(change)}{certain})", minor=True)
        yield [_departure(task)]


def _better_tasks(tasks: Sequence[TaskChange], top: int) -> Iterator[Block]:
    if tasks:
        yield Heading(_title("Tasks that are better or no longer failing", len(tasks), top))
        yield _table("task", [(task.task, task.change) for task in tasks[:top]], _trials)


def _table(noun: str, changes: list[tuple[str, Change]], rate: Callable[[Frequency], str]) -> Table:
    rows = [(rate(c.before), rate(c.after), _change_words(c), _p(c, ""), name) for name, c in changes]
    return Table((">failed", ">now", "change", ">p", noun), rows)


def _title(title: str, total: int, top: int) -> str:
    return f"{title} ({total:,})" if total <= top else f"{title} (the {top:,} clearest of {total:,})"


def _share(rate: Frequency) -> str:
    return percent(rate.runs, rate.of)


def _trials(rate: Frequency) -> str:
    return f"{rate.runs:,} of {rate.of:,}"


def _p(change: Change, name: str = "p ") -> str:
    return f"{name}< 0.001" if change.p < 0.001 else f"{name}{'= ' if name else ''}{change.p:.2g}"
