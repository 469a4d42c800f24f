"""A batch as rows, for JSON and for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from rootstep.insights.facts import RunFacts
from rootstep.insights.patterns import Pattern
from rootstep.reports.text import one_line

# A spreadsheet runs a cell that starts with one of these. In much of Europe it starts one at each semicolon.
_BEFORE_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@＝＋－＠])')


class CandidateRow(Struct, frozen=True):
    run: str
    source: str
    task: str
    agent: str | None
    outcome: str
    verdict: str
    confidence: float | None
    cause_key: str
    cause: str
    rank: int | None = None
    step: int | None = None
    score: float | None = None
    reasons: str = ""
    quote: str = ""


class PatternRow(Struct, frozen=True):
    key: str
    name: str
    kind: str
    fault: str | None
    tool: str | None
    runs: int
    share: float
    tasks: int
    located: int
    in_successes: int | None
    successes_checked: int | None
    cause_keys: str
    example: str


class UnreadableRow(Struct, frozen=True):
    source: str
    line: int | None
    cause: str


def candidate_rows(facts: RunFacts) -> Iterator[CandidateRow]:
    """A failure's ranked steps. It has one row even if nothing could be ranked."""
    if failure := facts.failure:
        run = (facts.run, facts.source, facts.task, facts.agent, facts.outcome, facts.verdict)
        about = (*run, failure.example.confidence, failure.cause.key, failure.cause.name)
        for rank, step in enumerate(failure.candidates, 1):
            yield CandidateRow(*about, rank, step.step, step.score, "; ".join(step.reasons), step.quote)
        if not failure.candidates:
            yield CandidateRow(*about)


def pattern_row(pattern: Pattern) -> PatternRow:
    successes = pattern.in_successes
    return PatternRow(
        *(pattern.key, pattern.name, pattern.kind, pattern.fault, pattern.tool),
        *(pattern.runs, pattern.share, pattern.tasks, pattern.located),
        in_successes=successes.runs if successes else None,
        successes_checked=successes.of if successes else None,
        cause_keys=" ".join(pattern.keys),
        example=pattern.examples[0].run,
    )


def csv_line(cells: Iterable[object]) -> bytes:
    """One row, in which no text can become a formula."""
    line = io.StringIO()
    inert = (_BEFORE_FORMULA.sub(r"\1'", one_line(cell)) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(line).writerow(inert)
    return line.getvalue().encode()
