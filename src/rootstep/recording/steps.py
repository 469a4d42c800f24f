"""Recorded steps as the model's: for the reader of the file, and for a gate while the run goes on."""

from collections.abc import Sequence

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from rootstep.messages.parser import is_pair
from rootstep.model import Call, Declared, Json, Result, Step, as_text
from rootstep.recording.faults import Faults
from rootstep.recording.format import MessageRecord, ResultRecord, StepRecord, decode, encode
from rootstep.recording.gate import Gate

_PLAIN_KINDS = ("", "tool_call", "message", "model", "input", "user", "system")
_ROLES = {"input": "user", "user": "user", "system": "system"}
_UNSAID = StepRecord(0)


def joined(step: StepRecord, result: ResultRecord) -> StepRecord:
    """Return an open step with what its result adds."""
    said = {f: v for f in result.__struct_fields__ if (v := getattr(result, f)) != getattr(_UNSAID, f)}
    return replace(step, **said | {"open": False, "cut": step.cut + result.cut})


def as_call(record: StepRecord) -> Call:
    ran = (record.open or _has_result(record)) and record.status != "refused"
    return Call(
        record.call_id or f"step-{record.step}",
        record.tool or "",
        None if record.input is UNSET else record.input,
        effect=record.effect,
        stages=("dispatched",) if ran else (),
    )


def as_step(record: StepRecord) -> Step:
    """Return the record as a step: a tool's call with its result, or else an input and an output."""
    given, output = _text(record.input), _text(record.output)
    declared = Declared(record.depends_on, record.error_phase, record.state_changed, record.retry_count)
    step = Step(
        record.step,
        f"s{record.step}",
        record.role or _ROLES.get(record.kind, "agent"),
        agent=record.agent,
        kind=None if record.kind in _PLAIN_KINDS else record.kind,
        recipient=record.recipient,
        time=record.timestamp,
        duration_s=record.duration_s,
        model=record.model,
        input_tokens=record.input_tokens,
        output_tokens=record.output_tokens,
        cost=record.cost,
        stop=record.stop,
        context_used=record.context_window_used,
        declared=None if declared == Declared() else declared,
    )
    status = record.status or ("error" if record.error_code else None)
    result = Result(output or record.error_code or "", None, status, record.error_code)
    if record.tool is not None:
        call = as_call(record)
        return replace(step, calls=(call,), results=(replace(result, call=call.id),) * _has_result(record))
    hosted = tuple(Result(r.output, r.id, r.status) for r in record.calls if r.output is not None)
    return replace(
        step,
        reasoning=_text(record.reasoning) or (given if output else ""),
        message=output or given,
        calls=tuple(Call(request.id or "", request.name, request.arguments) for request in record.calls),
        results=(*hosted, result) if record.error_code else hosted,
    )


def _has_result(record: StepRecord) -> bool:
    return record.output is not UNSET or bool(record.error_code or record.status)


def _text(value: Json) -> str:
    return "" if value is None or value is UNSET else as_text(value)


class Watcher:
    """Shows a gate the run as it is recorded."""

    def __init__(self, gate: Gate, faults: Faults) -> None:
        self.gate = gate
        self._faults = faults

    def show(self, step: Step) -> None:
        try:
            self.gate.observe(step)
        except Exception as error:
            self._faults.warn("gate", f"the gate raised {type(error).__name__} while observing a step")

    def show_input(self, records: Sequence[MessageRecord]) -> None:
        try:
            if observe := getattr(self.gate, "observe_input", None):
                observe([as_message(msgspec.json.decode(encode(r.input)), r.role) for r in records])
        except Exception as error:
            self._faults.warn("gate", f"the gate raised {type(error).__name__} while observing an input")

    def show_record(self, record: StepRecord) -> None:
        # A call that a model asks for is shown once, when it is made.
        record = unpacked(record)
        self.show(as_step(replace(record, calls=tuple(r for r in record.calls if r.output is not None))))


def as_message(content: Json, role: str | None) -> Json:
    """Return a recorded input as a chat message. One that was cut, or given as text, gets its noted role."""
    is_whole = isinstance(content, dict) or is_pair(content)
    return content if is_whole else {"role": role or "user", "content": content}


def unpacked(record: StepRecord) -> StepRecord:
    """Return the record with its content, which waits as encoded JSON, as values again."""
    decoded = decode(encode(record))
    assert isinstance(decoded, StepRecord)
    return decoded
