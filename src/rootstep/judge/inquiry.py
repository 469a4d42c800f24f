"""Asks about one run in one call or, where it is too long, piece by piece from its end."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.judge import prompts
from rootstep.judge.checking import Checker
from rootstep.judge.client import Asker
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import DirectReply, FollowUpReply, Reply
from rootstep.judge.tokens import shorten
from rootstep.judge.views import Views
from rootstep.model import Claim, Evidence, Opinion

_LEAST_VIEW_TOKENS = 600
_PIECE_TOKENS = prompts.ENTRY_TOKENS + 140
"""The most that `ask_piece` adds to a question."""


class FollowUp(NamedTuple):
    """A model's answer to a question about a run."""

    text: str
    evidence: tuple[Evidence, ...]
    rejected_quotes: int


class Inquiry:
    """The `direct` strategy. `budget` is the most tokens that a prompt may take."""

    def __init__(self, checker: Checker, budget: int) -> None:
        self.checker, self.budget = checker, budget
        self.views = Views(checker.run)
        self._question = prompts.instructions(checker.run.outcome, checker.questions)

    def plan(self) -> tuple[list[int], int]:
        """The sizes of the prompts that are sent whatever the replies, and how many more calls can follow."""
        return [self._about_piece(piece, Opinion("")).size for piece in self._pieces()], 0

    async def opinion(self, ask: Asker) -> Opinion:
        """Each piece is shown the best choice so far, which it may trace further back."""
        best, repaired = Opinion(""), dict[int, Claim]()
        for piece in reversed(self._pieces()):
            found = self.checker.opinion(await ask(self._about_piece(piece, best)))
            repaired |= {claim.step: claim for claim in found.claims if claim.repaired_at is not None}
            best = best if found.step is None else found
        return replace(best, claims=(*best.claims[:1], *repaired.values()))

    async def follow_up(self, ask: Asker, question: str, opinion: Opinion | None) -> FollowUp:
        claims = opinion.claims[:1] if opinion else ()
        known = f"A first reading found:\n{prompts.entries(claims)}\n\n" if claims else ""
        asked = shorten(self.checker.redacted(question), self.budget // 8)
        text = prompts.FOLLOW_UP.format(entries=known, question=asked)
        reply = await ask(self.prompt(text, FollowUpReply, claims=claims))
        evidence = tuple(self.checker.quotes(reply.evidence))
        return FollowUp(self.checker.redacted(reply.answer), evidence, len(self.checker.rejected))

    def prompt(
        self, question: str, form: type[Reply], stretch: Sequence[int] = (), claims: Iterable[Claim] = ()
    ) -> Prompt[Reply]:
        """A question with its view: the stretch if one is given, and else the whole run if it fits."""
        room = self.room(question, form)
        cited = (quote for claim in claims for quote in claim.evidence)
        view = (None if stretch else self.views.whole(room)) or self.views.around(stretch, cited, room)
        return self._framed(view, question, form)

    def room(self, question: str, form: type[Reply]) -> int:
        """What a question leaves for the view."""
        room = self.budget - self._framed("", question, form).size
        if room < _LEAST_VIEW_TOKENS:
            raise RootstepError("the questions leave no room for the run: raise --context-tokens")
        return room

    def _framed(self, view: str, question: str, form: type[Reply]) -> Prompt[Reply]:
        text = f"{view}\n{self.views.marker} end of the record\n\n{question}"
        return Prompt(prompts.SYSTEM.format(marker=self.views.marker), text, form)

    def _pieces(self) -> list[list[int]]:
        """One empty piece stands for the whole run."""
        room = self.room(self._question, DirectReply)
        return [[]] if self.views.whole(room) else self.views.stretches(room - _PIECE_TOKENS) or [[]]

    def _about_piece(self, piece: list[int], best: Opinion) -> Prompt[DirectReply]:
        lead = prompts.ask_piece(self.views.name(piece), best) if piece else ""
        return self.prompt(lead + self._question, DirectReply, piece, best.claims[:1])
