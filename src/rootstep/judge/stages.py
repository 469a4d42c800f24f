"""The staged strategies: from triggers, through the state of each error, to the origin of the failure."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from rootstep.judge import prompts
from rootstep.judge.checking import Checker
from rootstep.judge.endpoint import Unanswered
from rootstep.judge.inquiry import Ask, Inquiry
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import MOST_ITEMS, OriginReply, StateReply, TriggersReply
from rootstep.model import Claim, Opinion

T = TypeVar("T")
R = TypeVar("R")

_TRIGGERS_A_STEP = 3
_MOST_ENTRIES = 40
_STEP_PROMPT_TOKENS = 24_000
"""`per-step` shows the run once for each step, so it does not fill a large context each time."""


class StagedInquiry(Inquiry):
    """No stage drops, moves or rewords an error that an earlier one found."""

    def __init__(self, checker: Checker, budget: int, concurrency: int, *, per_step: bool) -> None:
        super().__init__(checker, min(budget, _STEP_PROMPT_TOKENS) if per_step else budget)
        self._concurrency, self._per_step = concurrency, per_step
        self._most_entries = min(self.budget // 4 // prompts.ENTRY_TOKENS, _MOST_ENTRIES)
        self._most_triggers = _TRIGGERS_A_STEP if per_step else MOST_ITEMS

    def first_prompts(self) -> list[Prompt[Any]]:
        return [self._about_window(window) for window in self._windows]

    def most_further_calls(self) -> int:
        return -(-len(self._windows) * self._most_triggers // self._most_entries) + 1

    async def opinion(self, ask: Ask) -> Opinion:
        triggers, warnings = await self._triggers(ask)
        size = self._most_entries
        batches = [triggers[start : start + size] for start in range(0, len(triggers), size)]
        errors = [
            error for group in await self._each(batches, lambda b: self._state(ask, b)) for error in group
        ]
        return replace(await self._attribute(ask, errors), warnings=warnings)

    @cached_property
    def _windows(self) -> list[list[int]]:
        """The stretches that are searched for triggers. An empty one stands for the whole run."""
        if self._per_step:
            return self.views.turns()
        room = self.room(self._ask_triggers("steps 1000000 to 1000000"), TriggersReply)
        return [[]] if self.views.whole(room) else self.views.stretches(room)

    def _ask_triggers(self, steps: str) -> str:
        return prompts.ask_triggers(steps, self._most_triggers, self.checker.questions)

    def _about_window(self, window: list[int]) -> Prompt[TriggersReply]:
        steps = self.views.name(window) if window else "every step"
        return self.prompt(self._ask_triggers(steps), TriggersReply, window)

    async def _triggers(self, ask: Ask) -> tuple[list[Claim], tuple[str, ...]]:
        """A window that gets no answer costs only itself, as long as most of them get one."""
        unread: list[tuple[list[int], Unanswered]] = []

        async def read(window: list[int]) -> list[Claim]:
            try:
                reply = await ask(self._about_window(window))
            except Unanswered as error:
                unread.append((window, error))
                return []
            self.checker.note_answers(reply.answers)
            return list(filter(None, map(self.checker.claim, reply.triggers)))[: self._most_triggers]

        found = await self._each(self._windows, read)
        if unread and 2 * len(unread) >= len(found):
            raise unread[0][1]
        distinct = {claim.evidence[0]: claim for claims in found for claim in claims}
        warnings = (f"the model did not judge {self.views.name(at)}: {error}" for at, error in unread)
        return sorted(distinct.values(), key=lambda claim: claim.step), tuple(warnings)

    async def _state(self, ask: Ask, triggers: list[Claim]) -> list[list[Claim]]:
        """Each error as its triggers, in their state. One that the reply leaves out is an error by itself."""
        question = prompts.STATE.format(entries=prompts.entries(triggers, numbered=True))
        reply = await ask(self.prompt(question, StateReply, claims=triggers))
        free, errors = dict(enumerate(triggers, 1)), []
        for course in reply.errors:
            members = (free.pop(number) for number in sorted(set(course.triggers)) if number in free)
            stated = [replace(claim, impact=course.impact) for claim in members]
            repair = course.repaired
            errors.append([(repair and self.checker.with_repair(claim, repair)) or claim for claim in stated])
        return [*filter(None, errors), *([claim] for claim in free.values())]

    async def _attribute(self, ask: Ask, errors: list[list[Claim]]) -> Opinion:
        """Any unrepaired trigger can be the origin, and then speaks for its error."""
        standing = [claim for error in errors for claim in error if claim.repaired_at is None]
        if not standing or self.checker.run.outcome == "succeeded":
            return Opinion("", claims=tuple(error[0] for error in errors))
        offered = sorted(standing, key=lambda claim: claim.impact == "none")[: self._most_entries]
        question = prompts.ask_origin(self.checker.run.outcome, offered)
        reply = await ask(self.prompt(question, OriginReply, claims=offered))
        origin = next((claim for claim in standing if claim.step == reply.origin), None)
        self.checker.rejected += origin is None and reply.origin is not None
        others = [error[0] for error in errors if origin not in error]
        if origin and origin.impact == "none":
            origin = replace(origin, impact="semantic")
        return self.checker.choice(reply, origin, others)

    async def _each(self, items: Sequence[T], work: Callable[[T], Awaitable[R]]) -> list[R]:
        """The results in order, with only a few prompts built at a time. The first failure ends the rest."""
        slots = asyncio.Semaphore(self._concurrency)

        async def in_turn(item: T) -> R:
            async with slots:
                return await work(item)

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(in_turn(item)) for item in items]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]
