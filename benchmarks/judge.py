"""A model's accuracy on labelled runs, from blind answers that are kept in judge_answers.jsonl.

    python -m benchmarks.judge                     score the kept answers, with no call
    python -m benchmarks.judge --ask FOLDER        write the prompts, for a model that sees nothing else
    python -m benchmarks.judge --keep FOLDER       check its replies, and keep their steps and sureness
    python -m benchmarks.judge --patterns FOLDER   run `patterns` on its replies, which asks once more
    python -m benchmarks.judge --ship              refit the shipped calibration

The prompt was developed on the runs of `--development`, which are never reported or kept.
"""

import argparse
import json
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

import rootstep
from benchmarks.measuring import shared, skip
from rootstep.diagnosis import Analysis, analyse, conclude
from rootstep.diagnosis.ranking import Calibration, shipped_weights
from rootstep.evaluation.calibration import LabelledOpinion, fit, with_calibration
from rootstep.judge import Judge
from rootstep.model import Claim, Diagnosis, Evidence, Opinion, Run, RunnerUp
from rootstep.model.opinion import Missing

_SEED = "judge 1"
_DEVELOPMENT_SHARE, _REPORTED_SHARE = 0.26, 0.63
_SUCCESSES = {
    "tau2/airline_claude37sonnet.json.gz": 7,
    "tau2/retail_o4mini.json.gz": 7,
    "tau2/telecom_gpt41.json.gz": 6,
    "coding-unlabelled": 10,
}
_PATTERNS = "tau2/retail_gpt41.json.gz", 60
_CONTEXT_TOKENS = 200_000
_BATCH_PROMPTS, _BATCH_BYTES = 22, 1_200_000
_ANSWERS = Path(__file__).with_name("judge_answers.jsonl")
_MODEL = "frontier"
_FOLDS = 5


class Answer(Struct, omit_defaults=True):
    """What is kept of an opinion: all that a verdict depends on, and none of the words."""

    name: str
    step: int | None
    sureness: float = 0.0
    runners_up: tuple[tuple[int, float], ...] = ()
    cited: tuple[int | None, ...] = ()
    missing: Missing = "nothing"
    rejected_quotes: int = 0


class Case(NamedTuple):
    group: str
    set: str
    task: str
    run: Run
    step: int | None = None
    also: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """It gives away neither the run nor its set."""
        return _drawn(f"{self.group} {self.task} {self.run.id}")[:8]


def _drawn(text: str) -> str:
    return blake2b(f"{_SEED}:{text}".encode()).hexdigest()


def _hidden(run: Run) -> Run:
    return replace(run, outcome="unknown", score=None, failure=None, expected=None)


def cases(*, development: bool) -> Iterator[Case]:
    """Each set is split by a seeded draw. What is left over is asked about with its outcome hidden."""
    labels = map(json.loads, shared("runs/labelled-steps.jsonl").read_text("utf-8").splitlines())
    for name, rows in groupby(
        sorted(labels, key=lambda r: (r["set"], _drawn(r["task"]))), lambda r: r["set"]
    ):
        drawn = list(rows)
        first = round(len(drawn) * _DEVELOPMENT_SHARE)
        for place, row in enumerate(drawn[:first] if development else drawn[first:]):
            [run] = rootstep.read(shared("runs") / row["file"])
            case = Case("failed", name, row["task"], run, row["step"], tuple(row["also"]))
            if place >= round(len(drawn) * _REPORTED_SHARE):
                yield case._replace(group="hidden", run=_hidden(run))
                continue
            yield case
            if (run.failure or run.expected) and not development:
                yield case._replace(group="no reason", run=replace(run, failure=None, expected=None))
    for source, count in _SUCCESSES.items():
        good = {run.task_id or run.id: run for run in _drawn_runs(source, "succeeded")}
        for task, run in list(good.items())[slice(count, count + 2) if development else slice(count)]:
            yield Case("hidden", "successes", f"{source} {task}", _hidden(run))
    for run in () if development else _drawn_runs(_PATTERNS[0], "failed")[: _PATTERNS[1]]:
        yield Case("patterns", "tau2", str(run.task_id), run)


def _drawn_runs(source: str, outcome: str) -> list[Run]:
    runs = (run for run in rootstep.read(shared("runs") / source) if run.outcome == outcome)
    return sorted(runs, key=lambda run: _drawn(run.id))


def _relay(folder: Path, *name: str) -> str:
    return "command:" + shlex.join(
        [sys.executable, "-S", str(Path(__file__).with_name("relay.py")), str(folder), *name]
    )


def relayed(case: Case, folder: Path) -> Opinion:
    """Ask through `--model command:`, as a user would."""
    opinion = Judge(_relay(folder, case.name), cache=False, context_tokens=_CONTEXT_TOKENS).opinion(case.run)
    assert opinion is not None
    return opinion


def ask(chosen: Iterable[Case], folder: Path) -> None:
    """Write the prompts in batches. Two forms of one run never share a batch."""
    folder.mkdir(parents=True)
    number = 0
    for _, group in groupby(sorted(chosen, key=lambda c: (c.group, c.name)), lambda case: case.group):
        count, size = _BATCH_PROMPTS, 0
        for case in group:
            relayed(case, folder)
            prompt = folder / f"{case.name}.prompt.txt"
            count, size = count + 1, size + prompt.stat().st_size
            if count > _BATCH_PROMPTS or size > _BATCH_BYTES:
                number, count, size = number + 1, 1, prompt.stat().st_size
                (folder / f"{number:02}").mkdir()
            prompt.rename(folder / f"{number:02}" / prompt.name)


def collected(chosen: Iterable[Case], folder: Path) -> Iterator[Answer]:
    """Check each reply that is there."""
    for case in chosen:
        for reply in folder.glob(f"*/{case.name}.reply.json"):
            opinion = relayed(case, reply.parent)
            answer = Answer(case.name, opinion.step, rejected_quotes=opinion.rejected_quotes)
            if opinion.step is not None:
                claim, others = opinion.claims[0], tuple((r.step, r.sureness) for r in opinion.runners_up)
                cited = tuple(quote.step for quote in claim.evidence)
                answer = replace(
                    answer, sureness=opinion.sureness, runners_up=others, cited=cited, missing=claim.missing
                )
            yield answer


def restored(answer: Answer, run: Run) -> Opinion:
    """An opinion that gets the same verdict. A whole step stands in for each quote, which was checked."""
    opinion = Opinion(_MODEL, rejected_quotes=answer.rejected_quotes)
    if answer.step is None:
        return opinion
    given = (
        Evidence(None, run.task, "task")
        if run.task
        else Evidence(None, run.instructions or "", "instructions")
    )
    quotes = tuple(given if at is None else Evidence(at, run.by_number[at].text) for at in answer.cited)
    return replace(
        opinion,
        step=answer.step,
        sureness=answer.sureness,
        claims=(Claim("reason", answer.step, "", quotes, missing=answer.missing),),
        runners_up=tuple(RunnerUp(*other) for other in answer.runners_up),
    )


class Scored(NamedTuple):
    case: Case
    analysis: Analysis
    labelled: LabelledOpinion


def calibrated(scored: Iterable[Scored]) -> Calibration:
    """No run counts twice, and the runs for `patterns` have no labels."""
    used = [one.labelled for one in scored if one.case.group in ("failed", "hidden")]
    return fit(_MODEL, used, f"a frontier model's blind answers on {len(used)} public runs")


def cross_validated(scored: list[Scored]) -> Iterator[tuple[Scored, Diagnosis]]:
    """Each run's diagnosis under a calibration, and a threshold, that were fitted on other tasks."""
    for fold in range(_FOLDS):
        tested = {
            one.case.task for one in scored if int(_drawn(f"fold {one.case.task}"), 16) % _FOLDS == fold
        }
        weights = with_calibration(
            shipped_weights(), calibrated(s for s in scored if s.case.task not in tested)
        )
        for one in (one for one in scored if one.case.task in tested):
            yield one, conclude(one.analysis, weights, one.labelled.opinion)


def report(scored: list[Scored]) -> None:
    rows: dict[str, list[tuple[Scored, Diagnosis]]] = {}
    for one, diagnosis in cross_validated(scored):
        group, name = one.case.group, one.case.set
        titles = {"failed": [f"failed, {name}", "failed, all"], "no reason": [f"no reason, {name}"]}
        hidden = ["hidden, successes" if name == "successes" else "hidden, failures"] * (group == "hidden")
        for title in titles.get(group, hidden):
            rows.setdefault(title, []).append((one, diagnosis))
    print(f"{'':33}{'with the model':<52}keyless, whose weights have seen these runs")
    print(f"{'':26}runs   " + "exact  defensible  top 3  flagged  located  right   " * 2)
    for title, pairs in sorted(rows.items()):
        ours = _counts([(one.case, diagnosis) for one, diagnosis in pairs])
        print(
            f"{title:26}{len(pairs):4}   {ours}   {_counts([(s.case, s.labelled.keyless) for s, _ in pairs])}"
        )


def _counts(pairs: list[tuple[Case, Diagnosis]]) -> str:
    exact = [d.critical_step is not None and d.critical_step == case.step for case, d in pairs]
    defensible = sum(d.critical_step in (case.step, *case.also) for case, d in pairs if case.step is not None)
    top = sum(any(candidate.step == case.step for candidate in d.candidates) for case, d in pairs)
    flagged = sum(d.critical_step is not None for _, d in pairs)
    located = [right for right, (_, d) in zip(exact, pairs, strict=True) if d.verdict == "located"]
    return f"{sum(exact):5}  {defensible:10}  {top:5}  {flagged:7}  {len(located):7}  {sum(located):5}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ask", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--patterns", type=Path)
    parser.add_argument("--ship", action="store_true")
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    chosen = list(cases(development=options.development))
    if options.ask:
        ask(chosen, options.ask)
        return
    if options.patterns:
        runs = [f"--run={case.run.id}" for case in chosen if case.group == "patterns"]
        command = ["patterns", str(shared("runs") / _PATTERNS[0]), *runs, "--jobs=1", "--no-cache"]
        sys.exit(
            subprocess.call([sys.executable, "-m", "rootstep", *command, "--model", _relay(options.patterns)])
        )
    kept = b"" if options.development else _ANSWERS.read_bytes()
    answers = msgspec.json.Decoder(Answer).decode_lines(kept)
    if options.keep:
        answers += collected((case for case in chosen if case.group != "patterns"), options.keep)
    by_name, scored = {answer.name: answer for answer in answers}, []
    if not by_name:
        skip("no answers are kept: see --help")
    if options.keep and not options.development:
        _ANSWERS.write_bytes(msgspec.json.Encoder().encode_lines(by_name.values()))
    for case in (case for case in chosen if case.name in by_name):
        analysis = analyse(case.run)
        labelled = LabelledOpinion(restored(by_name[case.name], case.run), conclude(analysis), case.step)
        scored.append(Scored(case, analysis, labelled))
    report(scored)
    if options.ship:
        shipped = Path(rootstep.__file__).with_name("diagnosis") / "calibrations.json"
        shipped.write_bytes(msgspec.json.format(msgspec.json.encode([calibrated(scored)])) + b"\n")


if __name__ == "__main__":
    main()
