"""A tool rejected its arguments.

Why it matters: the agent has the tool's contract wrong. If it never corrects the call, the work
behind it is not done.

Example: `book(date="tomorrow")` answers "invalid date: expected YYYY-MM-DD".

When it is wrong: the tool may word a refusal of its own, such as a full calendar, as invalid input.
"""

from rootstep.diagnosis.causes import cause_of, failure_finding
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action


class BadArguments(Detector):
    HINT = "state the accepted arguments in the tool's description, and correct the call from its error"
    TRAITS = Traits(role="failure", repair="retry")

    def on_failure(self, action: Action) -> Findings:
        if cause_of(self.links, action) == "arguments":
            yield failure_finding(self, action, f"`{action.tool}` rejected its arguments")
