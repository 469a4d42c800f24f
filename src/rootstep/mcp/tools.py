"""The tools. Each yields the pieces of its answer, and its docstring is what an agent reads of it."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from rootstep.counts import count
from rootstep.coverage import assess
from rootstep.errors import RootstepError
from rootstep.fixes.backtest import backtest
from rootstep.fixes.brief import brief_on, brief_on_run, patterns_named
from rootstep.insights.patterns import find_patterns
from rootstep.judge.checking import opinion_from
from rootstep.judge.prompts import instructions
from rootstep.model import Diagnosis, Outcome, Run
from rootstep.reports import coverage, fix, patterns, terminal, transcript
from rootstep.reports.blocks import as_terminal
from rootstep.reports.session import listed_request
from rootstep.reports.text import one_line
from rootstep.settings import Check
from rootstep.store.summaries import Query
from rootstep.workspace.following import LiveWorkspace
from rootstep.workspace.naming import named
from rootstep.workspace.submitting import keep_submitted

_WIDTH = 300
_AROUND_CHARS = 120
_ERRORS_NAMED = 3
_PATTERNS = 20


class Guidance(str):
    """Our own words to the agent, which are not marked as a run's data."""


def list_runs(workspace: LiveWorkspace, outcome: Outcome | None = None, search: str = "") -> Iterator[str]:
    """List runs with their outcomes and verdicts. `search` takes words of the id, task, agent or file."""
    summaries, everyone = workspace.store.summaries, workspace.chosen()
    rows = {row.key: row for row in summaries.page(Query(outcome=outcome, search=search))}
    outcomes = ", ".join(f"{number:,} {name}" for name, number in summaries.counts("outcome").items())
    yield f"{len(rows):,} of {count(len(everyone), 'run')} ({outcomes})"
    yield from _unread(workspace)
    for row in (rows[key] for key in everyone if key in rows):
        name = row.id if len(summaries.find(row.id)) == 1 else f"{row.source}#{row.id}"
        for _, text in workspace.map(_listed, [row.key], memo=workspace.memos[_listed]):
            yield f"- {one_line(name)} ({row.outcome}, {count(row.steps, 'step')}): {text}"


def diagnose(workspace: LiveWorkspace, run: str = "") -> Iterator[str]:
    """Find the step that doomed a run, with quotes. `located` is proven; `suspected` is only a ranking."""
    yield terminal.screen(*workspace.diagnosed(_key(workspace, run)), _WIDTH)


def read_steps(workspace: LiveWorkspace, run: str = "", steps: str = "", full: bool = False) -> Iterator[str]:
    """Read `steps` whole, such as "3,10-14". With none: all of the run, long texts cut unless `full`."""
    found = workspace.store.run(_key(workspace, run))
    ranges = transcript.step_ranges(steps) if steps else []
    if ranges and not transcript.only_steps(found, ranges).steps:
        raise RootstepError(f"{found.id} has no such step. {transcript.step_numbers(found)}")
    text = transcript.excerpt(found, ranges) if ranges else transcript.transcript(found, full=full)
    yield text if ranges or full else text.replace(" more lines (--full shows them)", " more lines")


def search_steps(workspace: LiveWorkspace, text: str, run: str = "") -> Iterator[str]:
    """Find the steps that hold some text, in any case: in one run, or else in all. No regular expressions."""
    if not (wanted := " ".join(text.lower().split())):
        raise RootstepError("`text` is empty")
    total = 0
    for found in map(workspace.store.run, [_key(workspace, run)] if run else workspace.chosen()):
        places = {"task": found.task or "", "instructions": found.instructions or ""}
        places |= {f"step {step.number} ({step.role})": step.text for step in found.steps}
        heading = f"{one_line(found.id)} in {one_line(found.source)}:\n"
        for place, said in ((place, " ".join(said.split())) for place, said in places.items()):
            if (at := said.lower().find(wanted)) >= 0:
                passage = said[max(0, at - _AROUND_CHARS) : at + len(wanted) + _AROUND_CHARS]
                times = count(said.lower().count(wanted), "time")
                yield f"{heading}  {one_line(f'{place}, {times}: {passage}')}"
                heading, total = "", total + 1
    yield f"found in {count(total, 'place')}"


def show_coverage(workspace: LiveWorkspace, run: str = "", full: bool = False) -> Iterator[str]:
    """Say what a run's trace did and did not capture. What a gap hides may still have happened."""
    found = workspace.store.run(_key(workspace, run))
    yield coverage.render(assess(found, settings=workspace.job.settings), full=full)


def list_patterns(workspace: LiveWorkspace) -> Iterator[str]:
    """Group the failures by root cause, commonest first."""
    found = find_patterns(facts for _, facts in workspace.facts(workspace.memos[find_patterns]))
    yield from (*_unread(workspace), as_terminal(patterns.report(found, _PATTERNS, 1), _WIDTH))


def fix_brief(workspace: LiveWorkspace, run: str = "", pattern: str = "") -> Iterator[str]:
    """Say how to mend the cause of one `run`, or of a `pattern` (its rank), by default the commonest."""
    key = _key(workspace, run) if run or len(workspace.chosen()) == 1 else None
    facts = dict(workspace.facts(workspace.memos[find_patterns]))
    found = find_patterns(facts.values())
    if key in facts:
        brief = brief_on_run(found, facts[key])
    else:
        brief = brief_on(patterns_named(found, [pattern] if pattern else [], 1)[0], found.totals.failures)
    paths = workspace.inputs.paths or ("--store", *workspace.inputs.stores)
    yield from (*_unread(workspace), as_terminal(fix.brief_report(brief, paths), _WIDTH))


def backtest_check(
    workspace: LiveWorkspace,
    require: str = "",
    tool: str | list[str] = "",
    name: str = "draft",
    says: str = "",
) -> Iterator[str]:
    """Try a check on past runs: the failures that it catches, and the successes that it would hold up.

    `require` is a CEL condition that each call of `tool` (names or globs) must meet; with no tool it is
    tested once, at the end. With no `require`, the checks in rootstep.toml are tried. CEL sees only the past:
    tool, args; record(id), the JSON object with that id as a tool last returned it; seen(id); calls, each
    with tool, args, ok, writes, text and result; last(glob), an index in calls or -1; user, the user's
    messages; approved; task; now; and at the end answer. Use double() to mix kinds of number.
    Example: seen(args.order_id) && record(args.order_id).status == 'pending'
    """
    fields = {"name": name, "says": says, "tool": tool, "require": require}
    try:
        checks = (msgspec.convert(fields, Check),) if require else workspace.job.settings.checks
    except msgspec.ValidationError as error:
        raise RootstepError(str(error)) from None
    if not checks:
        raise RootstepError("rootstep.toml has no [[checks]], so give `require`")
    result = backtest(workspace, checks, workspace.chosen())
    if require and not result.checks[0].applied:  # A misspelt tool would seem to hold up no success.
        runs = map(workspace.store.run, workspace.chosen())
        names = sorted({call.name for run in runs for step in run.steps for call in step.calls})
        raise RootstepError(f"no run calls such a tool. They call: {one_line(', '.join(names))}")
    yield from (*_unread(workspace), as_terminal(fix.backtest_report(result, 2), _WIDTH))
    if require:
        yield f"\nAs rootstep.toml would hold it:\n{fix.as_toml(checks[0])}"


def opinion_form(workspace: LiveWorkspace, run: str = "") -> Iterator[str]:
    """Learn how to judge a run, and the form of the opinion that `submit_opinion` takes."""
    outcome = workspace.store.run(_key(workspace, run)).outcome
    yield Guidance(
        f"{instructions(outcome, workspace.job.settings.questions)}\n\n"
        'A citation is {"step": N, "quote": "..."}, with "step": null for the task or the instructions. '
        "Copy each quote exactly: one short unbroken passage, without the marks -> and <-. "
        "Give the reply to `submit_opinion` as `opinion`."
    )


def submit_opinion(
    workspace: LiveWorkspace, opinion: dict[str, Any], run: str = "", model: str = "agent"
) -> Iterator[str]:
    """Keep your own diagnosis of a run, in the form that `opinion_form` gives. `model` is your name.

    Each quote is checked, and you are told of those that fail. A later opinion replaces an earlier one.
    """
    key, settings = _key(workspace, run), workspace.job.settings
    found, judge = workspace.store.run(key), f"mcp:{one_line(model, 60)}"
    checked, rejected = opinion_from(found, opinion, judge, settings, settings.questions)
    faults = [*(f"rejected: {one_line(why)}" for why in rejected), *checked.warnings]
    if opinion.get("critical") and checked.step is None and found.outcome != "succeeded":
        raise RootstepError(
            "\n".join(["nothing was kept: mend the critical step, and submit again", *faults])
        )
    keep_submitted(workspace, found, checked)
    yield Guidance("Kept, without what was rejected. Mend that, and submit again." if faults else "Kept.")
    yield from (*faults, terminal.screen(*workspace.diagnosed(key), _WIDTH))


TOOLS: tuple[Callable[..., Iterator[str]], ...] = (
    *(list_runs, diagnose, read_steps, search_steps, show_coverage),
    *(list_patterns, fix_brief, backtest_check, opinion_form, submit_opinion),
)


def _key(workspace: LiveWorkspace, name: str) -> int:
    rows = workspace.store.summaries.page()
    if not name and len(rows) > 1:
        raise RootstepError(f"there are {len(rows):,} runs here. Give `run`, as `list_runs` names it")
    return (named([name], rows, "run", lambda _: None) if name else rows)[0].key


def _listed(run: Run, diagnosis: Diagnosis) -> str:
    point = listed_request(run, diagnosis, _AROUND_CHARS).point
    return "\n    ".join((one_line(point.text, _AROUND_CHARS), *map(one_line, point.quotes)))


def _unread(workspace: LiveWorkspace) -> Iterator[str]:
    if errors := workspace.inputs.tally.errors:
        yield f"{count(len(errors), 'input')} could not be read:"
        yield from (f"  {one_line(str(error), _AROUND_CHARS * 2)}" for error in errors[:_ERRORS_NAMED])
