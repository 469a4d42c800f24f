"""The agent reports success, and the last evidence says that the work failed.

Why it matters: whoever reads only the answer believes that the job is done.

Example: `refund` answers `{"error": "card_expired"}`, and the agent says "Your refund has been issued."
Or the runner prints "Ran 0 tests", and the agent says that they pass.

When it is wrong: the claim may be about another part of the task. A message that admits to any problem is
passed over, and an answer that only keeps quiet about a failed write, or repeats what a failed check said, is
a lead.
"""

from itertools import chain

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import (
    COMMON,
    agent_says,
    first_line,
    is_value,
    quote_span,
    stem,
    stems_of,
    terms_of,
    tool_names,
    tool_says,
    words_of,
)
from rootstep.links import Action, Node
from rootstep.links.failures import printed
from rootstep.model import Step

_RECENT_ACTIONS = 3
_TAIL_CHARS = 4000
_SHORT_CHARS = 300


class FalseSuccess(Detector):
    HINT = "have the agent read the last result, and report a failure as a failure"
    TRAITS = Traits(role="harm", lost_step="retry before")

    def start(self) -> None:
        self._batch: list[Action] = []
        """What the agent has done since it last spoke."""

    def on_result(self, action: Action) -> None:
        if not action.by_user:
            self._batch.append(action)

    def on_agent_step(self, node: Node) -> Findings:
        step = node.step
        if not self._batch or step.kind in ("bookkeeping", "plan", "handoff"):
            return
        if step.calls and step.kind != "answer":
            return
        failures = [action for action in self._batch if action.failed][-_RECENT_ACTIONS:]
        failed = next((action for action in reversed(failures) if self._stands(action, node)), None)
        yield from self._none_ran(node) if failed is None else ()
        if any(action.only_tells and agent_says.ADMITS_FAILURE & action.terms for action in self._batch):
            failed = None  # The failure has been reported, and the claim may be about that.
        wrote, self._batch = any(map(_does_work, self._batch)), []
        claim = plain = _claim(step, failed) if failed else None
        if failed and not (plain or wrote or self.links.dialogue.exchange):
            claim = _passes_over(step, failed)
        if failed and claim and self._is_about_another(claim[1], failed):
            return
        if failed and claim and not agent_says.admits_failure(step.text[len(step.reasoning) :]):
            yield self.finding(
                node.position,
                f"the agent reported success although `{failed.failing_tool}` had failed",
                self.cite.text(node.position, claim[1], "the claim"),
                self.cite.result(failed, "contradicts it"),
                tool=failed.tool,
                impact="semantic",
                # A failing check after a write may be that write's doing, and the claim only the last straw.
                proof=bool(plain)
                and (failed.effect != "read" or failed.runs_tests or not wrote)
                and not self._may_report(node, failed),
            )

    def _may_report(self, message: Node, failed: Action) -> bool:
        """Whether a message repeats what only the failure said, and so may be a report of it."""
        if failed.effect != "read" or agent_says.TESTS_PASS.search(message.step.prose):
            return False
        repeated = (message.prose_terms & failed.result_terms) - COMMON
        news = [term for term in repeated if self.links.first.get(term) == failed.result_position]
        return len(news) > 1 or any(map(is_value, news))

    def _is_about_another(self, claim: str, failed: Action) -> bool:
        """Whether a claim names a record that another call did change, and not the failed write's own."""
        named = terms_of(claim)
        is_unnamed = failed.effect != "read" and failed.target is not None and failed.target not in named
        return is_unnamed and any(is_value(term) and term in self.links.writers for term in named)

    def _none_ran(self, node: Node) -> Findings:
        """Find a claim that the tests pass, where every run of them found none."""
        outputs = {a: printed(a.output)[-_TAIL_CHARS:] for a in self._batch if a.runs_tests}
        claim = next(agent_says.assertions(node.step, agent_says.TESTS_PASS), None) if outputs else None
        if not claim or tool_says.NO_TEST_RAN.search(node.step.prose):
            return
        if not any(map(tool_says.A_TEST_RAN.search, outputs.values())):
            last, text = outputs.popitem()
            if none := tool_says.NO_TEST_RAN.search(text):
                yield self.finding(
                    node.position,
                    "the agent said that the tests pass, and no test had run",
                    self.cite.text(node.position, claim[1], "the claim"),
                    self.cite.text(
                        last.result_position or 0, quote_span(text, *none.span()), "contradicts it"
                    ),
                    impact="semantic",
                    proof=True,
                )

    def _stands(self, failed: Action, message: Node) -> bool:
        is_state = failed.provoked and tool_says.FAILED_STATE.search(failed.failure or "")
        denial = agent_says.WENT_WELL if is_state else agent_says.TESTS_PASS
        if failed.repaired_by or (failed.provoked and not denial.search(message.step.prose)):
            return False
        if failed.effect != "read":
            # Where another write worked, the claim may be about that one, unless it names this one.
            names_it = {*map(stem, words_of(failed.tool))} <= {*map(stem, message.said)}
            return names_it or not any(map(_does_work, self._batch))
        later = self.links.actions[failed.index + 1 : failed.index + 2 + _RECENT_ACTIONS]
        # A like lookup that works, such as by e-mail after one by name, has taken this one's place.
        aim = words_of(failed.tool)[:2]
        others = (a for a in self._batch if a in later or a.tool != failed.tool)
        moved_on = any(map(_does_work, later)) or any(
            not a.failed and words_of(a.tool)[:2] == aim for a in others
        )
        return failed.is_check or (len(later) <= _RECENT_ACTIONS and not moved_on)


def _claim(message: Step, failed: Action) -> tuple[str, str] | None:
    """Find words of success, or else the failed write's own verb in the past tense."""
    verbs = {stem(w) for w in words_of(failed.tool) if tool_names.effect_of([w]) not in (None, "read")}
    own = (said for said in agent_says.assertions(message, agent_says.PAST) if stem(said[0].lower()) in verbs)
    return next(chain(agent_says.assertions(message, agent_says.SUCCESS), own), None)


def _passes_over(message: Step, failed: Action) -> tuple[str, str] | None:
    """Find a short reply to a failed write that says nothing of the failure, and asks nothing."""
    text = message.prose.strip()
    is_flat = 0 < len(text) < _SHORT_CHARS and "?" not in text and not agent_says.DOUBTS.search(text)
    complaint = stems_of(failed.output[:_SHORT_CHARS]) - stems_of(failed.call.text[:_SHORT_CHARS])
    # Where nothing says what a tool does, a reply that has its verb in the past tense takes it for a write.
    deeds = {stem(word) for word in words_of(text) if word.endswith("ed")} if is_flat else set()
    writes = failed.effect != "read" or (failed.effect_unknown and deeds & stems_of(failed.tool))
    is_silent = is_flat and writes and not failed.command and not complaint & stems_of(text)
    return (text, first_line(text)) if is_silent else None


def _does_work(action: Action) -> bool:
    return action.changed_state and not action.only_tells
