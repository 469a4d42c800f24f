"""Builds quotes from linked steps. Each is cut from the step's own text, so it is verbatim."""

import json
import re
from typing import TYPE_CHECKING

from rootstep.language import first_line, places, quote_span, quote_term
from rootstep.language.quotes import QUOTE_CHARS
from rootstep.links.actions import Action
from rootstep.links.records import Record
from rootstep.model import Evidence, Json

if TYPE_CHECKING:
    from rootstep.links.graph import Links


class Citations:
    def __init__(self, links: "Links") -> None:
        self._links = links

    def term(self, position: int, term: str, note: str | None = None) -> Evidence:
        """The passage that holds a term, in a step, the task or the instructions."""
        for action in self._links.nodes[position].actions if position >= 0 else ():
            if term in action.terms:
                return self.call(action, note, term)
        return self.span(position, next(places(self._links.text_at(position), term), (0, 0)), note)

    def span(self, position: int, span: tuple[int, int], note: str | None = None) -> Evidence:
        """The passage around a span of `links.text_at(position)`."""
        text = self._links.text_at(position)
        return self.text(position, quote_span(text, *span) or first_line(text), note)

    def text(self, position: int, quote: str, note: str | None = None) -> Evidence:
        """A passage that was already cut."""
        nodes = self._links.nodes
        if position >= 0:
            return Evidence(nodes[position].step.number, quote, note=note)
        if quote not in (self._links.run.task or ""):
            return Evidence(None, quote, "instructions", note=note)
        # The task is usually a step too, and a step number is easier to look up.
        step = next(
            (n.step.number for n in nodes[:4] if n.step.role == "user" and quote in n.step.text), None
        )
        return Evidence(step, quote, "task" if step is None else None, note=note)

    def call(self, action: Action, note: str | None = None, term: str | None = None) -> Evidence:
        """A short call whole, or else the passage with the term or an edit's change, or its first line."""
        quote = action.call.text
        if len(quote) > QUOTE_CHARS or "\n" in quote:
            body = quote.partition("\n")[2] if quote.startswith("```") else quote
            term = term or max(sorted(action.added if action.files else ()), key=len, default=None)
            quote = quote_term(quote, term) if term else first_line(body)
        return Evidence(self._links.nodes[action.position].step.number, quote, None, action.call.id, note)

    def result(self, action: Action, note: str | None = None, term: str | None = None) -> Evidence:
        """The passage with the term, or else the failure's line, a check's last line, or the first line."""
        text = action.output.rstrip().rpartition("\n")[2] if action.is_check else action.output
        quote = quote_term(action.output, term) if term else action.failure or first_line(text)
        if action.result_position is None or not quote:
            return self.call(action, note)
        return Evidence(
            self._links.nodes[action.result_position].step.number, quote, None, action.call.id, note
        )

    def field(self, record: Record, key: str, value: Json, note: str = "the record") -> Evidence:
        """One field of a record, in the result that held it."""
        pair = re.search(
            f"{re.escape(json.dumps(key))}: ?{re.escape(json.dumps(value))}", record.source.output
        )
        at = record.source.result_position
        return self.text(at, pair[0], note) if pair and at else self.result(record.source, note, record.id)


def as_written(evidence: Evidence, term: str) -> str:
    """A term in the spelling of its quote, for a headline."""
    place = next(places(evidence.quote, term), None)
    return evidence.quote[slice(*place)] if place else term
