"""The agent goes on with placeholder, simulated or assumed data in place of the real thing.

Why it matters: the rest of the run computes carefully on data that nobody observed, and the answer
looks as solid as any other.

Example: "Since the file cannot be opened, let's assume there are 1,000 records", or a script that
calls an API with `api_key="YOUR_API_KEY"`.

When it is wrong: made-up data is right for a test or a reproduction, so steps that write or run
checks are passed over, as are assumptions that the task itself makes.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import agent_says, is_number, is_value, quote_span, user_says
from rootstep.links import OUTSIDE, Node

_SHORT_TASK_TERMS = 30


class InventedData(Detector):
    HINT = "have the agent say that it lacks the data, instead of standing something in for it"
    TRAITS = Traits(lost_step="source")

    def on_agent_step(self, node: Node) -> Findings:
        step = node.step
        if step.kind == "plan" or (self.links.actions and self.links.actions[-1].command):
            return  # Plans suppose things, and so does reasoning about code.
        stands_in = agent_says.STAND_IN.search(" ".join(("", *node.coined)))
        if not stands_in and (node.said & agent_says.MAKES_UP_CUES) <= self.links.task_terms:
            return
        if step.kind == "bookkeeping" or any(a.command or a.is_check for a in node.actions):
            return
        if (
            len(self.links.task_terms) < _SHORT_TASK_TERMS
            and user_says.ASKS_FOR_DUMMY_DATA & self.links.task_terms
        ):
            return
        # A document or a code sample may hold placeholders for its reader. What is run or sent may not.
        used = (a.call.text for a in node.actions if a.effect == "read" or "\n" not in a.call.text)
        own = "\n".join((*step.prose.split("```")[::2], *used))
        values = tuple(sorted(t for t in node.coined if is_value(t) or (is_number(t) and len(t) > 1)))
        match = (agent_says.PLACEHOLDER.search(own) or agent_says.MAKES_UP.search(own)) if values else None
        if match and not self._is_borrowed(match[0], node):
            what = "a placeholder" if match.re is agent_says.PLACEHOLDER else "assumed or simulated data"
            yield self.finding(
                node.position,
                f"the agent went on with {what}",
                self.cite.text(node.position, quote_span(own, *match.span()), "not observed anywhere"),
                values=values[:50],
                # Running a program on it after a failure shows that it stands in for what did not arrive.
                impact="semantic" if node.actions and self._follows_failure(node) else None,
            )

    def _is_borrowed(self, phrase: str, node: Node) -> bool:
        """Whether the task, or a result that the agent is retelling, used the phrase first."""
        links, phrase = self.links, phrase.lower()
        source = links.observed.get(phrase.split()[0], OUTSIDE)
        retold = (
            OUTSIDE < source < node.position and not node.actions and phrase in links.text_at(source).lower()
        )
        return retold or phrase in (links.run.task or "").lower()

    def _follows_failure(self, node: Node) -> bool:
        index = node.actions[0].index
        return index > 0 and self.links.actions[index - 1].failed
