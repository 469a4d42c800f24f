"""The user gave a value that the system does not know.

Why it matters: the agent passed on exactly what it was told, so the fault is not the agent's. With
a simulated user, it points at the simulator or the task's script.

Example: the user says "my order is A-1042", and `get_order(id="A-1042")` answers "order not found".

When it is wrong: the value may be right and the tool the wrong one, or the tool may want it in
another form.
"""

from rootstep.diagnosis.causes import cause_of, subject_of, value_from_user
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action, as_written


class WrongUserValue(Detector):
    FAULT = "user"
    HINT = "have the agent tell the user which value was not found, and look it up another way"
    TRAITS = Traits(role="failure", repair="retry")

    def on_failure(self, action: Action) -> Findings:
        links = self.links
        if cause_of(links, action) == "user" and (given := value_from_user(links, action)):
            position, value = given
            typed = self.cite.term(position, value, "the user's value")
            yield self.finding(
                position,
                f"the user gave {as_written(typed, value)}, which `{action.tool}` could not find",
                typed,
                self.cite.result(action, "the lookup's result"),
                subject=subject_of(action),
                tool=action.tool,
            )
