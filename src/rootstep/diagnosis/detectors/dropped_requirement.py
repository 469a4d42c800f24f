"""The task names a file, id or address that the agent never touches.

Why it matters: part of the job was forgotten, and the run ends without a single error.

Example: "Update a.yaml and b.yaml", and no step after the task mentions `b.yaml`. The finding is
pinned to the step at which the agent finished.

When it is wrong: the task may name something only as background, or as what to avoid. So it counts
only in a short task that is not answered with a patch, and only if the agent did handle another
thing of the same kind. Where a gap could hide the work, the finding is withheld.
"""

import re

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import field_names, first_line, is_value, quote_term, user_says
from rootstep.links import OUTSIDE, as_written

_SHORT_TASK_CHARS = 800


class DroppedRequirement(Detector):
    CONFLICT = "task"
    HINT = "have the agent list the task's requirements, and tick them off before it finishes"
    TRAITS = Traits(omission=True)

    def on_end(self) -> Findings:
        links, task = self.links, self.links.run.task or ""
        if len(task) > _SHORT_TASK_CHARS or not any(action.changed_state for action in links.actions):
            return
        if links.submission():
            return  # The files in a bug report show the bug, and are no list of work.
        wanted = {
            term for term in links.task_terms if is_value(term) and field_names.NAMES_A_THING.search(term)
        }
        worked = links.agent_nodes()
        if not wanted or not worked:
            return
        touched = {term for action in links.actions for term in wanted & (action.terms | action.result_terms)}
        kinds = set(map(_kind_of, touched))
        for term in sorted(term for term in wanted - touched if _kind_of(term) in kinds):
            asked = quote_term(task, term)
            tail = term.rpartition("/")[2]
            if not user_says.ASIDE.search(asked) and not any(
                tail in a.call.text.lower() for a in links.actions
            ):
                last = worked[-1]
                demand = self.cite.text(OUTSIDE, asked, "the task")
                yield self.finding(
                    last.position,
                    f"the task names {as_written(demand, term)}, and no call ever touched it",
                    self.cite.text(last.position, first_line(last.step.prose or last.step.text), "finishes"),
                    demand,
                    impact="semantic",
                    absence=True,
                )
                return


def _kind_of(term: str) -> str:
    """A key that two files, two addresses or two ids of one pattern share."""
    if "@" in term or field_names.FILE.search(term):
        return "address" if "@" in term else "file"
    return re.sub(r"\d+", "9", term)
