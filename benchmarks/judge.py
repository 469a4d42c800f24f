"""A model's accuracy on labelled runs, from blind answers that are kept in judge_answers.jsonl.

    python -m benchmarks.judge                 score the kept answers, with no call
    python -m benchmarks.judge --ask FOLDER    write the prompts, for a model that sees nothing else
    python -m benchmarks.judge --keep FOLDER   check its replies, and keep their steps and sureness
    python -m benchmarks.judge --ship          refit the shipped calibration

The prompt was developed on the runs of `--development`, which are never reported or kept.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

import rootstep
from benchmarks.measuring import shared
from rootstep.judge import Judge
from rootstep.model import Opinion, Run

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
    return replace(run, outcome="unknown", score=None, failure=None)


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
            if run.failure and not development:
                yield case._replace(group="no reason", run=replace(run, failure=None))
    for source, count in _SUCCESSES.items():
        good = {run.task_id or run.id: run for run in _drawn_runs(source, "succeeded")}
        for task, run in list(good.items())[slice(count, count + 2) if development else slice(count)]:
            yield Case("hidden", "successes", f"{source} {task}", _hidden(run))
    for run in () if development else _drawn_runs(_PATTERNS[0], "failed")[: _PATTERNS[1]]:
        yield Case("patterns", "tau2", str(run.task_id), run)


def _drawn_runs(source: str, outcome: str) -> list[Run]:
    runs = (run for run in rootstep.read(shared("runs") / source) if run.outcome == outcome)
    return sorted(runs, key=lambda run: _drawn(run.id))


def relayed(case: Case, folder: Path) -> Opinion:
    """Ask through `--model command:`, as a user would."""
    command = shlex.join(
        [sys.executable, "-S", str(Path(__file__).with_name("relay.py")), str(folder), case.name]
    )
    opinion = Judge(f"command:{command}", cache=False, context_tokens=_CONTEXT_TOKENS).opinion(case.run)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ask", type=Path)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--ship", action="store_true")
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    chosen = list(cases(development=options.development))
    if options.ask:
        ask(chosen, options.ask)
        return


if __name__ == "__main__":
    main()
