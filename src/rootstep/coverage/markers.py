"""Truncation markers: the words that harnesses and tracers leave where they cut a text."""

import re
from functools import lru_cache

from rootstep.model import Gap, Run, Step
from rootstep.regexes import regex

_COUNT = r"(?P<size>\d[\d,]{0,14})"

# A harness cuts before the model reads, so the trace holds all that the agent saw. These are the
# harnesses' exact words: any other marker may be a tracer's, and is taken to hide something.
_HARNESS_MARKERS = tuple(
    regex(pattern)
    for pattern in (
        rf"\.\.\. \[{_COUNT} (?P<unit>characters|lines) truncated\] \.\.\.",  # Claude Code
        r"<persisted-output>",
        r"\(Results are truncated\. ",
        rf"\[\.\.\. omitted {_COUNT} of \d+ (?P<unit>lines) \.\.\.\]",  # Codex CLI
        rf"…{_COUNT} (?P<unit>tokens|chars) truncated…",
        r"\.\.\. \[CONTENT TRUNCATED\] \.\.\.",  # Gemini CLI
        r"<response clipped>",  # SWE-agent and OpenHands
        r"Observation truncated due to length",
        rf"<elided_chars>\s{{0,4}}{_COUNT} (?P<unit>characters) elided",  # mini-swe-agent
        rf"output limited to \d+ bytes; {_COUNT} interior (?P<unit>bytes) omitted",  # Terminus
        r"Here is a truncated version:\n<START_TOOL_OUTPUT>",  # Inspect AI
        r"This content has been truncated to stay below \d+ characters",  # smolagents
    )
)
_CUT = r"(?:truncated|clipped|elided|截断)"
_OMITTED = r"\d (?:more )?(?:char|byte|line|token)[a-z]{0,6} omitted"
_BRACKETED = rf"[\[(<（【][^\[\]()<>\n]{{0,40}}(?:{_CUT}|{_OMITTED})[^\[\]()<>\n]{{0,60}}[\])>）】]"
_DOTS = r"(?:\.\.\.|…)"
_AT_THE_END = regex(rf"(?:{_BRACKETED}|{_DOTS} ?{_CUT})(?=[\s.…\"'}}\]]{{0,8}}\Z)", re.IGNORECASE)
_BETWEEN_DOTS = regex(rf"{_DOTS} ?{_BRACKETED} ?{_DOTS}(?![\"'`])", re.IGNORECASE)
_AMOUNT = regex(rf"{_COUNT} (?:more )?(?P<unit>characters|chars|bytes|lines|tokens)")
_TAIL_LENGTH = 120
_KEPT_LENGTH = 100_000

# Every marker holds one of these. Looking for them costs far less than any pattern does.
_SIGNS = ("runcated", "RUNCATED", "clipped", "elided", "omitted", "persisted-output", "截断")


def find_cuts(run: Run) -> list[Gap]:
    """A gap for each text that a marker shows to be cut."""
    # Most runs have none, and one look at all their texts together shows that.
    texts = [step.message[-_TAIL_LENGTH:] for step in run.steps]
    texts += [call.text for step in run.steps for call in step.calls]
    results = (result.text for step in run.steps for result in step.results)
    if not _has_sign("".join(texts)) and not any(map(_marker_in_result, results)):
        return []
    return [cut for step in run.steps for cut in _cuts_in(step)]


def _cuts_in(step: Step) -> list[Gap]:
    cuts = [_cut_in_result(result.text, step, result.call) for result in step.results]
    # A prompt may well describe a marker, so outside a result only one at the very end counts.
    if not step.results:
        cuts.append(_cut_at_the_end(step.message, step, None))
    for call in step.calls:
        values = call.arguments.values() if isinstance(call.arguments, dict) else (call.arguments,)
        cuts += (_cut_at_the_end(value, step, call.id) for value in values if isinstance(value, str))
    return [cut for cut in cuts if cut]


def _has_sign(text: str) -> bool:
    return any(map(text.__contains__, _SIGNS))


def _cut_in_result(text: str, step: Step, call: str | None) -> Gap | None:
    if not (found := _marker_in_result(text)):
        return None
    marker, by_harness = found
    if by_harness:
        return _gap(marker, step, call, "the harness cut this output before the model read it", hides=False)
    return _unexplained(marker, step, call)


def _marker_in_result(text: str) -> tuple[re.Match[str], bool] | None:
    """Return a result's marker, and whether it is a harness's."""
    return (_search_once if len(text) < _KEPT_LENGTH else _search)(text)


def _search(text: str) -> tuple[re.Match[str], bool] | None:
    if not _has_sign(text):
        return None
    by_harness = next((match for marker in _HARNESS_MARKERS if (match := marker.search(text))), None)
    by_anyone = _marker_at_the_end(text)
    if by_harness and not (by_anyone and by_anyone.start() >= by_harness.end()):
        return by_harness, True
    marker = by_anyone or _BETWEEN_DOTS.search(text)
    return marker and (marker, False)


_search_once = lru_cache(256)(_search)
"""A session's requests repeat the results in their history."""


def _cut_at_the_end(text: str, step: Step, call: str | None) -> Gap | None:
    marker = _marker_at_the_end(text) if _has_sign(text[-_TAIL_LENGTH:]) else None
    return marker and _unexplained(marker, step, call)


def _marker_at_the_end(text: str) -> re.Match[str] | None:
    return _AT_THE_END.search(text, max(0, len(text) - _TAIL_LENGTH))


def _unexplained(marker: re.Match[str], step: Step, call: str | None) -> Gap:
    reason = f'the text is cut at "{marker[0]}", and the agent may have had all of it'
    return _gap(_AMOUNT.search(marker[0]) or marker, step, call, reason, hides=True)


def _gap(marker: re.Match[str], step: Step, call: str | None, reason: str, *, hides: bool) -> Gap:
    fields = marker.groupdict()
    size = int(fields["size"].replace(",", "")) if "size" in fields else None
    unit = "characters" if fields.get("unit") == "chars" else fields.get("unit")
    return Gap("truncated", step.number, call=call, reason=reason, size=size, unit=unit, hides=hides)
