"""Reads outcomes as sources and people write them: words, booleans and scores."""

from collections.abc import Mapping

from rootstep.errors import RootstepError
from rootstep.model import Json, Outcome
from rootstep.model.fields import as_float, as_str

VERDICT_FIELDS = (
    "outcome",
    "success",
    "succeeded",
    "passed",
    "pass",
    "resolved",
    "correct",
    "is_correct",
    "ok",
)
ENDING_FIELDS = ("status", "result")
"""They may say only how the job ended, or what it gave, so any other field decides before them."""
SCORE_FIELDS = ("score", "reward")
EXIT_FIELDS = ("exit_code", "exit_status", "returncode", "return_code")
# Rewards are sums and products of floats, so a full one may fall short by a rounding error.
_ROUNDING = 1e-6
_SPELLINGS: dict[Outcome, str] = {
    "failed": "failed fail failure error errored incorrect wrong unresolved unsuccessful timeout timed_out "
    "crashed false no 失败",
    "succeeded": "succeeded success successful succeed passed pass correct resolved solved true yes 成功",
    # That a run ended says nothing of whether it was right.
    "unknown": "unknown completed complete finished done running none null nan n/a na -",
}
_WORDS = {word: outcome for outcome, words in _SPELLINGS.items() for word in words.split()}


def parse_outcome(value: Json) -> Outcome | None:
    """The outcome that a word or a boolean names, in any case. None if it names none."""
    word = str(value) if isinstance(value, bool) else as_str(value) or ""
    return _WORDS.get(word.strip().rstrip(".").lower())


def is_off_scale(score: float | None) -> bool:
    """Whether only the user can say if a score passes: 5 is the best of five, and poor out of a hundred."""
    return score is not None and not 0 <= score <= 1 + _ROUNDING


def score_outcome(score: float | None, pass_at: float | None = None) -> Outcome:
    """A score's outcome. With no pass mark, one from 0 to 1 must be full, and any other gives none."""
    if score is None or (pass_at is None and is_off_scale(score)):
        return "unknown"
    return "succeeded" if score >= (1 if pass_at is None else pass_at) - _ROUNDING else "failed"


def parse_verdict(outcome: Json, score: Json = None) -> tuple[Outcome, float | None]:
    """An outcome and its score. A word decides, or else the score, which may stand in the word's place."""
    number = as_float(score)
    number = as_float(outcome) if number is None else number
    return parse_outcome(outcome) or score_outcome(number), number


def recorded_verdict(record: Mapping[str, Json]) -> tuple[Outcome, float | None]:
    """The outcome and score that a run's own record gives, under any of their usual names."""
    verdicts = {name: parse_verdict(record[name]) for name in VERDICT_FIELDS if name in record}
    scores = (*(as_float(record.get(name)) for name in SCORE_FIELDS), *(n for _, n in verdicts.values()))
    score = next((number for number in scores if number is not None), None)
    said = {outcome: name for name, (outcome, _) in verdicts.items() if outcome != "unknown"}
    if len(said) > 1:
        raise RootstepError(
            f"`{said['failed']}` says that the run failed, and `{said['succeeded']}` does not"
        )
    if said or score is not None:
        return next(iter(said), score_outcome(score)), score
    endings = [parse_outcome(record.get(name)) for name in ENDING_FIELDS]
    if "failed" in endings or any(as_float(record.get(name)) for name in EXIT_FIELDS):
        return "failed", None
    return "succeeded" if "succeeded" in endings else "unknown", None
