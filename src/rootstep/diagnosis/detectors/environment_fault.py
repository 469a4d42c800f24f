"""The environment failed a call: a time-out, a rate limit, an outage or an exhausted resource.

Why it matters: no prompt fixes this. Such runs should be retried, or counted apart from the agent's
mistakes.

Example: `download` answers "503 Service Unavailable" to a well-formed request.

When it is wrong: the agent can cause a time-out itself, by running something endless or by calling
the wrong address. If an earlier error feeds the call, that one is ranked first.
"""

from rootstep.diagnosis.causes import cause_of, failure_finding
from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links import Action


class EnvironmentFault(Detector):
    CONFLICT = "environment"
    FAULT = "environment"
    HINT = "retry with back-off or give the agent a fallback; the call itself may be right"
    TRAITS = Traits(role="failure", repair="retry")

    def on_failure(self, action: Action) -> Findings:
        if cause_of(self.links, action) == "environment":
            yield failure_finding(self, action, f"the environment failed `{action.tool}`")
