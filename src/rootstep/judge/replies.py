"""The forms in which a model is asked to reply. Nothing is believed before `checking` has checked it."""

import json
from contextlib import suppress
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from rootstep.model import Impact, RunnerUp
from rootstep.model.opinion import Missing

MOST_ITEMS = 12
Reply = TypeVar("Reply", bound=Struct)
T = TypeVar("T")
Few: TypeAlias = Annotated[list[T], Meta(extra_json_schema={"maxItems": MOST_ITEMS})]
"""A small model may repeat itself until it is cut off, unless the schema ends its list."""

_MOST_STARTS = 2_000
_DECODER = json.JSONDecoder(strict=False)


class Citation(Struct, frozen=True):
    step: int | None
    quote: str


class Seen(Struct, frozen=True):
    step: int
    quote: str
    problem: str
    evidence: Few[Citation] = []
    kind: str = "reason"
    instead: str = ""
    missing: Missing = "nothing"
    repair: Citation | None = None


class SeenAnswer(Struct, frozen=True):
    question: str
    yes: Seen | None


class DirectReply(Struct, frozen=True, kw_only=True):
    analysis: str = ""
    critical: Seen | None
    pattern: str = ""
    sureness: float = 0.0
    runners_up: Few[RunnerUp] = []
    repaired: Few[Seen] = []
    answers: Few[SeenAnswer] = []


class TriggersReply(Struct, frozen=True):
    triggers: Few[Seen]
    answers: Few[SeenAnswer] = []


class Course(Struct, frozen=True):
    triggers: list[int]
    repaired: Citation | None
    impact: Impact


class StateReply(Struct, frozen=True):
    errors: list[Course]


class FollowUpReply(Struct, frozen=True):
    answer: str
    evidence: Few[Citation] = []


def parse(text: str, form: type[Reply]) -> Reply:
    """Read the last JSON object of this form: prose, fences and thinking may surround it. Or ValueError."""
    objects, start = [], text.find("{")
    for _ in range(_MOST_STARTS):
        if start < 0:
            break
        end = start + 1
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(text, start)
            objects.append((end - start, value))
        start = text.find("{", end)
    faults = [(0, "it holds no JSON object")]
    for size, value in reversed(objects):
        try:  # Encoding it again replaces half a surrogate pair, which nothing could print or store.
            encoded = json.dumps(value, ensure_ascii=False).encode(errors="replace")
            return msgspec.json.decode(encoded, type=form, strict=False)
        except msgspec.DecodeError as error:
            faults.append((size, str(error)))
    raise ValueError(max(faults)[1])


def schema_of(form: type[Struct]) -> dict[str, Any]:
    """The form's JSON Schema, with an object at its top, as providers want it."""
    definitions = msgspec.json.schema(form)["$defs"]
    return {**definitions.pop(form.__name__), "$defs": definitions}
