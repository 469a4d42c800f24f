"""An edit would leave its record exactly as it is.

Example: `update_contact(id="C-17", city="Oslo")`, where C-17 was just read with `"city": "Oslo"`. The agent
believes that it is changing something, so it has the wrong record, the wrong tool or the wrong value.

When it is wrong: writing the same value again is sometimes meant, and is usually harmless in itself.
"""

from rootstep.diagnosis.detector import Findings
from rootstep.guard.check import Check, arguments_by_name, differs
from rootstep.guard.records import spelt
from rootstep.links import Action


class IdleWrite(Check):
    def on_call(self, action: Action) -> Findings:
        record = self.record_of(action)
        if record is None or action.effect != "write":
            return
        nested = {k: v for part in record.fields.values() if isinstance(part, dict) for k, v in part.items()}
        known = nested | record.fields
        given = {key: value for key, value in arguments_by_name(action).items() if spelt(value) != record.id}
        # An id that the record has no field for says how to make the change, and is no part of it.
        changes = {key: value for key, value in given.items() if key in known or not key.endswith("_id")}
        if changes and all(key in known and not differs(value, known[key]) for key, value in changes.items()):
            key = next(iter(changes))
            yield self.finding(
                action.position,
                "it would change nothing, as the record already has these values",
                self.cite.call(action, "the call"),
                self.cite_field(record, key, known[key]),
            )
