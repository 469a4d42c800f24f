"""The forms in which a model is asked to reply. Nothing is believed before `checking` has checked it."""

import json
import re
from contextlib import suppress
from itertools import islice, product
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
_NULLABLE = ("step", "critical", "yes")  # Elsewhere, models write null for a field that does not apply.
_DECODER = json.JSONDecoder(strict=False)
_WITHOUT_NULLS = json.JSONDecoder(
    strict=False, object_hook=lambda it: {k: v for k, v in it.items() if v is not None or k in _NULLABLE}
)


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
    objects, end = [], 0
    starts = (brace.start() for brace in re.finditer(r"\{", text) if brace.start() >= end)
    for start in islice(starts, _MOST_STARTS):
        with suppress(ValueError, RecursionError):
            end = _DECODER.raw_decode(text, start)[1]
            objects.append(text[start:end])
    faults = [(0, "it holds no JSON object")]
    for found, decoder in product(reversed(objects), (_DECODER, _WITHOUT_NULLS)):
        try:  # Encoding it again replaces half a surrogate pair, which nothing could print or store.
            encoded = json.dumps(decoder.decode(found), ensure_ascii=False).encode(errors="replace")
            return msgspec.json.decode(encoded, type=form, strict=False)
        except msgspec.DecodeError as error:
            faults.append((len(found), str(error)))
    raise ValueError(max(faults)[1])


def schema_of(form: type[Struct]) -> dict[str, Any]:
    """The form's JSON Schema as every provider takes it: an object at the top, and all fields required."""
    definitions = msgspec.json.schema(form)["$defs"]
    for shape in (shape for shape in definitions.values() if "properties" in shape):
        shape["required"] = list(shape["properties"])
        for field in shape["properties"].values():
            field.pop("default", None)
            field |= {"type": "string"} if isinstance(field.get("enum", [0])[0], str) else {}
    return {**definitions.pop(form.__name__), "$defs": definitions}
