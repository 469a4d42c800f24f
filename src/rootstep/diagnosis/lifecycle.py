"""Groups findings into errors, and follows each through its life."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.repair import repaired_at
from rootstep.links import Action, Links
from rootstep.links.implied import IMPLIED
from rootstep.model import Error, Finding, Impact, Phase, PhaseMark, State

_FOLLOWED = 12
"""Following an error takes a pass over the run, so only this many are followed in full."""
_QUOTES = 6


@dataclass(slots=True, eq=False)
class Life:
    """An error while it is being worked out. Its steps are positions."""

    origin: int
    findings: list[Finding]
    """The one that speaks for the error comes first."""
    repaired_at: int | None
    state: State = "dormant"
    impact: Impact = "none"
    path: list[int] = field(default_factory=list)
    blast_radius: int | None = None
    cause: "Life | None" = None
    surfaces: bool = False
    """A later call on its path fails, and is still failing at the end."""

    @property
    def proven(self) -> bool:
        return any(finding.proof for finding in self.findings)

    @property
    def explains(self) -> bool:
        """It says what went wrong. An outage does, though it is only a failed call."""
        return not self.is_symptom or self.findings[0].fault == "environment"

    @property
    def is_guess(self) -> bool:
        return all(finding.traits.role == "guess" for finding in self.findings)

    @property
    def is_symptom(self) -> bool:
        """Only a failed call, with nothing on why it failed."""
        return all(finding.traits.role == "failure" and not finding.proof for finding in self.findings)


def lives_of(flow: Flow, findings: Iterable[Finding]) -> list[Life]:
    """The run's errors, in the order of their origins."""
    lives = _group(flow.links, findings)
    for life in lives:
        life.path = [life.origin]
        life.state = (
            "repaired" if life.repaired_at is not None else "persistent" if _lasts(flow, life) else "dormant"
        )
    persistent = [life for life in lives if life.state == "persistent"]
    for life in persistent:
        life.impact = _impact(flow, life)
    leading = sorted(persistent, key=lambda life: (not life.proven, life.is_symptom, life.origin))[:_FOLLOWED]
    for life in sorted(leading, key=lambda life: (life.is_guess, life.origin)):
        follow(flow, life)
        if life.proven or (life.surfaces and not life.is_symptom):
            on_path = set(life.path)
            for later in persistent:
                follows = later.origin > life.origin and later.origin in on_path
                if (
                    follows
                    and later.cause is None
                    and not (life.is_guess and later.proven and later.surfaces)
                ):
                    later.cause = life.cause or life
    _blame_outage(persistent)
    return _without_needless_guess(lives)


def _blame_outage(persistent: list[Life]) -> None:
    """Work that is left undone after the environment has failed for good is that failure's doing."""
    outage = next((life for life in persistent if life.is_symptom and life.explains and not life.cause), None)
    for life in persistent:
        if outage and life.origin > outage.origin and life.findings[0].traits.omission:
            life.cause = life.cause or outage


def _without_needless_guess(lives: list[Life]) -> list[Life]:
    """A guess at the write behind a failure gives way to a better explanation of that failure."""
    guess = next((life for life in lives if life.is_guess), None)
    others = [life for life in lives if life.state == "persistent" and not (life.is_guess or life.is_symptom)]
    shown = any(life.proven and life.surfaces for life in others)
    # Bad data and lost context leave their mark on every later write.
    tainted = any(life.findings[0].conflict == "environment" for life in others)
    if guess is None or not (shown or (tainted and not guess.proven)):
        return lives
    for life in lives:
        life.cause = None if life.cause is guess else life.cause
    return [life for life in lives if life is not guess]


def follow(flow: Flow, life: Life) -> None:
    """Work out the path from an error's origin to the outcome, and how far it spread."""
    nodes = flow.links.nodes
    values = {value for finding in life.findings for value in finding.values}
    life.path = path_from(flow, life.origin, values)
    quoted = (
        flow.links.position_of.get(q.step, 0) for f in life.findings for q in f.evidence if q.step is not None
    )
    life.path = sorted({*life.path, *(at for at in quoted if at in flow.failure_at and at > life.origin)})
    life.blast_radius = len(flow.downstream(life.origin).union(life.path[1:]))
    failures = [flow.failure_at[position] for position in life.path if position in flow.failure_at]
    life.surfaces = any(action.position > life.origin for action in failures)
    if failures and (answer := flow.answer) and answer.position > life.path[-1]:
        life.path.append(answer.position)  # Whatever the agent says after a standing failure follows from it.
    life.path = sorted(
        {*life.path, *(action.position for action in failures if action.position > life.origin)}
    )
    acts = (action for at in life.path for action in nodes[at].actions)
    if life.state == "persistent" and any(
        a.did_irreversible or _may_have_kept(a, life.findings) for a in acts
    ):
        life.impact = "irreversible"


def _may_have_kept(action: Action, findings: list[Finding]) -> bool:
    """Whether the agent gave something wrong to a tool of unknown effect, which may have kept it for good."""
    is_wrong = any(f.tool == action.tool and f.fault == "agent" and (f.proof or f.values) for f in findings)
    return is_wrong and action.may_be_irreversible and not (action.failed or action.refused)


def path_from(flow: Flow, origin: int, values: set[str]) -> list[int]:
    """How a step's influence reaches the outcome: one chain, and each write and failure on the way."""
    nodes = flow.links.nodes
    reached = flow.downstream(origin) & flow.slice
    carriers = (n.position for n in nodes[origin:] if not values.isdisjoint(n.said)) if values else ()
    own_failures = (a.result_position for a in nodes[origin].actions if a.failed and a.result_position)
    return sorted({*own_failures, *flow.chain(origin), *(reached & flow.sinks), *carriers})


def phases_of(flow: Flow, path: list[int], *, ends_run: bool) -> tuple[PhaseMark, ...]:
    """Latent at the origin, manifest at the first failure, cascading at later ones, terminal at the end."""
    nodes, marks, manifest = flow.links.nodes, [], False
    for position in path:
        node = nodes[position]
        fails = any(action.failed for action in node.answered)
        phase: Phase
        if ends_run and position == path[-1] and (position != path[0] or position == flow.surface):
            phase = "terminal"
        elif fails:
            phase, manifest = "cascade" if manifest else "manifestation", True
        else:
            phase = "latent" if position == path[0] else "propagation"
        marks.append(PhaseMark(node.step.number, phase))
    return tuple(marks)


def as_error(flow: Flow, life: Life) -> Error:
    nodes, lead = flow.links.nodes, life.findings[0]
    path = life.path
    if len(path) == 1:  # An error that went nowhere still shows itself in its own result.
        path = sorted(
            {life.origin, *(a.result_position or 0 for a in nodes[life.origin].actions if a.failed)}
        )
    ends_run = life.state == "persistent" and flow.links.run.outcome != "succeeded" and path[-1] in flow.sinks
    origin = nodes[life.origin].step.number
    surface = nodes[flow.surface].step.number if ends_run and flow.surface is not None else None
    findings = tuple(map(_as_shown, life.findings))
    quotes = {(q.step, q.quote): q for finding in reversed(findings) for q in finding.evidence}
    ordered = dict.fromkeys((q.step, q.quote) for finding in life.findings for q in finding.evidence)
    return Error(
        origin=origin,
        kind=lead.kind,
        headline=lead.headline,
        fault=lead.fault,
        state=life.state,
        impact=life.impact,
        phases=phases_of(flow, path, ends_run=ends_run),
        evidence=tuple(quotes[key] for key in ordered)[:_QUOTES],
        hint=lead.hint,
        sources=tuple(dict.fromkeys(finding.source for finding in life.findings)),
        tool=lead.tool,
        repaired_at=life.repaired_at,
        caused_by=nodes[life.cause.origin].step.number if life.cause else None,
        blast_radius=life.blast_radius,
        distance=None if surface is None else max(0, surface - origin),
        findings=findings,
    )


def _as_shown(finding: Finding) -> Finding:
    if not any(quote.call and quote.call.startswith(IMPLIED) for quote in finding.evidence):
        return finding
    quotes = (replace(q, call=None) if q.call and q.call.startswith(IMPLIED) else q for q in finding.evidence)
    return replace(finding, evidence=tuple(quotes))


def _group(links: Links, findings: Iterable[Finding]) -> list[Life]:
    """Findings are one error if they share a subject, or else a step, and the same repair or none."""
    by_subject: dict[tuple[str, int | None], list[Finding]] = {}
    for finding in findings:
        by_subject.setdefault((finding.subject, repaired_at(links, finding)), []).append(finding)
    lives: dict[tuple[int, int | None], Life] = {}
    for (_, repair), group in by_subject.items():
        origin = links.position_of[min(finding.step for finding in group)]
        lives.setdefault((origin, repair), Life(origin, [], repair)).findings += group
    for life in lives.values():
        number = links.nodes[life.origin].step.number
        life.findings.sort(
            key=lambda f: (
                f.step != number,
                not f.proof,
                f.traits.role in ("habit", "mark"),
                f.traits.role == "failure" and not f.impact,
            )
        )
    return sorted(lives.values(), key=lambda life: life.origin)


def _lasts(flow: Flow, life: Life) -> bool:
    """Whether an unrepaired error reaches the outcome."""
    calls = flow.links.calls
    for finding in life.findings:
        if finding.traits.role == "failure" and not finding.proof:
            failed = (calls[quote.call] for quote in finding.evidence if quote.call in calls)
            lasts = finding.impact == "budget" or any(
                action.result_position in flow.failure_at for action in failed
            )
        elif finding.impact is not None:
            lasts = finding.impact != "none"
        else:
            position = flow.links.position_of[finding.step]
            kept = any(_may_have_kept(calls[q.call], [finding]) for q in finding.evidence if q.call in calls)
            lasts = finding.traits.role != "habit" and (
                kept or position in flow.slice or finding.traits.role == "mark"
            )
        if lasts:
            return True
    return False


def _impact(flow: Flow, life: Life) -> Impact:
    declared = (finding.impact for finding in life.findings if finding.impact not in (None, "none"))
    return next(declared, None) or "semantic"
