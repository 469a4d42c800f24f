"""What a step does."""

from itertools import pairwise

from rootstep.diagnosis.features.table import FeatureTable, TracedRun
from rootstep.diagnosis.flow import Flow
from rootstep.language import is_value, tool_names, tool_says, words_of
from rootstep.links import OUTSIDE, Action

REASONS: dict[str, str | None] = {
    "bookkeeping": None,
    "plan": None,
    "handoff": None,
    "calls": None,
    "checks": None,
    "delegated": None,
    "hands_over": "it hands the conversation over instead of finishing",
    "takes_advice": "it takes in a person's advice that nothing checks",
    "first_program": None,
    "last_lookup": None,
    "empty_result": "its call returns nothing",
    "first_failure": "it is the first call to fail",
    "failed_write": "it tries a change that the tool refuses",
    "talks_past_failure": "it goes on after a failed call without another try",
    "lasting_write": "it makes a change that outlives the run",
    "first_lasting_write": "it makes the first change that outlives the run",
    "irreversible": "its action cannot be undone",
    "approves_write": "the user's words here lead straight to a write",
    "in_slice": None,
}


def add_features(case: TracedRun, table: FeatureTable) -> None:
    flow = case.flow
    delegated = 0
    for node in table.nodes:
        row = table.rows[node.position]
        if node.step.kind in ("bookkeeping", "plan", "handoff"):
            row[node.step.kind] = 1.0
        if node.actions:
            row["checks" if node.actions[0].is_check else "calls"] = 1.0
        if node.position in flow.slice:
            row["in_slice"] = 1.0
        if any(link.kind == "handoff" for link in node.sources.values()):
            row["delegated"] = 0.7**delegated
            delegated += 1
    _write_features(flow, table)
    if flow.submission is None:  # On the way to a patch, failing commands are how the agent finds its way.
        _call_features([action for action in flow.actions if not action.by_user], table)


def _call_features(actions: list[Action], table: FeatureTable) -> None:
    working = [action for action in actions if not action.is_named(tool_names.FINISHES)]
    for action in working:
        words = words_of(action.tool)
        table.set(action.position, "failed_write", action.failed and action.effect != "read")
        table.set(action.position, "hands_over", action.hands_over)
        table.set(
            action.position,
            "takes_advice",
            not tool_names.ASKS.isdisjoint(words) and not tool_names.PEOPLE.isdisjoint(words),
        )
        if action.result and action.terms and action.effect == "read" and "think" not in words:
            table.set(action.position, "empty_result", action.result.text.strip() in tool_says.NOTHING)
    firsts = {
        "first_program": (
            a for a in working if not tool_names.RUNS_A_PROGRAM.isdisjoint(words_of(a.call.name))
        ),
        "first_failure": (action for action in working if action.failed),
        "last_lookup": (action for action in working[-1:] if action.effect == "read"),
    }
    for feature, matches in firsts.items():
        if first := next(matches, None):
            table.set(first.position, feature)
    for before, node in pairwise(table.agents):
        if before.actions and not node.actions:
            table.set(node.position, "talks_past_failure", any(action.failed for action in before.actions))


def _write_features(flow: Flow, table: FeatureTable) -> None:
    writes = [action for action in flow.lasting if not action.by_user and action not in flow.vouched]
    writes = [action for action in writes if not _follows_up(flow, action)] or writes
    for action in writes:
        table.set(action.position, "lasting_write")
        table.set(action.position, "irreversible", action.effect == "irreversible")
        if flow.links.nodes[action.position - 1].step.role == "user":
            table.set(action.position - 1, "approves_write")
    if writes:
        table.set(writes[0].position, "first_lasting_write")


def _follows_up(flow: Flow, write: Action) -> bool:
    """Whether a write decides nothing: it tells someone, or hands on what an earlier write gave back."""
    links = flow.links
    sources = [links.first[term] for term in write.terms if is_value(term)]
    made = (at != OUTSIDE and any(a.changed_state for a in links.nodes[at].answered) for at in sources)
    return write.only_tells or (bool(sources) and all(made))
