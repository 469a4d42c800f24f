"""Five patterns over a whole run, each of which points at a step."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from rootstep.diagnosis.detectors.lost_context import shrinks
from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.lifecycle import TracedError
from rootstep.links import Action
from rootstep.model import Signal

_WALK = 6
"""How many links back from a failure its sources are looked for."""
_LAST_FAILURES = 8
_DENSITY_JUMP = 0.4
_DENSITY_FAILURES = 3

_Hit = tuple[int, str]


def signals_of(flow: Flow, errors: list[TracedError]) -> list[Signal]:
    found = {
        "shared-source": _shared_source(flow),
        "failing-retries": _failing_retries(flow, errors),
        "error-before-irreversible": _error_before_irreversible(flow, errors),
        "lost-context": _lost_context(flow, errors),
        "error-density": _error_density(flow),
    }
    hits = ((name, next(search, None)) for name, search in found.items())
    return [Signal(name, flow.links.nodes[hit[0]].step.number, hit[1]) for name, hit in hits if hit]


def feeders(flow: Flow, failure: Action) -> list[int]:
    """The backward walk: the steps that fed a failure without failing themselves, nearest first."""
    nodes = flow.links.nodes
    found: dict[int, None] = {}
    frontier = [failure.position]
    for _ in range(_WALK):
        sources = {flow.actor(source) for position in frontier for source in nodes[position].sources}
        frontier = sorted(sources.difference(found), reverse=True)[:_LAST_FAILURES]
        found.update(dict.fromkeys(frontier))
    acted = (
        nodes[position] for position in found if nodes[position].actions and not nodes[position].step.history
    )
    return [node.position for node in acted if not any(action.failed for action in node.actions)]


def _shared_source(flow: Flow) -> Iterator[_Hit]:
    failures = flow.standing[-_LAST_FAILURES:]
    fed = Counter(position for failure in failures for position in feeders(flow, failure))
    if fed and (most := max(fed.values())) > 1:
        shared = [position for position, times in fed.items() if times == most]
        yield _likeliest(flow, shared), f"{most} failing steps depend on it"


def _failing_retries(flow: Flow, errors: list[TracedError]) -> Iterator[_Hit]:
    for error in errors:
        if error.state == "persistent" and any(f.traits.signal == "failing-retries" for f in error.findings):
            tries = flow.links.nodes[error.origin].actions
            failed = next((action for action in tries if action.failed), None)
            if failed and (sources := feeders(flow, failed)):
                yield (
                    _likeliest(flow, sources),
                    f"it feeds the retries of `{failed.failing_tool}`, which keep failing",
                )
            elif failed:
                yield error.origin, f"the retries of `{failed.failing_tool}` keep failing"
            elif tries:
                yield error.origin, f"the retries of `{tries[0].tool}` keep getting the same answer"


def _likeliest(flow: Flow, sources: list[int]) -> int:
    """Of a failure's sources, the nearest that changed something, or else the nearest."""
    nodes = flow.links.nodes
    return next((p for p in sources if any(action.changed_state for action in nodes[p].actions)), sources[0])


def _error_before_irreversible(flow: Flow, errors: list[TracedError]) -> Iterator[_Hit]:
    for error in errors:
        for position in error.path[1:] if error.impact == "irreversible" else ():
            node = flow.links.nodes[position]
            for action in node.actions:
                if action.did_irreversible:
                    yield (
                        error.origin,
                        f"it stands unrepaired when `{action.tool}` acts at step {node.step.number}",
                    )


def _lost_context(flow: Flow, errors: list[TracedError]) -> Iterator[_Hit]:
    for error in errors:
        if error.state != "repaired" and error.findings[0].traits.signal == "lost-context":
            yield error.origin, "it disagrees with what the run already knew"
    used: dict[str | None, float] = {}
    yield from ((node.position, "the context shrinks here") for node in flow.nodes if shrinks(node, used))


def _error_density(flow: Flow) -> Iterator[_Hit]:
    actions = flow.actions
    failed_before = [0, *accumulate(action.failed for action in actions)]
    total, best = failed_before[-1], (_DENSITY_JUMP, 0)
    for split in range(2, len(actions)):
        before, after = failed_before[split], total - failed_before[split]
        if actions[split].failed and after >= _DENSITY_FAILURES:
            best = max(best, (after / (len(actions) - split) - before / split, split))
    if split := best[1]:
        before = failed_before[split]
        detail = (
            f"{before} of {split} calls fail up to here, and {total - before} of {len(actions) - split} after"
        )
        yield actions[split - 1].position, detail
