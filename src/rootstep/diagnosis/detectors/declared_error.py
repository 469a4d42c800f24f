"""The trace's writer marked this step as where an error lay latent.

Why it matters: the agent's own logger may know things that the summaries leave out.

Example: a step log with `"error_phase": "latent"` on step 6 and `"manifestation"` on step 12.

When it is wrong: it is the writer's opinion, so it is a lead and never proof. The mark that counts is the
first that the failure is declared to depend on. A logger that marks nearly every step has said nothing.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import first_line

_FEW = 4
_MOST = 0.7


class DeclaredError(Detector):
    CONFLICT = "self"
    HINT = "check what this step returned before anything builds on it"
    TRAITS = Traits(role="mark", feature="declared_error")

    def on_end(self) -> Findings:
        links, failure = self.links, self.links.run.failure
        marked = [node for node in links.nodes if node.step.declared and node.step.declared.phase == "latent"]
        if not marked or len(marked) > max(_FEW, _MOST * len(links.nodes)):
            return
        failed = [action.position for action in links.actions if action.still_fails][-1:]
        behind = (
            {links.position_of[failure.step]} if failure and failure.step in links.position_of else {*failed}
        )
        for node in reversed(links.nodes):
            if node.position in behind:
                behind.update(at for at, link in node.sources.items() if link.kind == "declared")
        origins = [node for node in marked if node.position in behind and node.position < max(behind)]
        for node in (origins or (marked if 2 * len(marked) < len(links.nodes) else []))[:1]:
            text = node.step.results[0].text if node.step.results else ""
            quote = self.cite.text(node.position, first_line(text or node.step.text), "marked latent")
            yield self.finding(node.position, "the trace marks an error as latent here", quote)
