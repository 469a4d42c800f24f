"""Holds a model's claims to the run: a quote counts only if it stands where the model says it does."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from rootstep.errors import RootstepError
from rootstep.judge.replies import Citation, DirectReply, Seen, SeenAnswer, parse
from rootstep.judge.views import failure_text
from rootstep.model import Claim, Conflict, Evidence, Fault, Opinion, Run, RunnerUp, Step
from rootstep.model.opinion import KINDS
from rootstep.redaction import Redactor, redact_run
from rootstep.settings import Settings

_LEAST_BYTES = 4
"""Any text holds a letter or two, so a shorter quote proves nothing, unless it is all that the step says."""
_QUOTE_CHARS = 300
_SENTENCE_CHARS = 500
_MOST_EVIDENCE = 3
_RUNNERS_UP = 2
_FAULTS: dict[str, Fault] = {"user": "user", "task": "user", "environment": "environment"}
_PLAIN_MARKS = str.maketrans("‘’“”", "''\"\"")


def opinion_from(
    run: Run,
    reply: str | Mapping[str, Any],
    model: str,
    settings: Settings | None = None,
    questions: Mapping[str, str] | None = None,
) -> tuple[Opinion, list[str]]:
    """Check a `DirectReply` that someone else wrote, and say why each false citation was rejected."""
    try:
        parsed = parse(reply if isinstance(reply, str) else json.dumps(reply), DirectReply)
    except ValueError as error:
        raise RootstepError(f"the opinion is not in the form asked for: {error}") from None
    checker = Checker(run, settings, questions)
    return checker.finish(checker.opinion(parsed), model, "direct"), checker.rejected


class Checker:
    """Checks the replies about one run, and notes the citations that fail."""

    def __init__(self, run: Run, settings: Settings | None, questions: Mapping[str, str] | None) -> None:
        redaction = replace((settings or Settings()).redaction, enabled=True)
        self.run = redact_run(run, redaction)
        """What a model may see, whatever the settings say."""
        self.redacted = Redactor(redaction).text
        self.questions = {name: self.redacted(text) for name, text in (questions or {}).items()}
        self.rejected: list[str] = []
        self._callers = {call.id: step for step in self.run.steps for call in step.calls}
        self._answers: dict[str, Claim | None] = {}

    def opinion(self, reply: DirectReply) -> Opinion:
        """The reply's critical step and repaired errors. Its answers are noted for `finish`."""
        self.note_answers(reply.answers)
        critical = self.claim(reply.critical) if reply.critical else None
        repairs = ((self.claim(seen), seen.repair) for seen in reply.repaired)
        others = tuple(filter(None, (self.with_repair(claim, at) for claim, at in repairs if claim and at)))
        if critical is None or self.run.outcome == "succeeded":
            return Opinion("", claims=others)
        steps: dict[int, RunnerUp] = {}
        for other in reply.runners_up:
            if (step := self._blamed(other.step)) and (at := step.number) != critical.step:
                steps.setdefault(at, RunnerUp(at, _chance(other.sureness), self.words(other.why)))
        sureness, runners_up = _chance(reply.sureness), tuple(steps.values())[:_RUNNERS_UP]
        claims, pattern = (critical, *others), self.words(reply.pattern)
        return Opinion("", "", critical.step, sureness, claims, runners_up, pattern)

    def note_answers(self, answers: Iterable[SeenAnswer]) -> None:
        """A yes from any piece of the run stands. One without a real quote is no answer."""
        for answer in (answer for answer in answers if answer.question in self.questions):
            if answer.yes is None:
                self._answers.setdefault(answer.question, None)
            elif claim := self.claim(answer.yes):
                self._answers[answer.question] = replace(claim, kind=answer.question)

    def finish(self, opinion: Opinion, model: str, strategy: str) -> Opinion:
        """The opinion with the answers to the user's questions, and with what the checks found."""
        unanswered = (name for name in self.questions if name not in self._answers)
        warnings = (*opinion.warnings, *(f"the model gave no checked answer to `{q}`" for q in unanswered))
        claims = (*opinion.claims, *filter(None, self._answers.values()))
        opinion = replace(opinion, model=model, strategy=strategy, outcome=self.run.outcome, claims=claims)
        rejected = len(self.rejected)
        return replace(opinion, questions=(*self._answers,), rejected_quotes=rejected, warnings=warnings)

    def claim(self, seen: Seen) -> Claim | None:
        """An error stands on a real quote from a step that can be at fault. Other false quotes go."""
        step = self._blamed(seen.step)
        if step is None:
            self._reject(seen, "only a step of this request can be at fault, and not the system prompt")
        if step is None or (wrong := self.quote(Citation(seen.step, seen.quote))) is None:
            return None
        shown = [quote for quote in self.quotes(seen.evidence) if quote != wrong][:_MOST_EVIDENCE]
        kind = seen.kind if seen.kind in KINDS else "reason"
        headline, instead = self.words(seen.problem).rstrip(".") or KINDS[kind], self.words(seen.instead)
        conflict: Conflict = "environment" if kind == "environment" else self._conflict(step, shown)
        fault = _FAULTS.get(kind, "user" if step.role == "user" else "agent")
        return Claim(kind, step.number, headline, (wrong, *shown), conflict, fault, instead, seen.missing)

    def with_repair(self, claim: Claim, citation: Citation) -> Claim | None:
        """The claim as repaired, if a later step holds the quote."""
        if citation.step is None or citation.step <= claim.step:
            self._reject(citation, "a repair must come after its error")
        elif repair := self.quote(citation):
            evidence = (*claim.evidence, replace(repair, note="the repair"))
            return replace(claim, evidence=evidence, impact="none", repaired_at=repair.step)
        return None

    def quotes(self, citations: Iterable[Citation]) -> list[Evidence]:
        """The real ones. What is said of the failure is true as well, but is no part of the run."""
        failure = failure_text(self.run)
        in_run = (c for c in citations if c.step is not None or not _verbatim(c.quote, failure))
        return list(dict.fromkeys(filter(None, map(self.quote, in_run))))

    def quote(self, citation: Citation) -> Evidence | None:
        run, number = self.run, citation.step
        texts: list[tuple[int | None, str | None, str]] = []
        if number is None:  # The task and the rules may also stand among the first steps.
            texts += [(None, "task", run.task or ""), (None, "instructions", run.instructions or "")]
            texts += [(s.number, None, s.text) for s in run.steps[:4] if s.role in ("system", "user")]
        elif number in run.by_number:
            texts.append((number, None, run.by_number[number].text))
        for number, part, text in texts:
            if quote := _verbatim(citation.quote, text):
                return Evidence(number, quote, part)
        holder = next((step for step in run.steps if _verbatim(citation.quote, step.text)), None)
        why = f"it stands in step {holder.number}" if holder else "no step says this, or it is too short"
        self._reject(citation, why)
        return None

    def words(self, text: str) -> str:
        """A model's own words: redacted, on one line, and of a length that a report can hold."""
        said = " ".join(self.redacted(text).split())
        return said if len(said) <= _SENTENCE_CHARS else f"{said[:_SENTENCE_CHARS].rsplit(' ', 1)[0]}…"

    def _reject(self, cited: Citation | Seen, why: str) -> None:
        place = "the task" if cited.step is None else f"step {cited.step}"
        self.rejected.append(f'{place}, "{self.words(cited.quote)}": {why}')

    def _blamed(self, number: int) -> Step | None:
        """For a result, the step that made the call. The rules and earlier requests are never at fault."""
        step = self.run.by_number.get(number)
        if step and step.role == "tool":
            step = next((self._callers[r.call] for r in step.results if r.call in self._callers), step)
        return None if step is None or step.history or step.role == "system" else step

    def _conflict(self, step: Step, shown: list[Evidence]) -> Conflict:
        at = shown[0].step if shown else None
        is_given = at is None or self.run.by_number[at].role in ("system", "user")
        return "self" if at == step.number else "task" if is_given else "history"


def _chance(sureness: float) -> float:
    """Some models answer in percent. Anything else off the scale says nothing."""
    chance = sureness / 100 if sureness > 1 else sureness
    return chance if 0 <= chance <= 1 else 0.0


def _verbatim(quote: str, text: str) -> str | None:
    """The passage as the text spells it. White space and the curl of quotation marks may differ."""
    quote = quote.strip()
    if len("".join(quote.split()).encode()) < _LEAST_BYTES and quote != text.strip():
        return None
    if quote not in text:
        words, plain = quote.translate(_PLAIN_MARKS).split(), text.translate(_PLAIN_MARKS)
        is_there = " ".join(words) in " ".join(plain.split())
        found = re.search(r"\s+".join(map(re.escape, words)), plain) if is_there else None
        quote = text[found.start() : found.end()] if found else ""
    return (quote if len(quote) <= _QUOTE_CHARS else quote[:_QUOTE_CHARS].rsplit(" ", 1)[0]) or None
