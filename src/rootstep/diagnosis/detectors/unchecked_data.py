"""A result was empty, malformed or flagged as doubtful, and the run built on it anyway.

Why it matters: the call reports no error, so nothing stops, and everything computed from it is
wrong.

Example: `get_rate` returns "7,12" in a run that writes decimals with a point, and the next step
converts every invoice with it.

When it is wrong: an empty result can be the true answer, and a warning can be harmless. It is shown
as repaired if the tool is asked again and answers cleanly before the data is used.
"""

import re
from typing import NamedTuple

from rootstep.diagnosis.detector import Detector, Findings
from rootstep.language import is_value, quantities, quote_span, tool_names, tool_says
from rootstep.links import Action, Link, Node
from rootstep.links.repairs import makes_what_was_missing
from rootstep.model import Evidence, Finding

_SHORT_CHARS = 600
_WHOLE_VALUE = re.compile(r"(?:(?<=NaN)|(?<=[ \"]undefined)|(?<=\]))\"?[,}]")


class _FlawedResult(NamedTuple):
    action: Action
    flaw: str
    evidence: Evidence
    values: frozenset[str]


class UncheckedData(Detector):
    CONFLICT = "environment"
    FAULT = "tool"
    HINT = "validate this tool's result, and stop or ask again when it does not look right"

    def start(self) -> None:
        self._flawed: dict[int, _FlawedResult] = {}
        """By the position of the result."""

    def on_result(self, action: Action) -> None:
        if action.effect != "read" or action.failed or action.refused or action.command or action.is_check:
            return
        if (result := self._flaw_of(action)) and action.result_position is not None:
            self._flawed[action.result_position] = result
        elif self._flawed:
            recent = list(self._flawed.items())[-16:]
            self._flawed = {at: result for at, result in recent if result.action.tool != action.tool}

    def on_agent_step(self, node: Node) -> Findings:
        if not self._flawed:
            return
        for position in [
            at for at, link in node.sources.items() if at in self._flawed and _carries_data(link)
        ]:
            result = self._flawed.pop(position)
            if node.step.kind != "retry" and all(
                action.tool != result.action.tool for action in node.actions
            ):
                yield self._taken_in(result, node)
        # Nothing links to an empty result, so see whether the very next write makes up for it, or uses it.
        if before := self._flawed.get(node.position - 1):
            stand_ins = (node.coined | before.action.terms) - {before.action.target}
            writes = (
                a for a in node.actions if a.effect != "read" and not makes_what_was_missing(before.action, a)
            )
            if any(any(map(is_value, write.terms & stand_ins)) for write in writes):
                yield self._taken_in(self._flawed.pop(node.position - 1), node)

    def _flaw_of(self, action: Action) -> _FlawedResult | None:
        if action.result is None or action.result_position is None or len(action.result.text) > _SHORT_CHARS:
            return None
        text, terms = action.result.text, action.result_terms
        if tool_says.EMPTY.fullmatch(text) or tool_says.EMPTY_RECORD.fullmatch(text):
            if action.is_named(tool_names.RETURNS_NOTHING) or action.call.arguments is None:
                return None
            return _FlawedResult(action, "an empty result", self.cite.result(action, "empty"), frozenset())
        match = None
        if not text.isascii() or not tool_says.DOUBTFUL_CUES.isdisjoint(terms - action.terms):
            match = tool_says.DOUBTFUL.search(text)
        if match and (match[0] in action.call.text or match[0] in (self.links.run.task or "")):
            match = None  # The run is about such data.
        if match and text.startswith("[{") and not _WHOLE_VALUE.match(text, match.end()):
            match = None  # In a list of records, the words of a title or a note are data.
        if match is None and "," in text and "[" not in text:
            match = quantities.DECIMAL_COMMA.search(text)
        if match is None:
            return None
        quote = self.cite.text(action.result_position, quote_span(text, *match.span()), "the doubtful result")
        own = (term for term in terms if is_value(term) and self.links.first[term] == action.result_position)
        return _FlawedResult(action, "a doubtful result", quote, frozenset(own))

    def _taken_in(self, result: _FlawedResult, user: Node) -> Finding:
        action = result.action
        term = min(result.values & user.said, default=None)
        if user.actions:
            use = self.cite.call(user.actions[0], "used unchecked", term)
        else:
            use = self.cite.term(user.position, term or "", "used unchecked")
        return self.finding(
            action,
            f"`{action.tool}` gave {result.flaw}, and step {user.step.number} used it unchecked",
            result.evidence,
            use,
            values=tuple(sorted(result.values)),
            impact="semantic" if any(action.effect != "read" for action in user.actions) else None,
            proof=bool(result.values),
        )


def _carries_data(link: Link) -> bool:
    """Whether a link is a use of the data. A word in common is not."""
    return link.kind == "declared" or is_value(link.detail)
