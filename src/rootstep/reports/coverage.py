"""Coverage for a terminal: one run in full, one run in a line, and the totals of a batch."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from click import style, unstyle
from rich.cells import cell_len

from rootstep.counts import count
from rootstep.coverage.content import is_whole
from rootstep.coverage.protocol import lacks_stage, omissions
from rootstep.coverage.totals import RESULTS, CoverageTotals
from rootstep.model import STAGES, Gap
from rootstep.model.coverage import (
    CallCoverage,
    Conclusion,
    CoverageReport,
    Delivery,
    Layer,
    Material,
    TurnCoverage,
)
from rootstep.reports.text import one_line

T = TypeVar("T")

_ROWS = 20
_NAMED = 8
_NAME_WIDTH = 32
_QUOTE_WIDTH = 80
_COLOURS = {
    **dict.fromkeys(("complete", "sourced", "agree", "entered"), "green"),
    **dict.fromkeys(("partial", "owner_only", "absent"), "yellow"),
    **dict.fromkeys(("missing", "unsourced", "differ"), "red"),
}
_MARKS = {"seen": "yes", "missing": "missing", "unrecorded": "-", "not_due": "not due"}
_TRACED = {
    "dispatch_and_result": "its dispatch and result",
    "other_events": "only other events",
    "nothing": "nothing",
}
SUPPORT = {
    "seen": "seen by the run",
    "echoed": "the agent's own, only repeated back to it",
    "not_seen": "not seen: computed, or made up",
    "cannot_confirm": "a gap may hide the source of",
}
_PRESENCE = {"entered": "entered", "absent": "not in the input", "cannot_confirm": "cannot confirm"}


def render(report: CoverageReport, *, full: bool = False) -> str:
    """Each layer with its evidence, and then the gaps. Long lists are cut unless `full`."""
    rows = None if full else _ROWS
    evidence = {
        "model_content": _turn_lines(report.turns),
        "tool_protocol": _call_lines(report.calls, rows),
        "delivery": _delivery_lines(report, rows),
        "conclusion": _conclusion_lines(report.conclusion, full),
    }
    lines = [_title(report)]
    for layer in report.layers:
        details = [f"    {line}" for line in evidence.get(layer.name, ())]
        lines += ["", _layer_line(layer), *details]
    for material in report.materials:
        lines += ["", *_material_lines(material)]
    lines += ["", *(gap_lines(report.gaps) or ["No gap is known."])]
    return "\n".join(lines)


def render_line(report: CoverageReport) -> str:
    """A run of a batch."""
    kinds = Counter(one_line(gap.kind) for gap in report.gaps)
    gaps = ", ".join(kind if number == 1 else f"{kind} ({number:,})" for kind, number in kinds.items())
    results = Counter(delivery.result for delivery in report.deliveries if delivery.result)
    parts = [gaps or "no known gap", *(f"{RESULTS[r]}: {number:,}" for r, number in results.items())]
    parts += (f"material: {_PRESENCE[material.presence]}" for material in report.materials)
    return f"{_title(report)}  {'; '.join(parts)}"


def render_totals(totals: CoverageTotals) -> str:
    runs = count(totals.runs, "run")
    states = (
        [_name(name), ", ".join(f"{_paint(state)} in {number:,}" for state, number in counts.most_common())]
        for name, counts in totals.states.items()
    )
    sums = [
        [one_line(total.subject), f"{count(total.count, total.unit)} in {total.runs:,} of {runs}"]
        for total in totals.sums()
    ]
    lines = [style(f"Layers of {runs}", bold=True), *(f"  {line}" for line in _table(states))]
    if sums:
        lines += ["", style("Totals", bold=True), *(f"  {line}" for line in _table(sums))]
    return "\n".join(lines)


def gap_groups(gaps: Iterable[Gap]) -> list[list[Gap]]:
    """Those that differ only in place and size are told once."""
    groups: dict[tuple[object, ...], list[Gap]] = {}
    for gap in gaps:
        groups.setdefault((gap.kind, gap.reason, gap.hides, gap.unit, gap.remedy), []).append(gap)
    return list(groups.values())


def gap_lines(gaps: Iterable[Gap]) -> list[str]:
    """Each gap with its place and remedy."""
    return [line for group in gap_groups(gaps) for line in _gap_group(group)]


def _gap_group(gaps: Sequence[Gap]) -> Iterator[str]:
    first = gaps[0]
    label = style(f"gap[{one_line(first.kind)}]", fg="yellow" if first.hides else None, bold=True)
    yield f"{label}: {one_line(first.reason) or 'no reason was given'}"
    places = [
        f"{g.step}" if g.until in (None, g.step) else f"{g.step}-{g.until}"
        for g in gaps
        if g.step is not None
    ]
    steps = "step" if len(places) == 1 and first.until in (None, first.step) else "steps"
    facts = [f"at {steps} {_some(dict.fromkeys(places))}" if places else "anywhere in the run"]
    if sizes := [gap.size for gap in gaps if gap.size is not None and gap.omitted_events is None]:
        amount = count(sum(sizes), one_line(first.unit or "items").removesuffix("s"))
        facts.append(amount if len(sizes) == len(gaps) else f"at least {amount}")
    if not first.hides:
        facts.append("hides nothing that the agent saw or did")
    yield f"    {'; '.join(facts)}"
    yield from (f"    {omissions(gap)}" for gap in gaps[:_NAMED] if gap.omitted_events is not None)
    if first.remedy:
        yield f"    {style('help', fg='cyan')}: {one_line(first.remedy)}"


def _title(report: CoverageReport) -> str:
    return f"{style(one_line(report.run), bold=True)}  {style(one_line(report.source), dim=True)}"


def _layer_line(layer: Layer) -> str:
    return f"{style(_name(layer.name), bold=True)} [{_paint(layer.state)}]: {one_line(layer.summary)}"


def _turn_lines(turns: Sequence[TurnCoverage]) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for turn in turns:
        if not is_whole(turn):
            faults = {"input": turn.input, "output": turn.output}
            fault = ", ".join(f"{side} {mark}" for side, mark in faults.items() if mark in ("cut", "missing"))
            groups.setdefault(fault, []).append("?" if turn.step is None else str(turn.step))
    for fault, steps in groups.items():
        yield f"{fault}: step{'s' if steps[1:] else ''} {_some(steps)}"


def _call_lines(calls: Sequence[CallCoverage], rows: int | None) -> Iterator[str]:
    if not calls:
        return
    shown = _most_telling(calls, rows, lacks_stage)
    table = [[style(word, dim=True) for word in ("step", "call", "tool", *STAGES)] + [""]]
    for call in shown:
        names = (one_line(name or "?", _NAME_WIDTH) for name in (call.call, call.tool))
        marks = (_paint(mark, _MARKS[mark]) for mark in call.stages.values())
        table.append(["?" if call.step is None else str(call.step), *names, *marks, call.note or ""])
    yield from _table(table)
    yield from _rest(len(calls) - len(shown), "call")
    if any("unrecorded" in call.stages.values() for call in shown):
        yield style("(-: the source does not record this stage)", dim=True)


def _delivery_lines(report: CoverageReport, rows: int | None) -> Iterator[str]:
    told = [delivery for delivery in report.deliveries if delivery.result or delivery.receipt]
    shown = _most_telling(told, rows, lambda delivery: delivery.result in ("differ", "owner_only"))
    for delivery in shown:
        yield from _delivery(delivery)
    yield from _rest(len(told) - len(shown), "item")
    if bare := [_delivery_name(d) for d in report.deliveries if not (d.result or d.receipt)]:
        yield f"no receipt: {_some(bare, rows and _NAMED)}"
    if report.other_scope_records:
        records = count(report.other_scope_records, "record")
        yield f"set aside: {records} under a scope that the trace does not name (see --scope)"
    elif any(d.result for d in told) and not any(d.record for d in told):
        yield "none of the records names this run and one of its actions"


def _delivery_name(delivery: Delivery) -> str:
    return _at(one_line(delivery.name, _QUOTE_WIDTH), delivery.step)


def _delivery(delivery: Delivery) -> Iterator[str]:
    result = _paint(delivery.result, RESULTS[delivery.result]) if delivery.result else "receipt"
    yield f"{_delivery_name(delivery)}: {result}"
    if record := delivery.record:
        facts = [f"{record.kind} {record.status or 'saved'}", record.version and f"version {record.version}"]
        text = f', "{one_line(record.text, _QUOTE_WIDTH)}"' if record.text else ""
        owner = f" ({one_line(record.owner, _NAME_WIDTH)})" if record.owner else ""
        yield f"  owner{owner}: {one_line(', '.join(filter(None, facts)))}{text}"
    if delivery.record or delivery.receipt or delivery.call:
        yield f"  trace: {traced(delivery)}"
    if delivery.matched_on:
        yield f"  matched on: {', '.join(delivery.matched_on)}"
    yield from (f"  {one_line(difference)}" for difference in delivery.differences)
    yield from (f"  lead, not a match: {_at(lead.why, lead.step)}" for lead in delivery.leads[:_NAMED])


def traced(delivery: Delivery) -> str:
    parts = []
    if delivery.receipt:
        parts.append(f"a receipt ({one_line(delivery.receipt.status or 'saved', _NAME_WIDTH)})")
    if delivery.stages or not delivery.receipt:
        listed = delivery.traced == "other_events" and delivery.stages
        parts.append(_TRACED[delivery.traced] + (f" ({', '.join(delivery.stages)})" if listed else ""))
    return " and ".join(parts)


def _conclusion_lines(conclusion: Conclusion, full: bool) -> Iterator[str]:
    named = None if full else _NAMED
    if conclusion.step is not None:
        yield f"final answer: step {conclusion.step}"
    for support, words in SUPPORT.items():
        statements = (statement for statement in conclusion.statements if statement.support == support)
        if values := [_at(one_line(one.value, _NAME_WIDTH), one.step) for one in statements]:
            yield f"{words}: {_some(values, named)}"
    endings = {True: "passed", False: "failed", None: "no known result"}
    checks = [
        f"{one_line(c.tool or 'verify', _NAME_WIDTH)} (step {c.step}, {endings[c.passed]})"
        for c in reversed(conclusion.checks)
    ]
    if checks:
        yield f"checks, latest first: {_some(checks, named)}"


def _material_lines(material: Material) -> Iterator[str]:
    presence = _paint(material.presence, _PRESENCE[material.presence])
    yield f'{style("material", bold=True)} [{presence}]: "{one_line(material.text, _QUOTE_WIDTH)}"'
    yield "    no step holds it" if material.step is None else f"    first at step {material.step}"
    groups: dict[str, list[str]] = {}
    for request in material.requests:
        name = (
            one_line(request.request or "unnamed", _NAME_WIDTH)
            if request.step is None
            else f"step {request.step}"
        )
        source = (
            f", by the {request.recorded_by}'s record" if request.recorded_by else ", no input is recorded"
        )
        groups.setdefault(_PRESENCE[request.presence] + source, []).append(name)
    yield from (f"    {words}: {_some(names)}" for words, names in groups.items())
    if not groups:
        yield "    no later request's input is recorded"


def _most_telling(items: Sequence[T], most: int | None, tells: Callable[[T], bool]) -> list[T]:
    """At most so many, in their own order, preferring those that tell something."""
    chosen = sorted(range(len(items)), key=lambda index: not tells(items[index]))[:most]
    return [items[index] for index in sorted(chosen)]


def _at(name: str, step: int | None) -> str:
    return name if step is None else f"{name} (step {step})"


def _some(names: Iterable[str], most: int | None = _NAMED) -> str:
    names = list(names)
    rest = len(names) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest else "")


def _rest(number: int, noun: str) -> list[str]:
    return [style(f"... and {count(number, f'more {noun}')} (--full lists all)", dim=True)] if number else []


def _table(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    cells = [[(cell, cell_len(unstyle(cell))) for cell in row] for row in rows]
    widths = [max(width for _, width in column) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(
            cell + " " * (most - width) for (cell, width), most in zip(row, widths, strict=True)
        ).rstrip()


def _name(layer: str) -> str:
    return layer.replace("_", " ")


def _paint(state: str, words: str | None = None) -> str:
    return style(words or state, fg=_COLOURS.get(state))
