"""Follows a run with the diagnosis's own links and detectors, and says what stands against a call."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from rootstep.diagnosis.detector import Kind
from rootstep.diagnosis.repair import repaired_at
from rootstep.diagnosis.scan import Scan
from rootstep.guard.decision import Answer, Decision
from rootstep.links import Action, Node
from rootstep.model import Call, Finding, Run, Step
from rootstep.settings import Settings

_LADDER: tuple[Answer, ...] = ("replan", "confirm", "stop")
_RETRY_LADDER: tuple[Answer, ...] = ("replan", "stop")
_CARRIED = 4
"""Errors followed through any one step. The bound keeps a check's cost flat however long the run."""


def demands_confirmation(call: Call, settings: Settings) -> bool:
    return any(fnmatchcase(call.name, pattern) for pattern in settings.guard.confirm)


class Watch:
    def __init__(
        self, task: str | None, instructions: str | None, settings: Settings, extra: Iterable[Kind] = ()
    ) -> None:
        self._scan = Scan(Run("live", "", (), task=task, instructions=instructions), settings, extra)
        self.links = self._scan.links
        self._settings = settings
        self._by_call: dict[str, list[Finding]] = {}
        """By the call's identity: a detector reports once, and the agent may simply ask again."""
        self._by_value: dict[str, Finding] = {}
        self._carried: list[list[Finding]] = []
        """For each position, the proven errors that have reached it."""
        self._loop: Finding | None = None
        self._warnings: Counter[str] = Counter()
        self._waived: set[str] = set()

    def add(self, step: Step) -> Node:
        """Take the next step. One whose calls are to be judged must come without their results."""
        findings = self._scan.add(step)
        node = self.links.nodes[-1]
        inherited = (finding for source in node.sources for finding in self._carried[source])
        self._carried.append(list({id(finding): finding for finding in inherited}.values())[:_CARRIED])
        if step.role == "user" or any(action.changed_state for action in node.answered):
            self._loop = None  # Something has changed, so another try may get somewhere.
        if step.role == "user":
            self._by_call.clear()
        self._forget_sourced_values(node)
        for finding in findings:
            self._note(finding, node)
        return node

    def decide(self, action: Action, *, sees_all: bool = True) -> Decision:
        """Answer a call. `sees_all` is False after a gap, which could hide what a finding finds absent."""
        step = self.links.nodes[action.position].step.number
        decision = Decision(step, "allow", action.call.name, action.call.id)
        objections = (f for f in self._objections(action) if sees_all or not f.absence or f.source == "check")
        if finding := next((f for f in objections if f.subject not in self._waived), None):
            ladder = _RETRY_LADDER if finding.traits.holds == "retries" else _LADDER
            warned = self._warnings[action.identity]
            self._warnings[action.identity] += 1
            answer = ladder[min(warned, len(ladder) - 1)]
            return replace(
                decision, action=answer, kind=finding.kind, reason=finding.headline, evidence=finding.evidence
            )
        if demands_confirmation(action.call, self._settings):
            return replace(decision, action="confirm", kind="policy", reason="rootstep.toml demands approval")
        if self._scan.crashes and action.may_be_irreversible:
            reason = next(iter(self._scan.crashes.values()))
            return replace(decision, action="confirm", kind="guard-failure", reason=reason)
        return decision

    def waive(self, action: Action) -> None:
        """A person has approved the call, so what stood against it is not raised again."""
        self._waived.update(finding.subject for finding in self._objections(action) if finding.values)
        self._by_call.pop(action.identity, None)
        self._warnings.pop(action.identity, None)

    def _forget_sourced_values(self, node: Node) -> None:
        """A value that was wrong for one call may be right for the next, once something supplies it."""
        echoes = (action.terms for action in node.answered if action.failed or action.effect != "read")
        for value in (node.seen & self._by_value.keys()).difference(*echoes):
            if self._by_value[value].absence:
                del self._by_value[value]

    def _note(self, finding: Finding, node: Node) -> None:
        if finding.traits.holds == "retries":
            self._loop = finding
        if finding.traits.holds == "always" or (finding.traits.holds == "with proof" and finding.proof):
            for action in node.actions:
                if action in self._quoted(finding) and action.terms.isdisjoint(finding.values):
                    self._by_call.setdefault(action.identity, []).append(finding)
            if finding.values:
                # Of two findings about a value, the proven one has the better quotes.
                fresh = (value for value in finding.values if finding.proof or value not in self._by_value)
                self._by_value.update(dict.fromkeys(fresh, finding))
                self._carried[-1] = [finding, *self._carried[-1]][:_CARRIED]

    def _objections(self, action: Action) -> Iterator[Finding]:
        afresh = self._scan.ask_afresh(action)
        # The team's own rule, in its own words, comes before any of ours.
        yield from (f for f in afresh if f.source == "check" and f.stands != "if hidden")
        if self._loop and self._tries_again(action, self._loop):
            yield self._loop
        for finding in self._by_call.get(action.identity, ())[-_CARRIED:] if action.may_write else ():
            if not any(earlier.repaired_by for earlier in self._quoted(finding)):
                yield finding
        if action.may_write:
            yield from (f for f in self._feeding(action) if repaired_at(self.links, f) is None)
        yield from (finding for finding in afresh if finding.source != "check")

    def _tries_again(self, action: Action, loop: Finding) -> bool:
        return any(action.identity == one.identity and not one.repaired_by for one in self._quoted(loop))

    def _quoted(self, finding: Finding) -> list[Action]:
        return [self.links.calls[quote.call] for quote in finding.evidence if quote.call in self.links.calls]

    def _feeding(self, action: Action) -> Iterator[Finding]:
        """The errors whose wrong value the call holds and, if it cannot be undone, those that led to it."""
        yield from (self._by_value[term] for term in sorted(action.terms & self._by_value.keys()))
        for finding in self._carried[action.position] if action.may_be_irreversible else ():
            took_effect = not any(earlier.refused or earlier.failed for earlier in self._quoted(finding))
            if took_effect and action.terms.isdisjoint(finding.expected):
                yield finding
