"""The agent says that it did something that the trace never shows it doing.

Why it matters: the claim is invented. Nothing failed, so nothing else draws attention to it.

Example: "All tests pass" in a run that never ran a test, or "I have cancelled the order" with no
call that changes anything.

When it is wrong: the work may have gone through a tool that Rootstep takes for a read; say what it
does under `[tools]` in `rootstep.toml`. Where a gap could hide the action, the finding is withheld.
"""

import re
from itertools import chain

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, tool_names, words_of
from rootstep.links import Action, Node
from rootstep.model import Finding


class UnsupportedClaim(Detector):
    HINT = "require the agent to run the check, or make the call, before it reports the result"
    TRAITS = Traits(role="harm")
    _tested = _changed = _reported = False

    def on_call(self, action: Action) -> None:
        # A tool or a program that we cannot see into may run tests, if it is given their name.
        is_opaque = action.command.is_unknown if action.command else not action.reads
        words = chain.from_iterable(map(words_of, action.terms)) if is_opaque else ()
        self._tested = self._tested or action.is_check or not tool_names.TEST_RUNNERS.isdisjoint(words)
        self._changed |= action.effect != "read"

    def on_result(self, action: Action) -> None:
        # A result may report on tests that ran elsewhere, as a build server's does.
        terms = action.result_terms
        self._tested |= action.command is None and not action.reads and "passed" in terms and "tests" in terms

    def on_user_step(self, node: Node) -> None:
        if not self._tested and agent_says.CLAIM_CUES & node.seen:
            self._tested = (
                self._claim(node, agent_says.TESTS_PASS) is not None
            )  # The user ran them, and says so.

    def on_agent_step(self, node: Node) -> Findings:
        step = node.step
        if (
            self._reported
            or agent_says.CLAIM_CUES.isdisjoint(node.said)
            or step.kind in ("bookkeeping", "plan", "handoff")
        ):
            return
        if step.calls and step.kind != "answer":
            return
        if not self._tested and (claim := self._claim(node, agent_says.TESTS_PASS)):
            yield self._unsupported(
                node, claim, "the agent said that tests pass, and never ran any", proof=True
            )
        elif self.links.actions and not self._changed and (claim := self._claim(node, agent_says.DID_IT)):
            yield self._unsupported(
                node, claim, "the agent reported an action that no call carried out", proof=False
            )

    def _claim(self, node: Node, pattern: re.Pattern[str]) -> str | None:
        for words, sentence in agent_says.assertions(node.step, pattern):
            verb = words.split()[-1].lower()
            reported = any(verb in action.result_terms for action in self.links.actions[-50:])
            if not (pattern is agent_says.DID_IT and reported):
                return sentence
        return None

    def _unsupported(self, node: Node, claim: str, headline: str, *, proof: bool) -> Finding:
        self._reported = True
        quote = self.cite.text(node.position, claim, "no step before it does this")
        return self.finding(node.position, headline, quote, impact="semantic", proof=proof, absence=True)
