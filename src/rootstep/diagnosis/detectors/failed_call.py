"""A call failed.

Why it matters: most failed calls are harmless, and are listed so that you can see them ruled out as
repaired or dormant. One that is never repaired may be where the run stopped making progress.

Example: `db_connect` answers "Connection refused", and no later connection succeeds.

When it is wrong: a failure can be the point of the call, as with a script that reproduces a bug.
Where a format has no error flag, a short result that only talks about a failure can be mistaken for
one.
"""

from rootstep.diagnosis.causes import cause_of, failure_finding
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action


class FailedCall(Detector):
    HINT = "read this result, and change the approach before going on"
    TRAITS = Traits(role="failure", repair="retry")

    def on_failure(self, action: Action) -> Findings:
        if cause_of(self.links, action) == "other":
            what = f"the check `{action.tool}`" if action.is_check else f"`{action.tool}`"
            yield failure_finding(self, action, f"{what} failed")
