"""A check: a detector that is only right before acting, where a doubt is worth a second look."""

import json
import re

from rootstep.diagnosis import Detector
from rootstep.guard.context import Context
from rootstep.guard.records import Record
from rootstep.links import Action, Links
from rootstep.model import Evidence, Json


class Check(Detector):
    """`on_call` gets each call that writes. It keeps no state, so a call that comes again is judged again."""

    def __init__(self, links: Links, context: Context) -> None:
        super().__init__(links)
        self.context, self.kind = context, self.declared_kind()

    def record_of(self, action: Action) -> Record | None:
        """The record that a call is about, as it was last seen."""
        return self.context.records.get(action.target)

    def cite_field(self, record: Record, key: str, value: Json, note: str = "the record") -> Evidence:
        source = record.source
        pair = f"{re.escape(json.dumps(key))}: ?{re.escape(json.dumps(value))}"
        if source.result and source.result_position and (match := re.search(pair, source.result.text)):
            return self.cite.text(source.result_position, match[0], note)
        return self.cite.result(source, note, record.id)


def arguments_by_name(action: Action) -> dict[str, Json]:
    return action.call.arguments if isinstance(action.call.arguments, dict) else {}


def differs(new: Json, old: Json) -> bool:
    """Whether an argument would change a field. It may leave out parts of what the field holds."""
    if isinstance(new, dict) and isinstance(old, dict):
        return any(differs(value, old.get(key)) for key, value in new.items())
    if isinstance(new, list) and isinstance(old, list):
        return len(new) != len(old) or any(map(differs, new, old))
    return bool(new != old)
