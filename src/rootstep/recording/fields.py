"""The optional fields of a record. A caller's slip in one of them costs that field, and nothing else."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypedDict, TypeVar

import msgspec
from msgspec import Struct

from rootstep.model import Effect, Json, Status
from rootstep.recording.journal import Journal

R = TypeVar("R", bound=Struct)

_OWN_FIELDS = frozenset(("calls", "content", "cut", "format", "messages", "open", "steps", "unread"))
# What the step log calls the arguments that are named otherwise here.
_ADVICE = {
    "step_id": "steps are numbered as they are recorded, and `depends_on=` takes what `step` returns",
    "step_type": "give it as the first argument",
    "tool_name": "use `tool=`",
    "input_summary": "use `input=`",
    "output_summary": "use `output=`",
    "dependency_step_ids": "use `depends_on=`, with what `step` returned",
    "surface_step_id": "use `surface_step=`",
    "candidate_root_cause_step_ids": "use `suspects=`",
}


class StepDetails(TypedDict, total=False):
    """The step log's optional fields under their own names, and what else a step can tell."""

    error_phase: str | None
    state_changed: bool | None
    retry_count: int | None
    context_window_used: float | None
    timestamp: float | None
    role: str | None
    agent: str | None
    recipient: str | None
    call_id: str | None
    effect: Effect | None
    status: Status | None
    duration_s: float | None
    model: str | None
    request: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


class ReceiptDetails(TypedDict, total=False):
    """The identities on which a receipt is matched with its owner's record."""

    kind: str
    status: str | None
    scope: str | None
    request: str | None
    version: str | None
    digest: str | None
    call_id: str | None
    step: int | None


class EndDetails(TypedDict, total=False):
    """The step log's `final_error`, and a score."""

    score: float | None
    error_code: str | None
    surface_step: int | None
    suspects: list[int]


def checked(record: R, fields: Mapping[str, object], journal: Journal) -> R:
    """Set the fields that fit the record, and warn of the others."""
    types, left_out = _types(type(record)), []
    for name, value in fields.items():
        if value is None:
            continue
        try:
            wanted, as_is = types[name]
            if type(value) not in as_is or not _is_ordinary(value):
                value = _converted(journal.copier.plain(value), wanted)
            setattr(record, name, value)
        except (KeyError, ValueError):
            cause = "it has the wrong type" if name in types else _ADVICE.get(name, "there is no such field")
            left_out.append(f"`{name}` is left out: {cause}")
    if left_out:
        journal.faults.warn("field", "; ".join(left_out))
    return record


def _converted(value: Json, wanted: Any) -> Any:
    if wanted in (str, str | None) and isinstance(value, int | float):
        return str(value)  # An HTTP status, a row's id.
    if wanted == tuple[int, ...]:
        value = [item for item in value if item is not None] if isinstance(value, list) else [value]
    return msgspec.convert(value, wanted, strict=False)


def _is_ordinary(value: Any) -> bool:
    """Whether the value holds no lone surrogate, NaN or number too large to encode."""
    return value.isascii() if type(value) is str else bool(abs(value) < 1e18)


@cache
def _types(record: type[Struct]) -> dict[str, tuple[Any, set[type]]]:
    """Return, for each field that a caller may set, its type and those that need no conversion."""
    fields = msgspec.structs.fields(record)
    return {
        field.name: (field.type, {t for t in (str, int, float, bool) if field.type in (t, t | None)})
        for field in fields
        if field.name not in _OWN_FIELDS
    }
