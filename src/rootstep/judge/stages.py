"""From triggers, through the state of each error, to the origin of the failure."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from msgspec.structs import replace

from rootstep.diagnosis import Analysis, Weights, conclude
from rootstep.judge.citations import Checker, Trigger, noted, number_of
from rootstep.judge.faults import Unanswered
from rootstep.judge.prompts import Prompt
from rootstep.judge.questions import Questions
from rootstep.judge.replies import Course, Reply
from rootstep.judge.tokens import line
from rootstep.model import Claim, Error, Evidence, Fault, Impact, Opinion

T = TypeVar("T")
R = TypeVar("R")

_HINT_TOKENS = 100
_FURTHER_QUOTES = 2


class Ask(Protocol):
    async def __call__(self, prompt: Prompt[Reply], /) -> Reply:
        """Raises `Unanswered`."""


@dataclass
class Inquiry:
    """The judging of one run, which must be redacted."""

    analysis: Analysis
    weights: Weights | None
    questions: Questions
    strategy: str
    concurrency: int
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.checker = Checker(self.analysis)

    @property
    def first_calls(self) -> int:
        """The calls that do not depend on any reply."""
        return 1 if self.strategy == "direct" else len(self.questions.windows)

    @property
    def most_calls(self) -> int:
        """Without second tries."""
        if self.strategy == "direct":
            return 1
        triggers = self.first_calls * self.questions.most_triggers
        states = triggers if self.strategy == "per-step" else -(-triggers // self.questions.most_entries)
        return self.first_calls + states + 1

    async def opinion(self, ask: Ask) -> Opinion:
        """Raises `Unanswered` if the model gave too little to go on."""
        if self.strategy == "direct":
            return await self._direct(ask)
        triggers = await self._triggers(ask)
        groups = await self._each(self._batches(triggers), lambda batch: self._state(ask, batch))
        return await self._attribute(
            ask, Opinion("", claims=tuple(claim for group in groups for claim in group))
        )

    async def _triggers(self, ask: Ask) -> list[Trigger]:
        """A window that gets no answer costs only itself, as long as most of them get one."""
        unread: dict[int, tuple[str, Unanswered]] = {}

        async def read(window: list[int]) -> list[Trigger]:
            try:
                reply = await ask(self.questions.triggers(window))
            except Unanswered as error:
                unread[window[0]] = self.questions.name(window), error
                return []
            focus = set(window)
            checked = (self.checker.trigger(claim, focus) for claim in reply.triggers)
            distinct = {(trigger.commitment, trigger.violated): trigger for trigger in checked if trigger}
            return list(distinct.values())[: self.questions.most_triggers]

        found = await self._each(self.questions.windows, read)
        if unread:
            steps, error = unread[min(unread)]
            if 2 * len(unread) >= len(found):
                raise error
            others = f" and {len(unread) - 1} more of the run's {len(found)} parts" if len(unread) > 1 else ""
            self.warnings.append(f"the model did not judge {steps}{others}: {error}")
        return sorted((trigger for triggers in found for trigger in triggers), key=lambda t: t.step)

    def _batches(self, triggers: list[Trigger]) -> list[list[Trigger]]:
        """The triggers that are weighed together. Those that cite the same step stay side by side."""
        by_place: dict[int | None, list[Trigger]] = {}
        for trigger in triggers:
            by_place.setdefault(trigger.violated.step, []).append(trigger)
        groups = list(by_place.values())
        if self.strategy != "per-step":
            groups = [[trigger for group in groups for trigger in group]]
        size = self.questions.most_entries
        batches = (group[start : start + size] for group in groups for start in range(0, len(group), size))
        return [sorted(batch, key=lambda trigger: trigger.step) for batch in batches]

    async def _state(self, ask: Ask, triggers: list[Trigger]) -> list[Claim]:
        reply = await ask(self.questions.state(triggers))
        free = dict(enumerate(triggers, 1))
        findings = []
        for course in reply.errors:
            if members := [free.pop(number) for number in sorted(set(course.triggers)) if number in free]:
                findings.append(self._follow(members, course))
        return findings

    def _follow(self, members: list[Trigger], course: Course) -> Claim:
        """One error as a finding. A commitment or a repair counts only with a real quote."""
        lead = members[0]
        committed = course.committed and self.checker.commitment(
            course.committed, lead.claim.kind == "environment"
        )
        quotes = [trigger.commitment for trigger in members]
        if committed and (step := self.checker.blamed(committed)) > lead.step:
            lead = next(
                (t for t in members if t.step == step), lead._replace(step=step, commitment=committed)
            )
        repair = course.repaired and self.checker.repair(course.repaired, number_of(lead.commitment))
        further = [quote for quote in dict.fromkeys(quotes) if quote != lead.commitment][:_FURTHER_QUOTES]
        evidence = [noted(quote, "the same error") for quote in further]
        evidence += [noted(repair, "the repair")] if repair else []
        impact: Impact = "none" if course.exploration or repair else course.impact
        return replace(self._finding(lead, impact, evidence), repaired_at=repair.step if repair else None)

    async def _attribute(self, ask: Ask, opinion: Opinion) -> Opinion:
        """The choice is among the errors that reach the failure, whether the model or a rule found them."""
        errors = conclude(self.analysis, self.weights, opinion).errors
        lasting = sorted((error for error in errors if error.state == "persistent"), key=_precedence)
        offered = sorted(lasting[: self.questions.most_entries], key=lambda error: error.origin)
        if not offered:
            return opinion
        reply = await ask(self.questions.origin(offered))
        if reply.origin is None:
            return opinion
        if all(error.origin != reply.origin for error in offered):
            self.warnings.append(
                f"the model chose step {reply.origin}, where no quoted error reaches the failure"
            )
            return opinion
        first, *rest = sorted(opinion.claims, key=lambda claim: claim.step != reply.origin) or [
            Claim("", -1, "", ())
        ]
        if first.step != reply.origin:
            return opinion
        claims = (replace(first, instead=line(reply.hint, _HINT_TOKENS)), *filter(None, rest))
        return replace(opinion, step=reply.origin, claims=claims)

    async def _direct(self, ask: Ask) -> Opinion:
        """Its step stands on a real quote alone. To be a finding too, it needs what that violates."""
        reply = await ask(self.questions.direct())
        if (claim := reply.error) is None:
            return Opinion("")
        if (commitment := self.checker.commitment(claim.commitment, claim.kind == "environment")) is None:
            return Opinion("")
        violated = self.checker.quote(claim.violates)
        trigger = self.checker.pair(claim, commitment, violated) if violated else None
        if trigger is None:
            return Opinion("")
        found = replace(self._finding(trigger, "semantic"), instead=line(reply.hint, _HINT_TOKENS))
        return Opinion("", step=found.step, claims=(found,))

    def _finding(self, trigger: Trigger, impact: Impact, further: Iterable[Evidence] = ()) -> Claim:
        kind, violated = trigger.claim.kind, trigger.violated
        by_user = self.analysis.run.by_number[trigger.step].role == "user"
        fault: Fault = "environment" if kind == "environment" else "user" if by_user else "agent"
        return Claim(
            kind,
            trigger.step,
            trigger.headline,
            (noted(trigger.commitment, "the commitment"), noted(violated, "what it violates"), *further),
            trigger.conflict,
            fault,
            impact=impact,
            missing=trigger.claim.missing,
        )

    async def _each(self, items: Sequence[T], work: Callable[[T], Awaitable[R]]) -> list[R]:
        """In order, with only a few prompts built at a time. The first failure ends the rest."""
        pending, results = iter(enumerate(items)), {}

        async def worker() -> None:
            for index, item in pending:
                results[index] = await work(item)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(self.concurrency, len(items))):
                    group.create_task(worker())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [results[index] for index in range(len(items))]


def _precedence(error: Error) -> tuple[bool, bool, int]:
    """Where not all can be listed: the model's own first, then causes before their consequences."""
    return "model" not in error.sources, error.caused_by is not None, error.origin
