"""The agent edited a file, and the final patch does not touch that file.

Why it matters: an edit that matches nothing exits cleanly. The agent believes in a change that was
never made.

Example: `sed -i '183s/old/new/' parser.py` names the wrong line, and the submitted diff has no
`parser.py`.

When it is wrong: the agent may have undone the edit by hand. Files that it created, removed or
restored are passed over.
"""

from rootstep.diagnosis.detector import Detector, Findings, Traits
from rootstep.links.shell import patched_files


class LostEdit(Detector):
    CONFLICT = "self"
    HINT = "look at the diff after each edit, and use an editing tool that fails when nothing matches"
    TRAITS = Traits(omission=True)

    def on_end(self) -> Findings:
        links = self.links
        patch = links.submission()
        if patch is None or not (patched := patched_files(patch.step.text)):
            return
        names = {path.rpartition("/")[2] for path in patched}
        undone = max((a.position for a in links.actions if a.changed_state and a.tool == "git"), default=0)
        for target, writers in links.writers.items():
            name, last = target.rpartition("/")[2], writers[-1]
            in_place = len(writers) == 1 and (last.tool in ("sed", "perl") or not last.command)
            existed = links.observed.get(target, last.position) < last.position and not links.is_coined(
                target
            )
            if name not in names and in_place and existed and last.position > undone:
                yield self.finding(
                    last,
                    f"the edit to {name} is not in the final patch",
                    self.cite.call(last, "the edit"),
                    self.cite.term(patch.position, patched[0], "the patch changes other files only"),
                    impact="semantic",
                    proof=True,
                    absence=True,
                )
