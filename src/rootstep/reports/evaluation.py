"""The tables of `rootstep eval` and `rootstep train`."""

from collections.abc import Iterator, Mapping

from click import style

from rootstep.counts import count
from rootstep.evaluation.metrics import Accuracy, Rate, Verdicts
from rootstep.evaluation.scoring import Evaluation
from rootstep.reports.text import one_line, plain

_NAME_WIDTH = 28
_CELL_WIDTH = 16


def evaluation_tables(evaluation: Evaluation) -> str:
    blocks = [f"{one_line(evaluation.method)}. Percentages, with 95% intervals."]
    for scores in evaluation.sets:
        table = accuracy_table(f"{scores.name} ({count(scores.runs, 'run')})", scores.methods)
        blocks.append("\n".join((table, f"  {_verdicts(scores.verdicts)}")))
    if verdicts := evaluation.left_out_verdicts:
        table = accuracy_table("fitted on the other sets", evaluation.left_out_set)
        blocks.append(f"{table}\n  {_verdicts(verdicts)}")
    if evaluation.without_group:
        blocks.append(accuracy_table("without a group", evaluation.without_group))
    blocks.append("\n".join(_remarks(evaluation)))
    return "\n\n".join(blocks)


def accuracy_table(title: str, rows: Mapping[str, Accuracy]) -> str:
    lines = [style(_row(title, "exact", "top 3", "step or also", "within 3"), bold=True)]
    for name, row in rows.items():
        lines.append(_row(f"  {name}", *map(_rate, (row.exact, row.top3, row.step_or_also, row.within3))))
    return "\n".join(lines)


def _row(name: str, *cells: str) -> str:
    return plain(name).ljust(_NAME_WIDTH) + "".join(cell.rjust(_CELL_WIDTH) for cell in cells)


def _rate(rate: Rate) -> str:
    return f"{100 * rate.share:.0f} ({100 * rate.low:.0f}-{100 * rate.high:.0f})"


def _verdicts(verdicts: Verdicts) -> str:
    parts = [f"located {verdicts.located.share:.0%}"]
    if right := verdicts.located_right:
        parts[0] += f", wrong in {1 - right.share:.0%} ({1 - right.high:.0%}-{1 - right.low:.0%}) of them"
    if verdicts.calibration_error is not None:
        parts.append(f"calibration error {verdicts.calibration_error:.2f}")
    if verdicts.median_distance is not None:
        parts.append(f"median distance to the surface {verdicts.median_distance:g}")
    return "; ".join(parts)


def _remarks(evaluation: Evaluation) -> Iterator[str]:
    for name, alarms in evaluation.false_alarms.items():
        located, either = alarms.located, alarms.located_or_suspected
        yield (
            f"false alarms, {name} ({count(located.runs, 'run')}, outcome hidden): located "
            f"{located.share:.1%} ({located.low:.1%}-{located.high:.1%}), "
            f"located or suspected {either.share:.1%}"
        )
    for name, spend in evaluation.spend.items():
        tokens = f"{spend.input_tokens:,} tokens in, {spend.output_tokens:,} out"
        unanswered = f"no step named in {count(spend.unanswered, 'run')}"
        yield f"{name}: {count(spend.calls, 'call')}, {tokens}; {unanswered}"
    yield f"{evaluation.ms_per_run:g} ms a run, without reading or a model"
