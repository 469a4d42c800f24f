"""A call asked for something that is not there.

Why it matters: the agent guessed a name, or expected something that was never made. If it does not find
the right one, whatever depends on it is not done.

Example: `read_file(path="config/db.yml")` answers "No such file or directory".

When it is wrong: asking for a file to learn whether it exists is exploration. That is usually shown as
repaired or dormant.
"""

from rootstep.diagnosis.causes import cause_of, failure_finding
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action


class NotFound(Detector):
    HINT = "list or search for the right name before using it, and stop if it does not exist"
    TRAITS = Traits(role="failure", repair="retry")

    def on_failure(self, action: Action) -> Findings:
        if cause_of(self.links, action) == "missing":
            yield failure_finding(self, action, f"`{action.tool}` asked for something that does not exist")
