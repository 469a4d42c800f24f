"""A finding without what is particular to its run, so that the same fault in many runs reads the same."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import cycle

from msgspec import Struct

from rootstep.model import Diagnosis, Error, Finding, Run

UNEXPLAINED = "unexplained"
"""The kind of a failure that no finding accounts for."""
DETAIL_MARK = ": "
"""In a name, between the headline and the rule or complaint."""

_BLANK = "…"
_LETTERS = "XYZUVW"
"""They stand for a run's own values. An ellipsis there would read as a name cut short."""
_DETAIL_CHARS = 240
_NAME_CHARS = 240
_MANY_MISSING = 3
_CALLED = re.compile(r"([\w.-]{1,200})\(")
_WORD = re.compile(r"`[^`]{1,200}`|[#$]?[A-Za-z0-9_/](?:[A-Za-z0-9_/@-]|[.,:](?=[A-Za-z0-9]))*")
_PARTICULAR = re.compile(r"[\d/@]|\w\.\w|^[Tt]est[_A-Z]")
_BLANKS = re.compile(f"{_BLANK}(?:[ ,→%]{{0,3}}{_BLANK})*")


class Cause(Struct, frozen=True):
    key: str
    """The same for the same kind and name, in every batch."""
    name: str
    kind: str
    fault: str | None
    tool: str | None
    from_twins: bool = False
    """Only a run that was contrasted with twins can show it."""
    from_model: bool = False
    """Only a run that a model has read can show it."""
    is_named: bool = False
    """A model has told it apart from the other causes, so it is joined to none."""


NO_FINDING = Cause(UNEXPLAINED, "no finding explains the failure", UNEXPLAINED, None, None)


def pattern_key(diagnosis: Diagnosis) -> str | None:
    """The key of the run's root cause, as `Pattern.keys` lists it. None if no finding explains the run."""
    error = root_error(diagnosis)
    return (model_cause(diagnosis) or causes_of(error.findings[0])[0]).key if error else None


def searchable(run: Run, diagnosis: Diagnosis) -> str:
    """The words by which a search finds a run: those of its pattern, and of its top step."""
    error, quotes = root_error(diagnosis), (candidate.quote for candidate in diagnosis.candidates[:1])
    own = causes_of(error.findings[0])[0] if error else unexplained(run, diagnosis)
    causes = filter(None, (model_cause(diagnosis), own) if diagnosis.verdict != "no_fault_found" else ())
    return " ".join([*(f"{cause.kind} {cause.tool or ''} {cause.name}" for cause in causes), *quotes])


def model_cause(diagnosis: Diagnosis) -> Cause | None:
    """The root cause in a model's general words, where its error is the root one."""
    said, error = diagnosis.judgement, root_error(diagnosis)
    if not said or not error or said.step != error.origin or not (said.cause or said.pattern):
        return None
    name = shortened(said.cause.name if said.cause else said.pattern, _NAME_CHARS)
    key = said.cause.key if said.cause else _key(error.kind, name)
    return Cause(key, name, error.kind, error.fault, None, from_model=True, is_named=bool(said.cause))


def root_error(diagnosis: Diagnosis) -> Error | None:
    """The error at the critical step, or else in its episode: a decision may rank above its wrong action.

    An error under a cause that a model named comes first, even where a rule has located the action it led to.
    """
    if (said := diagnosis.judgement) and said.cause:
        lasting = (error for error in diagnosis.errors if error.state == "persistent")
        if named := next((e for e in lasting if e.origin == said.step and "model" in e.sources), None):
            return named
    if diagnosis.critical_error or not diagnosis.candidates or not (span := diagnosis.candidates[0].span):
        return diagnosis.critical_error
    lasting = (error for error in diagnosis.errors if error.state == "persistent")
    return next((error for error in lasting if span[0] <= error.origin <= span[1]), None)


def causes_of(finding: Finding) -> list[Cause]:
    """The main one first. A finding of several missing writes has one for each."""
    if finding.source == "twin" and finding.traits.omission:
        named = _missing_writes(finding)
    elif finding.source == "twin":
        named = [(_wrong_write(finding), finding.tool)]
    elif finding.source == "check":
        named = [(shortened(finding.headline, _NAME_CHARS), finding.tool)]
    else:
        letters = cycle(_LETTERS)
        headline = shortened(_general(finding.headline, finding, letters), _NAME_CHARS)
        named = [(headline + _detail(finding, letters), finding.tool)]
    kind, from_twins = finding.kind, finding.source == "twin"
    return [Cause(_key(kind, name), name, kind, finding.fault, tool, from_twins) for name, tool in named]


def unexplained(run: Run, diagnosis: Diagnosis) -> Cause:
    """All that can be said with no finding: where the ranking points."""
    name, tool = "the trace does not hold the answer", None
    if diagnosis.verdict != "undetermined" and diagnosis.candidates:
        top = diagnosis.candidates[0]
        step = run.by_number[top.step]
        tool = step.calls[0].name if step.calls else None
        speaker = f"`{step.agent}`" if step.agent else f"the {step.role}"
        what = f"a call to `{tool}`" if tool else f"a message from {speaker}"
        name = DETAIL_MARK.join([what, *top.reasons[:1]])
    return Cause(_key(UNEXPLAINED, name), name, UNEXPLAINED, None, tool)


def shortened(text: str, chars: int) -> str:
    """On one line, and if need be cut after a whole word."""
    line = " ".join(text.split())
    return line if len(line) <= chars else f"{line[:chars].rpartition(' ')[0] or line[: chars - 1]}…"


def _key(kind: str, name: str) -> str:
    return blake2b(f"{kind}\n{name}".encode(), digest_size=5).hexdigest()


def _missing_writes(finding: Finding) -> list[tuple[str, str | None]]:
    """With one or two missing, the agent overlooked them. With more, the fault is that it stopped."""
    tools = finding.expected
    if len(finding.evidence) > 1:
        complaint = shortened(_general(finding.evidence[-1].quote, finding, cycle(_LETTERS)), _DETAIL_CHARS)
        return [(f"`{finding.tool}` fails, and never goes through{DETAIL_MARK}{complaint}", finding.tool)]
    each: list[tuple[str, str | None]] = [
        (f"`{tool}` is never called, though successful runs call it", tool)
        for tool in tools or [finding.tool]
    ]
    if len(tools) < _MANY_MISSING:
        return each
    last = finding.evidence[0]
    if last.call and (called := _CALLED.match(last.quote)) and called[1] not in tools:
        return [(f"the agent gives up early, with `{called[1]}`", called[1]), *each]
    return [("the run ends with much of the work not done", None), *each]


def _wrong_write(finding: Finding) -> str:
    """A name from the tool and the argument, as the headline is mostly values."""
    if finding.argument:
        return f"`{finding.tool}` is called with the wrong `{finding.argument}`"
    return f"`{finding.tool}` is called where successful runs do not call it"


def _detail(finding: Finding, letters: Iterator[str]) -> str:
    """What tells apart findings with one headline: the rule that was broken, or the tool's complaint."""
    if finding.rule:
        detail = finding.rule + f" {_BLANK}" * finding.rule.endswith(":")
    elif finding.traits.role == "failure" and len(finding.evidence) > 1:
        detail = _general(finding.evidence[-1].quote, finding, letters)
    else:
        return ""
    return DETAIL_MARK + shortened(detail, _DETAIL_CHARS)


def _general(text: str, finding: Finding, letters: Iterator[str]) -> str:
    """The text with a letter for each value, id, number, path and test. The tool's name stays."""
    values = {value.lower() for value in (*finding.values, *finding.expected)}

    def blanked(match: re.Match[str]) -> str:
        word = match[0]
        if word.strip("`") == finding.tool:
            return word
        return _BLANK if word.strip("`#$").lower() in values or _PARTICULAR.search(word) else word

    return _BLANKS.sub(lambda _: next(letters), _WORD.sub(blanked, " ".join(text.split())))
