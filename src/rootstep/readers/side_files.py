"""What lies beside traces and is none: notes, settings, tables about runs, and Rootstep's own outputs."""

import re

from rootstep.model import Json
from rootstep.model.fields import as_dict
from rootstep.readers.decoding import EMPTY, NOT_JSON
from rootstep.readers.document import Document
from rootstep.regexes import regex

_TRACE_ENDING = regex(r"\.(json|jsonl|ndjson|traj|eval|pb|binpb|otlp|gz|zst)$", re.IGNORECASE)
_OWN_ENDING = regex(r"\.(?!(txt|log|out)$)[a-z]+$", re.IGNORECASE)
_SIDE_NAME = regex(
    r"(^|[-_.])(candidates|config|expected|labels|lock|manifest|metadata|outcomes|package|patterns|phases"
    r"|preds|predictions|report|settings|summary|tsconfig|unreadable)$",
    re.IGNORECASE,
)
_ROW_KEYS = frozenset({"run", "run_id", "file", "id", "trace_id", "instance_id"})
_ROW_VALUES = frozenset(
    {"step", "critical_step", "label", "outcome", "score", "resolved", "verdict"}
    | {"action", "action_id", "owner"}
)


def is_plainly_no_trace(document: Document) -> bool:
    """Whether to pass over a file that no reader knows. One in doubt is named, and not lost in a count."""
    named_like_one = _TRACE_ENDING.search(document.source)
    if document.fault in (EMPTY, NOT_JSON) or len(document.bad_lines) > len(document.records):
        return not named_like_one
    if document.fault is not None:
        return False
    if _SIDE_NAME.search(document.stem) or (_OWN_ENDING.search(document.source) and not named_like_one):
        return True
    return is_own_output(document) or document.any_entry(_is_row)


def is_own_output(document: Document) -> bool:
    """Whether it is what a command printed with `--json`, or the weights that `train` wrote."""
    first = as_dict(document.first)
    if "messages" in first or "steps" in first:
        return {"schema", "run", "source"} <= first.keys()
    return type(first.get("schema")) is int or {"version", "features"} <= first.keys()


def _is_row(value: Json) -> bool:
    if not isinstance(value, dict) or "messages" in value or "steps" in value:
        return False
    keys = {key.strip().lower() for key in value}
    return not (keys.isdisjoint(_ROW_KEYS) or keys.isdisjoint(_ROW_VALUES))
