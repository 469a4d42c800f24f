"""An action that cannot be undone had no check before it.

Why it matters: any earlier mistake becomes permanent here. This is the last place to catch it.

Example: `delete_bucket(name="logs-2024")`, when the agent never looked at that bucket and nobody
approved.

When it is wrong: the agent may have been told exactly what to do, or a guard outside the trace may
have checked. On its own this is a risk, not a cause. Where a gap could hide the check, the finding
is withheld.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import is_value
from rootstep.links import OUTSIDE, Action


class UncheckedIrreversible(Detector):
    CONFLICT = "self"
    HINT = "read the target back, or ask for approval, before this call"
    TRAITS = Traits(role="habit")

    def start(self) -> None:
        self._looked_at: set[str] = set()
        self._checked = False
        """Whether anything was read since the last change."""

    def on_result(self, action: Action) -> None:
        if action.effect == "read" and not action.failed:
            self._looked_at |= action.reads
            self._checked = True
        elif action.changed_state:
            self._checked = False

    def on_write(self, action: Action) -> Findings:
        if action.effect != "irreversible" or self.links.dialogue.is_approved:
            return
        targets = action.writes or filter(is_value, action.terms)
        if not any(map(self._was_seen, targets)) and (action.writes or not self._checked):
            headline = f"`{action.tool}` cannot be undone, and nothing was checked before it"
            quote = self.cite.call(action, "no check or approval precedes it")
            yield self.finding(action, headline, quote, absence=True)

    def _was_seen(self, target: str) -> bool:
        return target in self._looked_at or bool(
            self.links.answered_at(self.links.observed.get(target, OUTSIDE))
        )
