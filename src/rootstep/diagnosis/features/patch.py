"""In a run that ends in a patch: which step decided on it. That is usually a little before the first edit."""

from collections import Counter
from math import log1p

from rootstep.diagnosis.features.table import FeatureTable, TracedRun
from rootstep.language import COMMON, agent_says, terms_of
from rootstep.links.graph import code_lines
from rootstep.links.shell import edits_in

REASONS: dict[str, str | None] = {
    "patch_lines": "it first spells out lines of the final patch",
    "first_patch_line": "it is the first to spell out any line of the final patch",
    "patch_terms": "it works out what the final patch says",
    "settles": "it settles on how to make the change",
    "before_edit": "it leads up to the first edit to a file of the final patch",
    "after_edit": None,
}

_LEAD_UP_TURNS = 10


def add_features(case: TracedRun, table: FeatureTable) -> None:
    flow = case.flow
    if flow.submission is None:
        return
    added = "\n".join(line for line in edits_in(flow.submission.step.text).split("\n") if line[:1] == "+")
    origins = Counter(map(flow.links.first_line.get, code_lines(added)))
    shown = {flow.links.first_line.get(line): line.lower() for line in code_lines(added)}
    known = {at: lines for at, lines in origins.items() if at is not None and at in table.rows}
    for position, lines in known.items():
        table.set(position, "patch_lines", lines / sum(known.values()), shown[position])
    if known:
        table.set(min(known), "first_patch_line", term=shown[min(known)])
    terms = terms_of(added) - COMMON
    # An edit that is undone and then made again in the same file was decided on the first time.
    edited = {file for action in flow.lasting for file in action.writes}
    edits = (a.position for a in flow.actions if a in flow.lasting[:1] or (a.undone_by and a.writes & edited))
    first_edit = next(edits, len(flow.links.nodes))
    edit_turn = sum(node.position <= first_edit for node in table.agents) - 1
    for turn, node in enumerate(table.agents):
        named = max(sorted(terms & node.prose_terms), key=len, default=None)
        table.set(node.position, "patch_terms", len(terms & node.said) / (len(terms) + 1), named)
        if settles := agent_says.SETTLES.search(node.step.prose.lower()):
            table.set(node.position, "settles", term=settles[0])
        if turn > edit_turn:
            table.set(node.position, "after_edit", log1p(turn - edit_turn))
        elif edit_turn - turn < _LEAD_UP_TURNS:
            table.set(node.position, "before_edit", 0.75 ** (edit_turn - turn))
