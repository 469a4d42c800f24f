"""The staged strategies: from triggers, through the state of each error, to the origin of the failure."""

import asyncio
from functools import cached_property
from itertools import accumulate, groupby

from msgspec.structs import replace

from rootstep.judge import prompts
from rootstep.judge.checking import Checker
from rootstep.judge.client import Asker
from rootstep.judge.endpoint import Unanswered
from rootstep.judge.inquiry import Inquiry
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import MOST_ITEMS, DirectReply, StateReply, TriggersReply
from rootstep.model import Claim, Opinion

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

    def plan(self) -> tuple[list[int], int]:
        states = -(-len(self._windows) * self._most_triggers // self._most_entries)
        return [self._about_window(window).size for window in self._windows], states + 1

    async def opinion(self, ask: Asker) -> Opinion:
        triggers, warnings = await self._triggers(ask)
        errors: list[list[Claim]] = []
        for start in range(0, len(triggers), self._most_entries):
            errors += await self._state(ask, triggers[start : start + self._most_entries])
        standing = [claim for error in errors for claim in error if claim.repaired_at is None]
        chosen = Opinion("")
        if standing and self.checker.run.outcome != "succeeded":
            offered = sorted(standing, key=lambda claim: claim.impact == "none")[: self._most_entries]
            question = prompts.ORIGIN.format(entries=prompts.entries(offered))
            question += prompts.instructions(self.checker.run.outcome)
            chosen = self.checker.opinion(await ask(self.prompt(question, DirectReply, claims=offered)))
        origin = () if chosen.step is None else chosen.claims[:1]
        others = (error[0] for error in errors if all(claim.step != chosen.step for claim in error))
        return replace(chosen, claims=(*origin, *others), warnings=warnings)

    @cached_property
    def _windows(self) -> list[list[int]]:
        """The stretches that are searched for triggers. An empty one stands for the whole run."""
        if self._per_step:  # A step goes with the results that follow it.
            turns = accumulate(not self.views.is_result(at) for at in self.views.judged)
            return [list(turn) for _, turn in groupby(self.views.judged, lambda _: next(turns))]
        room = self.room(self._ask_triggers("steps 1000000 to 1000000"), TriggersReply)
        return [[]] if self.views.whole(room) else self.views.stretches(room)

    def _ask_triggers(self, steps: str) -> str:
        return prompts.ask_triggers(steps, self._most_triggers, self.checker.questions)

    def _about_window(self, window: list[int]) -> Prompt[TriggersReply]:
        steps = self.views.name(window) if window else "every step"
        return self.prompt(self._ask_triggers(steps), TriggersReply, window)

    async def _triggers(self, ask: Asker) -> tuple[list[Claim], tuple[str, ...]]:
        """A window that gets no answer costs only itself, as long as most of them get one."""
        pending, found, unread = iter(self._windows), list[Claim](), []

        async def read() -> None:  # Each takes the next window, so that only a few prompts exist at a time.
            for window in pending:
                try:
                    reply = await ask(self._about_window(window))
                except Unanswered as error:
                    unread.append((window, error))
                    continue
                self.checker.note_answers(reply.answers)
                found.extend(filter(None, map(self.checker.claim, reply.triggers[: self._most_triggers])))

        await asyncio.gather(*(read() for _ in range(self._concurrency)))
        if unread and 2 * len(unread) >= len(self._windows):
            raise unread[0][1]
        distinct = {claim.evidence[0]: claim for claim in found}
        warnings = (f"the model did not judge {self.views.name(at)}: {error}" for at, error in unread)
        return sorted(distinct.values(), key=lambda claim: claim.step), tuple(warnings)

    async def _state(self, ask: Asker, triggers: list[Claim]) -> list[list[Claim]]:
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
