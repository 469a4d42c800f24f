"""All that the templates need to show one run."""

import re
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from rootstep.model import Diagnosis, Evidence, Gap, Run, Step
from rootstep.reports import story
from rootstep.reports.coverage import gap_groups
from rootstep.reports.html.addresses import Addresses
from rootstep.reports.html.passages import Piece, clipped, excerpt, pieces
from rootstep.reports.html.timeline import Cell, Timeline
from rootstep.reports.html.transcript import Transcript, Window, gist, speakers
from rootstep.reports.text import one_line

_WHOLE = Window()
_VALUES = 20
_BEFORE_VALUE = 24
_CARD_CHARS = 160
_ROW_CHARS = 280
_SEQUEL_CHARS = 100


class Card(NamedTuple):
    """A stop on the error's way, told in words under the timeline."""

    cell: Cell
    step: Step
    speaker: str
    pieces: list[Piece]


def is_by_model(diagnosis: Diagnosis) -> bool:
    """Whether the critical error is told in a model's words."""
    return (error := diagnosis.critical_error) is not None and error.findings[0].source == "model"


def in_a_line(diagnosis: Diagnosis) -> str:
    """What a list says of a run."""
    is_quoted = is_by_model(diagnosis) and diagnosis.verdict != "undetermined"
    return "The model says: " * is_quoted + story.why(diagnosis)


class RunPage:
    def __init__(
        self,
        name: str,
        run: Run,
        diagnosis: Diagnosis,
        addresses: Addresses,
        window: Window = _WHOLE,
        origin: str | None = None,
    ) -> None:
        """`origin` is the file's real path, which a report must not hold."""
        if diagnosis.critical_error is None:  # A path from a step that is only ranked would be a guess.
            diagnosis = replace(diagnosis, path=(), phases=(), path_links=(), signals=())
        self.origin = origin
        self.name, self.run, self.diagnosis, self.window = name, run, diagnosis, window
        self.quotes = story.quotes(run, diagnosis)
        self.speakers = speakers(run)
        self.by_model = is_by_model(diagnosis)
        self._addresses = addresses

    def address(self, number: int | None) -> str | None:
        step = None if number is None else self.run.by_number.get(number)
        return self._addresses.step(self.name, step) if step else None

    def quote_address(self, quote: Evidence) -> str | None:
        step = None if quote.step is None else self.run.by_number.get(quote.step)
        return self._addresses.quote(self.name, quote, step)

    @cached_property
    def evidence(self) -> list[Evidence]:
        """What the verdict quotes. A bare ranking has only each candidate's weightiest line."""
        if not self.quotes:
            return [Evidence(c.step, c.quote) for c in self.diagnosis.candidates if c.quote]
        numbers = {f"step {number}": number for number in self.run.by_number}
        return [Evidence(numbers.get(q.place), q.text, q.place, note=q.note or None) for q in self.quotes]

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.run, self.diagnosis)

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.run, self.diagnosis, self.evidence, self.window)

    @property
    def cards(self) -> list[Card]:
        return [self._card(cell, cell.step) for cell in self.timeline.cards if cell.step]

    def shown(self, quote: Evidence) -> str:
        """A quote as people read it, which shows where it was cut."""
        step = None if quote.step is None else self.run.by_number.get(quote.step)
        outside = self.run.task if quote.part == "task" else self.run.instructions
        return one_line(excerpt(step.text if step else outside or "", quote.quote))

    def sequel(self, quote: Evidence) -> str:
        """What follows a bare ranking's line, which seldom says enough by itself."""
        if self.quotes or quote.step is None:
            return ""
        after = self.run.by_number[quote.step].text.partition(quote.quote)[2]
        return " " * after[:1].isspace() + clipped(after[: 4 * _SEQUEL_CHARS], _SEQUEL_CHARS)

    def with_values(self, text: str) -> list[Piece]:
        """A quote, with the critical error's wrong and right values marked."""
        return pieces(text, [m.span() for m in self._values.finditer(text)] if self._values else [], None)

    def _card(self, cell: Cell, step: Step) -> Card:
        """It tells the step's quote, or else its failure, or else what it does."""
        quotes = (self.shown(quote) for quote in self.evidence if quote.step == step.number and self.quotes)
        failures = (result.text for result in step.results if cell.failed)
        text = one_line((next(quotes, "") or next(failures, "") or gist(step))[: 10 * _CARD_CHARS])
        name = step.calls[0].name if step.calls else self.speakers[step.number]
        if text.startswith(f"{name}("):
            text = text.removeprefix(f"{name}(").removesuffix(")")
        if self._values and (value := self._values.search(text)) and value.start() > _BEFORE_VALUE:
            start = text.rfind(" ", 0, value.start() - _BEFORE_VALUE // 2) + 1
            text = f"{'…' * bool(start)}{text[start:]}"
        room = min(_CARD_CHARS, _ROW_CHARS // len(self.timeline.cards))
        return Card(cell, step, name, self.with_values(clipped(text, room)))

    @cached_property
    def _values(self) -> re.Pattern[str] | None:
        leading = error.findings[:1] if (error := self.diagnosis.critical_error) else ()
        # Several values with no right one beside them are only the terms by which the error is followed.
        findings = [finding for finding in leading if finding.expected or len(finding.values) == 1]
        values = [value for f in findings for value in (*f.values[:_VALUES], *f.expected[:_VALUES]) if value]
        either = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
        return re.compile(rf"(?<![\w.])(?:{either})(?!\.?\w)", re.IGNORECASE | re.ASCII) if values else None

    @property
    def gaps(self) -> list[list[Gap]]:
        """Those that hide something come first."""
        return sorted(gap_groups(self.diagnosis.coverage.gaps), key=lambda group: not group[0].hides)
