"""Retries that get nowhere.

Why it matters: a tool that gives the same answer three times, with nothing changed in between, will
give it a fourth time. The retries spend the budget, and the cause is usually whatever feeds them.

Example: `db_connect(port=5433)` is refused three times in a row. Or a browser goes back and forth
between the same two pages.

When it is wrong: polling for a job to finish repeats on purpose. It is shown as repaired once the
answer changes.
"""

from itertools import takewhile

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.diagnosis.detectors.failed_call import subject_of, type_of_failure
from rootstep.language import tool_names
from rootstep.links import OUTSIDE, Action, Node
from rootstep.model import Finding

_TRIES = 3
_CIRCLE = 4
"""The most calls in one round."""


class RetryLoop(Detector):
    CONFLICT = "self"
    HINT = "cap the retries, and question the call's inputs when the answer does not change"
    TRAITS = Traits(role="failure", repair="retry", holds="retries", signal="failing-retries")

    def start(self) -> None:
        self._failures: dict[tuple[str, str], list[Action]] = {}
        self._looping_until = -1
        """The other calls of a circle are the same loop."""
        self._asked = OUTSIDE
        """Where the user last spoke. Doing the same for a new request is no retry."""

    def on_user_step(self, node: Node) -> None:
        self._asked = node.position

    def on_result(self, action: Action) -> Findings:
        if action.failure is None:
            if len(echoes := self._echoes(action)) == _TRIES and action.index > self._looping_until:
                self._looping_until = action.index + _CIRCLE
                yield self._loop(echoes, _TRIES)
            if action.changed_state or action.is_check:
                self._failures.clear()
            elif self._failures:
                self._failures.pop((action.identity, ""), None)
            return
        declared = self.links.nodes[action.position].step.declared
        retries = (declared and declared.retries) or 0
        # The same call, or the same complaint from one tool however the call is worded.
        loops = []
        for key in ((action.identity, ""), (action.tool, action.failure)):
            tries = self._failures.setdefault(key, [])
            if tries and tries[-1].position == action.position:
                continue  # Calls made together could not learn from each other.
            tries.append(action)
            if len(tries) == _TRIES or (len(tries) == 1 and retries >= _TRIES - 1):
                loops.append(tries)
        if loops:
            yield self._loop(loops[0], max(len(loops[0]), retries + 1))

    def _echoes(self, action: Action) -> list[Action]:
        """The recent calls that ask and hear the same, in a row or a circle. Polling does not count."""
        if not action.effect_unknown or action.by_user or not action.result_terms:
            return []
        if action.is_named(tool_names.POLLS):
            return []
        recent = self.links.actions[max(0, action.index - _TRIES * _CIRCLE) : action.index + 1]
        since = list(takewhile(lambda a: a.position > self._asked and not a.changed_state, reversed(recent)))
        heard = [(other.identity, other.result_terms) for other in since]
        tries = [place for place, what in enumerate(heard) if what == heard[0]]
        # Going back to a menu between new pages is progress. In a circle, each round is like the last.
        if len(tries) > 2 and heard[: tries[1]] != heard[tries[1] : tries[2]]:
            return []
        return [since[place] for place in reversed(tries)]

    def _loop(self, tries: list[Action], count: int) -> Finding:
        first, last = tries[0], tries[-1]
        return self.finding(
            first,
            f"`{first.failing_tool}` was tried at least {count} times and got nowhere",
            self.cite.call(first, "the first try"),
            self.cite.result(last, f"try {len(tries)}" if len(tries) > 1 else "its last result"),
            subject=subject_of(first),
            impact="budget",
            fault="environment" if type_of_failure(self.links, last).FAULT == "environment" else "agent",
        )
