"""Weighs a model's opinion: its claims as findings, and how far its choice of step can be trusted."""

import dataclasses
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import msgspec
from msgspec.structs import replace

from rootstep.coverage import hiding
from rootstep.diagnosis.analysis import Analysis
from rootstep.diagnosis.ranking import Calibration, Weights, log_odds
from rootstep.model import Claim, Diagnosis, Evidence, Finding, Gap, Judgement, Opinion, Run

_CAVEATS = ("event_limit", "unreadable_content")
"""As for the rules, these gaps answer only a claim that something is absent."""
_PLACEHOLDER = re.compile(r"\[[a-z-]+#\d+\]")


def with_claims(analysis: Analysis, opinion: Opinion) -> Analysis:
    """A copy with the model's findings, less those that rest on absence where a gap could hide the answer."""
    joined = dataclasses.replace(analysis, findings=[*analysis.findings], withheld=[*analysis.withheld])
    for index, claim in enumerate(opinion.claims):
        finding = Finding(
            claim.kind,
            claim.step,
            claim.headline,
            claim.evidence,
            claim.conflict,
            claim.fault,
            subject=f"claim {index}",
            hint=claim.instead,
            source="model",
            repaired_at=claim.repaired_at,
            impact=claim.impact,
            absence=claim.missing != "nothing",
        )
        if gap := _hiding_absence(analysis, claim):
            joined.withheld.append((finding, gap))
        else:
            joined.findings.append(finding)
    return joined


def held_to(run: Run, opinion: Opinion) -> Opinion:
    """The opinion without any quote, claim or step that this run does not hold."""
    checked = (replace(claim, evidence=tuple(_quoted(run, claim.evidence))) for claim in opinion.claims)
    claims = tuple(claim for claim in checked if claim.evidence and claim.step in run.by_number)
    if run.outcome == "succeeded" or not claims or claims[0].step != opinion.step:
        return replace(opinion, claims=claims, step=None, runners_up=(), cause=None)
    others = tuple(other for other in opinion.runners_up if other.step in run.by_number)
    return replace(opinion, claims=claims, runners_up=others)


def answering_gap(analysis: Analysis, claim: Claim) -> Gap | None:
    """A gap that could answer a claim: where it looks for something, in what it quotes, or a lost repair."""
    lost = [gap for gap in analysis.coverage.gaps if gap.kind not in _CAVEATS and gap.step is not None]
    cited = (hiding(lost, quote.step, quote.step) for quote in claim.evidence if quote.step is not None)
    repair = hiding(lost, claim.step, None) if analysis.run.outcome == "unknown" else None
    return _hiding_absence(analysis, claim) or next(filter(None, cited), repair)


def grounds_of(opinion: Opinion, keyless: Diagnosis) -> dict[str, float]:
    """What a calibration weighs, for an opinion that names a step."""
    found = any(error.origin == opinion.step and error.state == "persistent" for error in keyless.errors)
    return {
        "base": 1.0,
        "sureness": log_odds(opinion.sureness),
        "quotes_failed": float(opinion.rejected_quotes > 0),
        "rules_agree": float(found or keyless.critical_step == opinion.step),
        "outcome_unknown": float(keyless.outcome != "failed"),
    }


def calibration_for(opinion: Opinion, weights: Weights) -> Calibration | None:
    """The model's own calibration, or else the one that the user named. None if it was never measured."""
    known = {(c.name, c.strategy): c for c in (*shipped_calibrations(), *weights.model_calibrations)}
    own, named = ((name or "", opinion.strategy) for name in (opinion.model, opinion.measured_as))
    return known.get(own) or known.get(named)


@cache
def shipped_calibrations() -> tuple[Calibration, ...]:
    shipped = files(__package__).joinpath("calibrations.json").read_bytes()
    return msgspec.json.decode(shipped, type=tuple[Calibration, ...])


def judgement_of(opinion: Opinion, keyless: Diagnosis, calibration: Calibration | None) -> Judgement:
    """What a diagnosis tells of the opinion behind it."""
    chose = opinion.step is not None
    return Judgement(
        opinion.model,
        opinion.strategy,
        opinion.step,
        keyless.critical_step,
        opinion.claims[0].instead if chose else "",
        **msgspec.structs.asdict(opinion.usage),
        rejected_quotes=opinion.rejected_quotes,
        sureness=opinion.sureness if chose else None,
        calibration=calibration.rests_on if calibration else None,
        pattern=opinion.pattern if chose else "",
        cause=opinion.cause,
        questions=opinion.questions,
        answered=opinion.answered,
    )


def _hiding_absence(analysis: Analysis, claim: Claim) -> Gap | None:
    span = (claim.step, None) if claim.missing == "later" else (None, claim.step)
    return None if claim.missing == "nothing" else hiding(analysis.coverage.gaps, *span)


def _quoted(run: Run, evidence: tuple[Evidence, ...]) -> Iterator[Evidence]:
    """The model read the run redacted. If ours is not, a quote shrinks to its longest part with no secret."""
    for quote in evidence:
        if quote.step is None:
            text = (run.task if quote.part == "task" else run.instructions) or ""
        else:
            text = run.by_number[quote.step].text if quote.step in run.by_number else ""
        pieces = (piece.strip() for piece in (quote.quote, *_PLACEHOLDER.split(quote.quote)))
        if longest := max((piece for piece in pieces if piece in text), key=len, default=""):
            yield replace(quote, quote=longest)
