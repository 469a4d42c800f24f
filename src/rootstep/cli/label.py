"""`rootstep label`: confirm or correct critical steps from the terminal."""

import re
import sys

import click

from rootstep.cli.batch_options import Batch, batch_of
from rootstep.cli.inputs import reads_runs
from rootstep.cli.output import warn
from rootstep.cli.reviewing import review_options, reviewing
from rootstep.counts import count
from rootstep.errors import RootstepError
from rootstep.model import Run, Step
from rootstep.reports import terminal
from rootstep.reports.text import one_line, plain
from rootstep.reports.transcript import excerpt, step_numbers, transcript
from rootstep.store import Store
from rootstep.workspace.review import WAITING, Review

_KEYS = """\
c confirm   NUMBER that step instead   x no fault   (a note may follow each of these)
v view the run   v NUMBER view a step whole   s skip   q quit"""
_NUMBER = re.compile(r"-?\d{1,18}")


@click.command("label")
@click.option("--confirm", is_flag=True, help="The diagnosis names the right step.")
@click.option("--step", type=int, metavar="N", help="This is the critical step.")
@click.option("--no-fault", is_flag=True, help="The run has no fault.")
@click.option("--remove", is_flag=True, help="Take your label of the run back.")
@click.option("--note", metavar="TEXT", help="Why. It is kept with the label.")
@review_options
@reads_runs
@batch_of
def command(
    batch: Batch,
    confirm: bool,
    step: int | None,
    no_fault: bool,
    remove: bool,
    note: str | None,
    labels: str | None,
    labeller: str | None,
) -> None:
    """Confirm or correct critical steps.

    It asks about each run that has no label, least certain first. With --confirm, --step, --no-fault or
    --remove it labels one run, and asks nothing.
    """
    answers = [a for a, given in (("c", confirm), (f"{step}", step is not None), ("x", no_fault)) if given]
    if len(answers) + remove > 1:
        raise click.UsageError("Give only one of --confirm, --step, --no-fault and --remove.")
    if note is not None and not answers:
        raise click.UsageError("--note needs --confirm, --step or --no-fault.")
    with reviewing(batch, labels, labeller) as review:
        if not batch.inputs.tally.runs:
            return
        keys = review.workspace.chosen() if batch.inputs.names else []
        if remove:
            _remove(review, _only(review.store, keys))
        elif answers:
            _answer(review, _only(review.store, keys), answers[0], note or "")
        else:
            _interview(review, keys or review.store.summaries.keys(WAITING))


def _only(store: Store, named: list[int]) -> int:
    key, *others = named or store.summaries.keys(limit=2)
    if others:
        raise click.UsageError("There are several runs: name one with --run.")
    return key


def _remove(review: Review, key: int) -> None:
    name = one_line(review.store.run(key).id)
    if all(label.labeller != review.labeller for label in review.store.labels(key)):
        raise RootstepError(f"{name} has no label by {review.labeller}")
    review.unlabel(key)
    click.echo(f"{name}: label removed from {plain(review.kept_in)}")


def _answer(review: Review, key: int, answer: str, note: str) -> None:
    """Save the label for an answer: `c`, `x`, or a step's number."""
    run, diagnosis = review.workspace.diagnosed(key)
    number = diagnosis.critical_step if answer == "c" else None
    if answer == "c" and number is None:
        raise RootstepError(
            "the diagnosis names no step to confirm; choose one, or say that there is no fault"
        )
    step = None if answer == "x" else _step(run, answer if number is None else f"{number}")
    review.label(key, step, note)
    said = f"step {step.number}" if step else "no fault"
    click.echo(f"{one_line(run.id)}: {said}, saved in {plain(review.kept_in)}")


def _step(run: Run, number: str) -> Step:
    if not _NUMBER.fullmatch(number):
        raise RootstepError(f"`{number}` is not a step's number")
    if step := run.by_number.get(int(number)):
        return step
    raise RootstepError(f"the run has no step {number}. {step_numbers(run)}")


def _interview(review: Review, keys: list[int]) -> None:
    for place, key in enumerate(keys, 1):
        run, diagnosis = review.workspace.diagnosed(key)
        click.secho(f"# {place:,} of {len(keys):,}\n", dim=True)
        click.echo(terminal.screen(run, diagnosis, terminal.screen_width()))
        click.secho(f"\n{_KEYS}", dim=True)
        goes_on = _ask(review, key, run)
        click.echo()
        if not goes_on:
            break
    waiting = review.store.summaries.count(WAITING)
    click.echo(f"{count(waiting, 'run')} left to label." if waiting else "Every run has a label.")
    for score in review.scores():
        if score.rate:
            runs = f"{score.hits:,} of {count(score.of, 'run')} {score.among}"
            click.echo(f"{score.title}: {score.rate.share:.0%} ({runs})")


def _ask(review: Review, key: int, run: Run) -> bool:
    """Ask until there is an answer, and return whether to go on."""
    while True:
        # Not `input`, which swallows a Ctrl-C that comes while it writes its prompt.
        click.echo("> ", nl=False)
        if not (line := sys.stdin.readline()):
            return False
        word, _, rest = line.strip().partition(" ")
        word, rest = word.lower(), rest.strip()
        try:
            if word in ("q", "s"):
                return word == "s"
            if word == "v" and rest:
                number = _step(run, rest).number
                click.echo(excerpt(run, [range(number, number + 1)]))
            elif word == "v":
                click.echo(transcript(run))
            elif word in ("c", "x") or _NUMBER.fullmatch(word):
                _answer(review, key, word, rest)
                return True
            else:
                problem = (
                    f"`{word}` is neither a step's number nor one of these keys" if word else "no answer"
                )
                warn(f"not saved: {problem}")
                click.echo(_KEYS)
        except RootstepError as error:
            warn(f"not saved: {error}" if word != "v" else str(error))
