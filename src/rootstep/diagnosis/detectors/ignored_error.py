"""A call failed, and the agent went on to change something as if it had worked.

Why it matters: the write rests on data that never arrived, or on a check that did not pass.

Example: `run_tests` reports two failures, and the next call is `deploy`.

When it is wrong: the write may be the fix. So it counts only if it cannot be undone, holds a figure
that only the failed lookup could have given, reads a file that the failed command was to write,
follows a failure that a pipe hid, or is declared to depend on the failed step, and only if no user turn
came between.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, is_number, is_value, tool_names
from rootstep.links import Action, Node, as_written
from rootstep.links.failures import exit_code

_FIRST_STEPS = 20


class IgnoredError(Detector):
    HINT = "stop on this error, and do not write until it is resolved"
    TRAITS = Traits(holds="always", lost_step="retry before")
    _failed: Action | None = None

    def on_user_step(self, node: Node) -> None:
        if not node.actions:
            self._failed = None

    def on_result(self, action: Action) -> None:
        if action.failed:
            self._failed = action
        elif self._failed and not self._failed.is_check and action.position > self._failed.position:
            self._failed = None

    def on_write(self, action: Action) -> Findings:
        failed, links = self._failed, self.links
        if failed is None or not failed.still_fails or (action.effect == "read" and action.command):
            return  # Running a program is how a failure is looked into.
        # A pipe or a chain hid the failure behind an exit code of 0, so a change that follows took no notice.
        chain, code = failed.command.programs[1:] if failed.command else [], exit_code(failed)
        is_filtered = code is None and action.effect == "irreversible" and tool_names.FILTERS & {*chain[-1:]}
        is_hidden = chain and (code == 0 or is_filtered) and action.effect != "read" and not action.files
        is_hidden = is_hidden and not agent_says.REPORTS_FAILURE & links.nodes[action.position].prose_terms
        is_build = failed.runs_tests or (failed.is_check and failed.command and not failed.command.runs)
        if is_build and action.command and {*action.command.programs} == {"rm"}:
            return  # Tests and builds guard what is shipped. Clearing files away is how one starts afresh.
        if (failed.tool == action.tool and not is_hidden) or failed.position == action.position:
            return
        if action.only_tells and agent_says.REPORTS_FAILURE & action.terms:
            return
        link = links.nodes[action.position].sources.get(failed.position)
        declared = link is not None and link.kind == "declared"
        related = any(map(is_value, failed.terms & action.terms))
        related |= failed.is_check and not (action.effect_unknown and failed.command)
        takes_its_file = bool(action.command) and not failed.writes.isdisjoint(action.reads - action.writes)
        is_blind = action.may_be_irreversible and related and (failed.is_check or failed.effect == "read")
        if figure := self._stand_in(failed, action):
            self._failed = None
            used = self.cite.call(action, "nothing earlier holds this figure", figure)
            yield self.finding(
                action,
                f"`{action.tool}` was given {as_written(used, figure)} {_although(failed)}",
                used,
                self.cite.result(failed, "the failure before it"),
                values=(figure,),
                proof=True,
                absence=True,
            )
        elif declared or takes_its_file or is_blind or (is_hidden and failed.effect == "read"):
            self._failed = None
            headline = f"`{action.tool}` went ahead {_although(failed)}"
            quotes = self.cite.call(action, "goes ahead"), self.cite.result(failed, "the failure before it")
            yield self.finding(action, headline, *quotes, proof=failed.is_check)

    def _stand_in(self, failed: Action, write: Action) -> str | None:
        """A figure of the agent's own, in a run that has seen no number to work it out from."""
        links = self.links
        if failed.effect != "read" or failed.is_check or write.command or write.position > _FIRST_STEPS:
            return None
        sound = (node for node in links.nodes if not any(action.failed for action in node.answered))
        if any(is_number(term) for node in sound for term in node.seen | links.task_terms):
            return None
        figures = (
            term for term in write.terms if is_value(term) and is_number(term) and links.is_coined(term)
        )
        return min(figures, default=None) if write.may_be_irreversible else None


class FailedPrerequisite(Detector):
    """An action that cannot be undone follows a failed call about the same thing.

    Why it matters: the failed call was the safeguard, or the preparation.

    Example: `create_backup(table="orders")` fails, and the next call is `drop_table(table="orders")`.

    When it is wrong: the action may be another way to the same end. It is passed over once the user speaks.
    """

    NAME = "failed-prerequisite"
    HINT = IgnoredError.HINT
    TRAITS = Traits(locates="always", holds="afresh", lost_step="retry before")

    def on_write(self, action: Action) -> Findings:
        for failed in self.links.answered_before(action) if action.may_be_irreversible else ():
            stands = failed.still_fails and failed.position > self.links.dialogue.user_spoke_at
            prepares = failed.tool != action.tool and failed.effect != "irreversible"
            if stands and prepares and action.writes & (failed.reads | failed.writes):
                headline = f"`{action.tool}` went ahead {_although(failed)} on the same thing"
                quotes = self.cite.call(action, "the call"), self.cite.result(failed, "the failure before it")
                yield self.finding(action, headline, *quotes)
                return


def _although(failed: Action) -> str:
    return f"although `{failed.failing_tool}` had failed"
