"""The messages that a recording holds only in its requests' inputs, and that need a step to be a source."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from rootstep.model import Step, as_text
from rootstep.readers.recorded.new_messages import NewMessages
from rootstep.recording.format import RunRecord, StepRecord
from rootstep.recording.steps import as_step

_WORD = re.compile(r"[\w@/]+(?:[.:-][\w@/]+)*", re.ASCII)
_IN_A_VALUE = re.compile(r"[\d@/._]")


def input_steps(
    header: RunRecord, records: Sequence[StepRecord], messages: Mapping[int, Sequence[Step]]
) -> dict[int, list[Step]]:
    """Return those messages as unnumbered steps, by the handle of the first request to show them."""
    if header.content != "whole" or not messages:
        return {}
    new_messages, opening = (
        NewMessages(),
        _Opening(header, records, [s for each in messages.values() for s in each]),
    )
    # The results of these are joined to the turn that asked for them.
    asked = {request.id for record in records for request in record.calls if request.id}
    found: dict[int, list[Step]] = {}
    for record in records:
        for step in new_messages.new_in([s for key in record.messages or () for s in messages.get(key, ())]):
            if step.results and step.results[0].call not in asked:
                result = replace(step.results[0], call=None)
                found.setdefault(record.step, []).append(replace(step, calls=(), results=(result,)))
            elif not step.results and not opening.covers(step):
                found.setdefault(record.step, []).append(step)
        new_messages.add_known(as_step(record))
    return found


class _Opening:
    """Recognises a prompt that only wraps the run's task or instructions in a template."""

    def __init__(self, header: RunRecord, records: Sequence[StepRecord], messages: Sequence[Step]) -> None:
        self._question = next((m.message for m in messages if m.role == "user" and m.message), None)
        said = (*(as_step(record) for record in records if record.tool is None), *messages)
        self._values: set[str] = set()
        for role, given in (("user", header.task), ("system", header.instructions)):
            first = next((step.message for step in said if step.role == role and step.message), "")
            self._values |= _values(first if given is None else as_text(given))

    def covers(self, message: Step) -> bool:
        if message.role == "user":
            if message.message != self._question:
                return False
            self._question = None
        new = _values(message.message) - self._values
        self._values |= new
        return not new


def _values(text: str) -> set[str]:
    """Return the text's ids, numbers, paths and addresses."""
    return set(filter(_IN_A_VALUE.search, _WORD.findall(text)))
