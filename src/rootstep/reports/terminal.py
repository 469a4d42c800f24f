"""A diagnosis as a compiler would print it: one screen for a run, one row a run for many."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from click import style

from rootstep.counts import count
from rootstep.model import Diagnosis, Run
from rootstep.reports import story
from rootstep.reports.coverage import gap_lines
from rootstep.reports.text import one_line

_COLOURS = {"located": "red", "suspected": "yellow", "undetermined": "magenta", "no_fault_found": "green"}
_LABEL_WIDTH = 12
_GAP_LINES = 9
_RUN_WIDTH = 36


def screen_width() -> int:
    return min(shutil.get_terminal_size((110, 24)).columns, 140)


def screen(run: Run, diagnosis: Diagnosis, width: int = 110, *, detail: bool = False) -> str:
    title = style(story.headline(diagnosis), fg=_COLOURS[diagnosis.verdict], bold=True)
    lines = [
        f"{title}: {style(one_line(diagnosis.summary, 2 * width), bold=True)}",
        f"  --> {one_line(run.id)} in {one_line(run.source)} ({story.facts(run, diagnosis)})",
    ]
    if quotes := story.quotes(run, diagnosis):
        lines += ["", *_quotes(quotes, width)]
    lines.append("")
    for label, texts in story.sections(run, diagnosis, width - _LABEL_WIDTH - 2, detail=detail):
        lines += _section(label, texts, width)
    gaps = gap_lines(story.gaps(diagnosis, detail=detail))
    lines += (f"  {line}" for line in gaps[:_GAP_LINES])
    if len(gaps) > _GAP_LINES:
        lines.append("  … `rootstep coverage` lists every gap")
    lines += _section("help", story.advice(diagnosis), width, colour="cyan")
    return "\n".join(lines).rstrip("\n")


def _quotes(quotes: list[story.Quote], width: int) -> Iterator[str]:
    widest = max(len(quote.place) for quote in quotes)
    places = [f"{quote.place:{widest}}  {one_line(quote.speaker, 28)}" for quote in quotes]
    margin = max(map(len, places))
    for place, quote in zip(places, quotes, strict=True):
        first, *rest = textwrap.wrap(f'"{one_line(quote.text)}"', max(30, width - margin - 4))
        rows = [
            f"  {style(place.ljust(margin), fg='blue')}  {first}",
            *(f"{'':{margin + 5}}{r}" for r in rest),
        ]
        note = quote.note and f"<- {one_line(quote.note, width - margin - 8)}"
        if note and margin + len((rest or [first])[-1]) + len(note) + 7 <= width:
            rows[-1] += f"  {style(note, dim=True)}"
        elif note:
            rows.append(f"{'':{margin + 4}}{style(note, dim=True)}")
        yield from rows


def _section(label: str, texts: Iterable[str], width: int, colour: str | None = None) -> Iterator[str]:
    room = max(30, width - _LABEL_WIDTH - 2)
    indented = ((text, "  " * text.startswith('"')) for text in texts)
    rows = (
        row
        for text, lead in indented
        for row in textwrap.wrap(
            one_line(text), room, initial_indent=lead, subsequent_indent="  ", break_on_hyphens=False
        )
    )
    for index, row in enumerate(rows):
        yield f"  {style((f'{label}:' if index == 0 else '').ljust(_LABEL_WIDTH), fg=colour, bold=True)}{row}"


def table_header() -> str:
    return style(f"{'run':{_RUN_WIDTH}}  {'outcome':9}  {'verdict':14}  {'step':>4}  conf.  why", bold=True)


def table_row(diagnosis: Diagnosis, width: int = 110) -> str:
    # Short ids, such as 0 or 1_epoch_1, repeat from file to file.
    file = PurePath(diagnosis.source).name
    needs_file = len(diagnosis.run) < _RUN_WIDTH // 3 and diagnosis.run not in file
    run = one_line(f"{file}#{diagnosis.run}" if needs_file else diagnosis.run)
    run = run if len(run) <= _RUN_WIDTH else f"{run[: _RUN_WIDTH - 13]}…{run[-12:]}"
    verdict = style(diagnosis.verdict.replace("_", " ").ljust(14), fg=_COLOURS[diagnosis.verdict])
    step = "" if diagnosis.critical_step is None else diagnosis.critical_step
    why = one_line(story.why(diagnosis), max(60, width - _RUN_WIDTH - 42))
    facts = f"{diagnosis.outcome:9}  {verdict}  {step:>4}  {story.confidence(diagnosis):>5}"
    return f"{run:{_RUN_WIDTH}}  {facts}  {why}"


def totals(verdicts: Counter[str]) -> str:
    parts = (f"{verdicts[name]:,} {name.replace('_', ' ')}" for name in _COLOURS if verdicts[name])
    return f"{count(verdicts.total(), 'run')}: {', '.join(parts)}"
