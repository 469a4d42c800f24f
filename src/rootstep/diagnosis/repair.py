"""Whether a later step put a finding right. It looks at the run so far, so the guard can ask too."""

from rootstep.links import Action, Links
from rootstep.model import Finding

_LATER_WRITES = 20


def repaired_at(links: Links, finding: Finding) -> int | None:
    """The number of the step that repaired it."""
    if finding.repaired_at is not None or finding.source not in ("rules", "check"):
        return finding.repaired_at
    actions = [links.calls[quote.call] for quote in finding.evidence if quote.call in links.calls]
    own = own_call(links, finding)
    repair: Action | None
    if own and own.undone_by and finding.traits.role != "failure":
        repair = own.undone_by
    elif own and own.refused:
        repair = next_success(links, own)
        # The very same call is no repair, unless this kind has judged it anew.
        if repair and (
            repair.terms & {*finding.values}
            or (repair.identity == own.identity and finding.traits.holds != "afresh")
        ):
            return None
    elif finding.traits.repair == "retry":
        # A breach that the tool refused did nothing. If the next try breaks the rule too, that is a finding.
        repair = next((action.repaired_by for action in actions if action.failed), None)
    elif finding.traits.repair == "rewrite" and actions and not finding.values:
        repair = _corrected_by(links, finding, actions[0])
    else:
        carrier = next((action for action in actions if not action.terms.isdisjoint(finding.values)), None)
        repair = _corrected_by(links, finding, carrier)
    return links.nodes[repair.position].step.number if repair else None


def own_call(links: Links, finding: Finding) -> Action | None:
    """The call that a finding accuses."""
    quoted = (links.calls[quote.call] for quote in finding.evidence if quote.call in links.calls)
    return next((action for action in quoted if action.tool == finding.tool), None)


def next_success(links: Links, held: Action) -> Action | None:
    """The next call of the same tool that went through."""
    later = links.actions[held.index + 1 : held.index + 1 + 5 * _LATER_WRITES]
    return next((a for a in later if a.tool == held.tool and a.result and not (a.failed or a.refused)), None)


def _corrected_by(links: Links, finding: Finding, carrier: Action | None) -> Action | None:
    if carrier is None:
        return None
    if carrier.failed:
        repair = carrier.repaired_by
        return repair if repair and repair.terms.isdisjoint(finding.values) else None
    if carrier.effect == "irreversible":
        return None
    later = [
        write for target in sorted(carrier.writes) for write in links.writers.get(target, ())[-_LATER_WRITES:]
    ]
    later += links.actions[carrier.index + 1 : carrier.index + _LATER_WRITES] if not carrier.writes else ()
    for action in later:
        same_way = action.tool == carrier.tool and action.terms.isdisjoint(finding.values)
        if action.tool != carrier.tool and not any("." in target for target in carrier.writes):
            continue  # Any tool can rewrite a file, but another tool on a record does another job.
        corrects = not action.terms.isdisjoint(finding.expected) if finding.expected else same_way
        if action.index > carrier.index and corrects and not action.failed:
            return action
    return None
