"""An edit would leave its record exactly as it is.

Why it matters: what the user asked for is not done, though the call succeeds.

Example: `update_contact(id="C-17", city="Oslo")`, where C-17 was just read with `"city": "Oslo"`. The agent
believes that it is changing something, so it has the wrong record, the wrong tool or the wrong value.

When it is wrong: writing the same value again is sometimes meant, and is usually harmless in itself.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action
from rootstep.links.records import differs, spelt


class IdleWrite(Detector):
    HINT = "have the agent compare the new values with the record, and look for the one that has to change"
    TRAITS = Traits(holds="afresh", repair="retry")

    def on_write(self, action: Action) -> Findings:
        record = self.links.records.get(action.target)
        if record is None or action.effect != "write":
            return
        nested = {k: v for part in record.fields.values() if isinstance(part, dict) for k, v in part.items()}
        known = nested | record.fields
        given = {key: value for key, value in action.arguments.items() if spelt(value) != record.id}
        # An id that the record has no field for says how to make the change, and is no part of it.
        changes = {key: value for key, value in given.items() if key in known or not key.endswith("_id")}
        if changes and all(key in known and not differs(value, known[key]) for key, value in changes.items()):
            key = next(iter(changes))
            headline = f"`{action.tool}` changes nothing, as the record already has these values"
            quotes = self.cite.call(action, "the call"), self.cite.field(record, key, known[key])
            yield self.finding(action, headline, *quotes)
