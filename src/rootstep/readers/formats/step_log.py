"""The step log: the simplest format that a team can write from its own agent loop."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.messages import unread_fields
from rootstep.model import Call, Declared, Failure, Gap, Json, Result, Run, Step, as_text
from rootstep.model.fields import as_bool, as_dict, as_float, as_int, as_list, as_str, as_time, dig
from rootstep.readers.conversation import UniqueIds
from rootstep.readers.document import Document
from rootstep.readers.events import parse_events
from rootstep.readers.limits import check_steps
from rootstep.readers.verdicts import parse_verdict

NAME = "step-log"

_STEP_FIELDS = frozenset({"step_type", "tool_name", "input_summary", "output_summary", "dependency_step_ids"})
_NO_ERROR = ("0", "none", "null")
_PLAIN_TYPES = ("tool_call", "message")
_Value = TypeVar("_Value", Run, Step)

DETAIL = "rootstep"
"""Holds, in a log that we wrote, whatever the format's own fields cannot say."""
_READ_FIELDS = _STEP_FIELDS | {"agent", "error_code", "error_phase", DETAIL}


def recognises(document: Document) -> bool:
    return document.any_entry(_is_log) or document.any_entry(_is_step)


def _is_step(value: Json) -> bool:
    return "step_id" in as_dict(value) and not _STEP_FIELDS.isdisjoint(value)


def _is_log(value: Json) -> bool:
    steps = dig(value, "steps")
    if not isinstance(steps, list):
        return False
    if {"trace_id", "status"} <= value.keys():
        return True
    return any(not _STEP_FIELDS.isdisjoint(as_dict(step)) for step in steps[:20])


def read(document: Document) -> Iterator[Run]:
    if document.any_entry(_is_step):
        return (parse_log(log, document.stem, document.source) for log in _gathered(document.entries))
    return document.read_each(
        document.entries, lambda log, name: parse_log(as_dict(log), name, document.source)
    )


def _gathered(records: list[Json]) -> Iterator[dict[str, Json]]:
    """Logs from bare steps, as a loop that appends a line a step leaves them."""
    by_trace: dict[str | None, list[Json]] = {}
    for record in records:
        by_trace.setdefault(as_str(dig(record, "trace_id")), []).append(record)
    return ({"trace_id": trace, "steps": steps} for trace, steps in by_trace.items())


def parse_log(log: dict[str, Json], fallback_id: str, source: str) -> Run:
    entries = as_list(log.get("steps"))
    check_steps(len(entries))
    records = [entry for entry in entries if isinstance(entry, dict)]
    if not records:
        raise RootstepError("a run has no steps")
    numbering = _StepNumbers(records)
    numbered = zip(records, numbering.numbers, strict=True)
    parts = [_with_detail(_step(record, number, numbering), record) for record, number in numbered]
    capture, gaps = parse_events(as_list(log.get("events")))
    for record, step in zip(records, parts, strict=True):
        gaps += (replace(gap, step=step.number) for gap in unread_fields(record, _READ_FIELDS, step))
    failure = _failure(log.get("final_error"), numbering)
    outcome, score = parse_verdict(log.get("status", "failed" if failure else None), log.get("score"))
    if lost := len(entries) - len(records):
        gaps.append(Gap("bad_record", reason="entries of `steps` are not steps", size=lost, unit="steps"))
    if lost := len(numbering.unknown):
        gaps.append(Gap("missing_step", reason="the log names steps that it lacks", size=lost, unit="steps"))
    run = Run(
        as_str(log.get("trace_id")) or fallback_id,
        source,
        _in_order(parts),
        outcome=outcome,
        score=score,
        failure=failure,
        task=_summary(log.get("task")) or None,
        task_id=as_str(log.get("task_id")),
        gaps=tuple(gaps),
        capture=capture,
    )
    return _with_detail(run, log)


class _StepNumbers:
    """Numbers the steps by their ids, or by position where the ids are names."""

    def __init__(self, records: list[dict[str, Json]]) -> None:
        ids = [record.get("step_id") for record in records]
        self.named = any(as_str(name) and as_int(name) is None for name in ids)
        self.numbers: list[int] = []
        for name in ids:
            number = None if self.named else as_int(name)
            self.numbers.append((self.numbers[-1] + 1 if self.numbers else 0) if number is None else number)
        self.present = frozenset(self.numbers)
        self.unknown: set[str] = set()
        self._by_name = dict(zip(map(as_str, ids), self.numbers, strict=True))

    def resolve(self, references: Json) -> list[int]:
        """The numbers of one reference or a list of them, without the -1 that stands for none."""
        numbers = []
        for name in filter(None, map(as_str, references if isinstance(references, list) else [references])):
            number = self._by_name.get(name) if self.named else as_int(name)
            if number is None and name != "-1":
                self.unknown.add(name)
            elif number is not None and number >= 0:
                numbers.append(number)
        return list(dict.fromkeys(numbers))


def _summary(value: Json) -> str:
    return "" if value is None or value != value else as_text(value)  # NaN is how a table says null.


def _step(record: dict[str, Json], number: int, numbering: _StepNumbers) -> Step:
    given, output = _summary(record.get("input_summary")), _summary(record.get("output_summary"))
    tool, code, kind = (as_str(record.get(key)) for key in ("tool_name", "error_code", "step_type"))
    code = None if str(code).strip().lower() in _NO_ERROR else code
    kind = kind and kind.strip().lower()
    step = Step(
        number,
        (numbering.named and as_str(record.get("step_id"))) or f"s{number}",
        "agent",
        agent=as_str(record.get("agent")),
        kind=None if kind in _PLAIN_TYPES else kind,
        time=as_time(record.get("timestamp")),
        context_used=as_float(record.get("context_window_used")),
        declared=_declared(record, number, numbering),
    )
    call = Call(as_str(record.get("call_id")) or f"step-{number}", tool, given or None) if tool else None
    result = Result(output or code or "", call.id if call else None, "error" if code else None, code)
    if call is None:
        return replace(step, reasoning=given, message=output, results=(result,) if code else ())
    answered = code or record.get("output_summary") is not None
    return replace(step, calls=(call,), results=(result,) if answered else ())


def _declared(record: dict[str, Json], number: int, numbering: _StepNumbers) -> Declared:
    # A step cannot have used itself or a later one, and leaving those out leaves no cycles.
    used = numbering.resolve(record.get("dependency_step_ids"))
    return declared_in(record, (other for other in used if other < number or other not in numbering.present))


def declared_in(record: dict[str, Json], depends_on: Iterable[int]) -> Declared:
    """What a step's optional fields say about it."""
    return Declared(
        tuple(depends_on),
        (as_str(record.get("error_phase")) or "").strip().lower() or None,
        as_bool(record.get("state_changed")),
        as_int(record.get("retry_count")),
    )


def _in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps by number. Records that share one are joined, and one written twice counts once."""
    groups: dict[int, dict[str, Step]] = {}
    for step in steps:
        groups.setdefault(step.number, {}).setdefault(step.text, step)
    step_ids, call_ids = UniqueIds(), UniqueIds()
    return tuple(_joined(list(groups[number].values()), step_ids, call_ids) for number in sorted(groups))


def _joined(parts: list[Step], step_ids: UniqueIds, call_ids: UniqueIds) -> Step:
    first = parts[0]
    calls: list[Call] = []
    results: list[Result] = []
    for part in parts:
        ours = {call.id: call_ids.claim(call.id, first.number) for call in part.calls}
        calls += (replace(call, id=ours[call.id]) for call in part.calls)
        results += (replace(result, call=ours.get(result.call or "", result.call)) for result in part.results)
    used = (number for part in parts if part.declared for number in part.declared.depends_on)
    declared = replace(first.declared or Declared(), depends_on=tuple(dict.fromkeys(used)))
    return replace(
        first,
        id=step_ids.claim(first.id, first.number),
        reasoning="\n".join(part.reasoning for part in parts if part.reasoning),
        message="\n".join(part.message for part in parts if part.message),
        calls=tuple(calls),
        results=tuple(results),
        declared=None if declared == Declared() else declared,
    )


def _failure(error: Json, numbering: _StepNumbers) -> Failure | None:
    if not isinstance(error, dict):
        return Failure(as_str(error)) if as_str(error) else None
    failure = Failure(
        _summary(error.get("message")) or None,
        as_str(error.get("error_code")),
        next(iter(numbering.resolve(error.get("surface_step_id"))), None),
        tuple(numbering.resolve(error.get("candidate_root_cause_step_ids"))),
    )
    return None if failure == Failure() else failure


def _with_detail(value: _Value, record: dict[str, Json]) -> _Value:
    detail = as_dict(record.get(DETAIL))
    if not detail:
        return value
    try:
        return msgspec.convert(msgspec.to_builtins(value) | detail, type(value), strict=False)
    except msgspec.ValidationError as error:
        raise RootstepError(f"a `{DETAIL}` field is not as Rootstep wrote it") from error
