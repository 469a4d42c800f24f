"""The trace's writer marked this step as where an error lay latent.

Why it matters: the agent's own logger may know things that the summaries leave out.

Example: a step log with `"error_phase": "latent"` on step 6 and `"manifestation"` on step 12.

When it is wrong: it is the writer's opinion, so it is a lead and never proof. A logger that marks
most steps latent has said nothing, and is ignored.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.language import first_line


class DeclaredError(Detector):
    CONFLICT = "self"
    HINT = "check what this step returned before anything builds on it"
    TRAITS = Traits(role="mark", feature="declared_error")

    def on_end(self) -> Findings:
        nodes = self.links.nodes
        marked = [node for node in nodes if node.step.declared and node.step.declared.phase == "latent"]
        if marked and 2 * len(marked) < len(nodes):
            node = marked[0]
            text = node.step.results[0].text if node.step.results else ""
            quote = self.cite.text(node.position, first_line(text or node.step.text), "marked latent")
            yield self.finding(node.position, "the trace marks an error as latent here", quote)
