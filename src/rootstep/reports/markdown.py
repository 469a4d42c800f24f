"""A diagnosis as Markdown, for an issue or a pull request."""

import re
from collections.abc import Iterator

from rootstep.model import Diagnosis, Gap, Run
from rootstep.reports import story
from rootstep.reports.blocks import inline_markdown
from rootstep.reports.text import markdown, one_line

TABLE_HEADER = "| Run | Verdict | Step | Confidence | Why |\n| --- | --- | --: | --: | --- |"
_LISTED = 5
_LINE_CHARS = 200


def section(run: Run, diagnosis: Diagnosis, *, detail: bool = False) -> str:
    lines = [
        f"### {markdown(run.id)}: {markdown(story.headline(diagnosis))}",
        "",
        f"**{inline_markdown(diagnosis.summary)}** ({story.facts(run, diagnosis)})",
        "",
    ]
    if quotes := story.quotes(run, diagnosis):
        lines += ["| Where | Who | Quote | Shows |", "| --- | --- | --- | --- |"]
        lines += (
            f"| {q.place} | {markdown(q.speaker)} | {_code(q.text)} | {inline_markdown(q.note)} |"
            for q in quotes
        )
        lines.append("")
    lines += (
        f"- **{title.capitalize()}:** {inline_markdown(one_line(text, 1000))}"
        for title, text in _points(run, diagnosis, detail)
    )
    return "\n".join(lines)


def _code(text: str) -> str:
    """A code span shows text exactly, and nothing in it is a link or a mention."""
    line = one_line(text).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def _points(run: Run, diagnosis: Diagnosis, detail: bool) -> Iterator[tuple[str, str]]:
    sections = story.sections(run, diagnosis, _LINE_CHARS, detail=detail)
    yield from ((title, "; ".join(lines).replace('; "', ' "')) for title, lines in sections if lines)
    yield from (("gap", _gap(gap)) for gap in story.gaps(diagnosis, detail=detail)[:_LISTED])
    yield from (("try", advice) for advice in story.advice(diagnosis))


def _gap(gap: Gap) -> str:
    place = "" if gap.step is None else f" at step {gap.step}"
    return f"{gap.kind}{place}: {gap.reason}" + (f". To capture it: {gap.remedy}" if gap.remedy else "")


def table_row(diagnosis: Diagnosis) -> str:
    step = "" if diagnosis.critical_step is None else diagnosis.critical_step
    verdict = diagnosis.verdict.replace("_", " ")
    why = inline_markdown(story.why(diagnosis))
    return f"| {markdown(diagnosis.run)} | {verdict} | {step} | {story.confidence(diagnosis)} | {why} |"
