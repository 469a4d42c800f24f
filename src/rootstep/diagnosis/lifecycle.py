"""Groups findings into errors, and follows each through its life."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from rootstep.diagnosis.flow import Flow
from rootstep.diagnosis.repair import next_success, own_call, repaired_at
from rootstep.links import Action, Links
from rootstep.links.implied import IMPLIED
from rootstep.model import Error, Finding, Impact, Phase, PhaseMark, State

_FOLLOWED = 12
"""Following an error takes a pass over the run, so only this many are followed in full."""
_QUOTES = 6


@dataclass(slots=True, eq=False)
class TracedError:
    """An error while it is being worked out. Its steps are positions."""

    origin: int
    findings: list[Finding]
    """The one that speaks for the error comes first."""
    repaired_at: int | None
    state: State = "dormant"
    impact: Impact = "none"
    path: list[int] = field(default_factory=list)
    blast_radius: int | None = None
    cause: "TracedError | None" = None
    surfaces: bool = False
    """A later call on its path fails, and is still failing at the end."""

    @property
    def proven(self) -> bool:
        return any(finding.proof for finding in self.findings)

    @property
    def explains(self) -> bool:
        """Whether it says what went wrong. An outage does, though it is only a failed call."""
        return not self.is_symptom or self.findings[0].fault == "environment"

    @property
    def is_guess(self) -> bool:
        return all(finding.traits.role == "guess" for finding in self.findings)

    @property
    def is_symptom(self) -> bool:
        """Whether it is only a failed call, with nothing on why it failed."""
        return all(finding.traits.role == "failure" and not finding.proof for finding in self.findings)


def trace_errors(flow: Flow, findings: Iterable[Finding]) -> list[TracedError]:
    """The run's errors, in the order of their origins."""
    errors = _group(flow.links, findings)
    for error in errors:
        error.path = [error.origin]
        error.state = (
            "repaired"
            if error.repaired_at is not None
            else "persistent"
            if _lasts(flow, error)
            else "dormant"
        )
    persistent = [error for error in errors if error.state == "persistent"]
    for error in persistent:
        error.impact = _impact(flow, error)
    leading = sorted(persistent, key=lambda error: (not error.proven, error.is_symptom, error.origin))[
        :_FOLLOWED
    ]
    for error in sorted(leading, key=lambda error: (error.is_guess, error.origin)):
        follow(flow, error)
        if error.proven or (error.surfaces and not error.is_symptom):
            on_path = set(error.path)
            for later in persistent:
                follows = later.origin > error.origin and later.origin in on_path
                if (
                    follows
                    and later.cause is None
                    and not (error.is_guess and later.proven and later.surfaces)
                ):
                    later.cause = error.cause or error
    _blame_outage(persistent)
    return _without_needless_guess(flow.links, errors)


def _blame_outage(persistent: list[TracedError]) -> None:
    """Put work that is left undone down to a lasting outage, or a wasteful loop, before it."""
    stalls = (e for e in persistent if (e.is_symptom and e.explains) or e.impact == "budget")
    outage = next((error for error in stalls if not error.cause), None)
    for error in persistent:
        if outage and error.origin > outage.origin and error.findings[0].traits.omission:
            error.cause = error.cause or outage


def _without_needless_guess(links: Links, errors: list[TracedError]) -> list[TracedError]:
    """A guess at the write behind a failure gives way to a better explanation of that failure."""
    guess = next((error for error in errors if error.is_guess), None)
    others = [
        error for error in errors if error.state == "persistent" and not (error.is_guess or error.is_symptom)
    ]
    shown = any(error.proven and error.surfaces for error in others)
    # Bad data and lost context leave their mark on every later write.
    tainted = any(error.findings[0].conflict == "environment" for error in others)
    # With no outcome to explain, a false word on the tests is the finding, and it needs no guess.
    harms = (f for error in others for f in error.findings if f.proof and f.traits.role == "harm")
    belied = links.run.outcome == "unknown" and any((a := own_call(links, f)) and a.runs_tests for f in harms)
    if guess is None or not (shown or ((tainted or belied) and not guess.proven)):
        return errors
    for error in errors:
        error.cause = None if error.cause is guess else error.cause
    return [error for error in errors if error is not guess]


def follow(flow: Flow, error: TracedError) -> None:
    """Work out the path from an error's origin to the outcome, and how far it spread."""
    nodes = flow.links.nodes
    values = {value for finding in error.findings for value in finding.values}
    error.path = path_from(flow, error.origin, values)
    quoted = (
        flow.links.position_of.get(q.step, 0)
        for f in error.findings
        for q in f.evidence
        if q.step is not None
    )
    error.path = sorted({*error.path, *(at for at in quoted if at in flow.failure_at and at > error.origin)})
    error.blast_radius = len(flow.downstream(error.origin).union(error.path[1:]))
    failures = [flow.failure_at[position] for position in error.path if position in flow.failure_at]
    error.surfaces = any(action.position > error.origin for action in failures)
    if failures and (answer := flow.answer) and answer.position > error.path[-1]:
        error.path.append(
            answer.position
        )  # Whatever the agent says after a standing failure follows from it.
    error.path = sorted(
        {*error.path, *(action.position for action in failures if action.position > error.origin)}
    )
    acts = (action for at in error.path for action in nodes[at].actions)
    if error.state == "persistent" and any(
        a.did_irreversible or _may_have_kept(a, error.findings) for a in acts
    ):
        error.impact = "irreversible"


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
    """Each step's phase: latent at the origin, manifest at the first failure, and terminal at the end."""
    nodes, marks, manifest = flow.links.nodes, [], False
    ends_run = ends_run and not flow.links.run.cut_off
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


def as_error(flow: Flow, error: TracedError) -> Error:
    nodes, lead = flow.links.nodes, error.findings[0]
    path = error.path
    if len(path) == 1:  # An error that went nowhere still shows itself in its own result.
        path = sorted(
            {error.origin, *(a.result_position or 0 for a in nodes[error.origin].actions if a.failed)}
        )
    ends_run = (
        error.state == "persistent" and flow.links.run.outcome != "succeeded" and path[-1] in flow.sinks
    )
    origin = nodes[error.origin].step.number
    surface = nodes[flow.surface].step.number if ends_run and flow.surface is not None else None
    findings = tuple(map(_as_shown, error.findings))
    quotes = {(q.step, q.quote): q for finding in reversed(findings) for q in finding.evidence}
    ordered = dict.fromkeys((q.step, q.quote) for finding in error.findings for q in finding.evidence)
    return Error(
        origin=origin,
        kind=lead.kind,
        headline=lead.headline,
        fault=lead.fault,
        state=error.state,
        impact=error.impact,
        phases=phases_of(flow, path, ends_run=ends_run),
        evidence=tuple(quotes[key] for key in ordered)[:_QUOTES],
        hint=lead.hint,
        sources=tuple(dict.fromkeys(finding.source for finding in error.findings)),
        tool=lead.tool,
        repaired_at=error.repaired_at,
        caused_by=nodes[error.cause.origin].step.number if error.cause else None,
        blast_radius=error.blast_radius,
        distance=None if surface is None else max(0, surface - origin),
        findings=findings,
    )


def _as_shown(finding: Finding) -> Finding:
    if not any(quote.call and quote.call.startswith(IMPLIED) for quote in finding.evidence):
        return finding
    quotes = (replace(q, call=None) if q.call and q.call.startswith(IMPLIED) else q for q in finding.evidence)
    return replace(finding, evidence=tuple(quotes))


def _group(links: Links, findings: Iterable[Finding]) -> list[TracedError]:
    """Group the findings that share a subject, or else a step, and the same repair or none."""
    by_subject: dict[tuple[str, int | None], list[Finding]] = {}
    for finding in findings:
        by_subject.setdefault((finding.subject, repaired_at(links, finding)), []).append(finding)
    errors: dict[tuple[int, int | None], TracedError] = {}
    for (_, repair), group in by_subject.items():
        origin = links.position_of[min(finding.step for finding in group)]
        errors.setdefault((origin, repair), TracedError(origin, [], repair)).findings += group
    for error in errors.values():
        number = links.nodes[error.origin].step.number
        error.findings.sort(
            key=lambda f: (
                f.step != number,
                not f.proof,
                not f.locates,
                f.traits.role in ("habit", "mark"),
                f.traits.role == "failure" and not f.impact,
            )
        )
    return sorted(errors.values(), key=lambda error: error.origin)


def _lasts(flow: Flow, error: TracedError) -> bool:
    """Whether an unrepaired error reaches the outcome."""
    calls = flow.links.calls
    for finding in error.findings:
        own = own_call(flow.links, finding)
        if own and own.refused and finding.source == "rules" and not next_success(flow.links, own):
            continue  # It was held up, and never ran.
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


def _impact(flow: Flow, error: TracedError) -> Impact:
    declared = (finding.impact for finding in error.findings if finding.impact not in (None, "none"))
    return next(declared, None) or "semantic"
