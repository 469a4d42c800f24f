"""Tests a diagnosis: forks the run before each candidate, and goes on with and without a correction."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace as changed
from itertools import product

from msgspec.structs import replace

from rootstep.diagnosis import Weights, diagnose
from rootstep.errors import RootstepError
from rootstep.insights.intervals import wilson_interval
from rootstep.model import Gap, Run, Step
from rootstep.readers.conversation import Conversation
from rootstep.redaction import Redactor, redact_run
from rootstep.replay.corrections import hint_for, twin_action
from rootstep.replay.fork import Fork, Unreplayable, prefix_of
from rootstep.replay.originals import count_placeholders, unredacted
from rootstep.replay.results import Arm, Experiment, Verification, best_supported, weigh
from rootstep.replay.trials import Agent, Trial, run_trial
from rootstep.settings import Settings, load_settings

HINT, TWIN = "hint", "twin"
_LONGEST_S = 24 * 3600


def verify(
    run: Run,
    agent: Agent,
    *,
    steps: Sequence[int] = (),
    candidates: int = 3,
    correction: str = HINT,
    trials: int = 10,
    timeout_s: float = 300,
    sandbox: bool = False,
    twins: Sequence[Run] = (),
    settings: Settings | None = None,
    weights: Weights | None = None,
    on_replay: Callable[[Run], object] = lambda replay: None,
) -> Verification:
    """Find out which step's correction rescues a run.

    Args:
        agent: Takes a `Fork`, continues from it, and returns whether the run succeeded.
        steps: The steps to test. By default, the diagnosis's first `candidates`.
        correction: `hint` for the diagnosis's own, `twin` for a twin's action, or else the text itself.
        trials: For each step, this many with the correction and as many without.
        sandbox: Your word that the agent's tools can do no harm, so that those that write may run.
        on_replay: Gets each trial as a redacted run whose `replay_of` is this one.
    """
    if trials < 1 or candidates < 1 or not 0 < timeout_s <= _LONGEST_S or not correction.strip():
        raise RootstepError("a replay needs a trial, a candidate, a correction and a timeout of up to a day")
    settings = settings or load_settings()
    original, run = unredacted(run, settings.redaction), redact_run(run, settings.redaction)
    diagnosis = diagnose(run, twins=twins, settings=settings, weights=weights)
    ranking = [candidate.step for candidate in diagnosis.candidates]
    chosen = list(dict.fromkeys(steps)) or ranking[:candidates]
    experiments, placeholders, problems = [], False, dict[str, None]()

    def keep(replay: Run) -> None:
        # Redacted as one run, so a secret known from the prefix is also found bare in a crash's message.
        replay = redact_run(replay, settings.redaction)
        problems.update(dict.fromkeys(gap.reason for gap in replay.gaps))
        on_replay(replay)

    for step in chosen:
        redacted = Redactor(settings.redaction).text
        try:
            prefix, fork_step = prefix_of(original, step)
            if correction == TWIN:
                text = twin_action(run, twins, diagnosis, fork_step, settings)
            else:
                text = hint_for(run, diagnosis, step) if correction == HINT else correction
        except Unreplayable as refusal:
            experiments.append(Experiment(step, "refused", redacted(str(refusal))))
        else:
            hidden = count_placeholders(prefix) > 0
            placeholders |= hidden
            fork = Fork(prefix, fork_step, text, sandbox=sandbox, placeholders=hidden, tools=settings.tools)
            arms = _compare(agent, fork, trials, timeout_s, keep)
            experiments.append(weigh(step, redacted(text), *arms, len(chosen)))
    return Verification(
        run=run.id,
        source=run.source,
        supported_step=best_supported(experiments, ranking),
        experiments=tuple(experiments),
        placeholders=placeholders,
        problems=tuple(problems),
    )


def _compare(
    agent: Agent, fork: Fork, trials: int, timeout_s: float, keep: Callable[[Run], None]
) -> tuple[Arm, Arm]:
    """Run both arms' trials in turns, so that a model or a service that drifts affects both alike."""
    batch = os.urandom(3).hex()  # Verifying again adds replays, and replaces none.
    arms: dict[str, Counter[str]] = {"corrected": Counter(), "control": Counter()}
    for number, (name, counts) in product(range(trials), arms.items()):
        own = changed(fork, trial=number, correction=fork.correction if name == "corrected" else None)
        trial = run_trial(agent, own, timeout_s)
        counts[trial.ending] += 1
        refused = sum(result.status == "refused" for done in trial.steps for result in done.results)
        counts["refused_writes"] += 0 if fork.sandbox else refused
        keep(replace(_replay(own, trial), id=f"{fork.prefix.id}~{fork.step}-{name}-{number}-{batch}"))
    return _arm(arms["corrected"]), _arm(arms["control"])


def _arm(counts: Counter[str]) -> Arm:
    counted = counts["succeeded"] + counts["failed"]
    return Arm(**counts, rate=wilson_interval(counts["succeeded"] / counted, counted) if counted else None)


def _replay(fork: Fork, trial: Trial) -> Run:
    prefix, conversation = fork.prefix, Conversation()
    for step in prefix.steps:
        conversation.add(step, step.number)
    told = [Step(0, "", "user", fork.correction, kind="correction")] if fork.correction else []
    for number, step in enumerate([*told, *trial.steps], fork.step):
        conversation.add(replace(step, id="", declared=None), number)
    replay = replace(prefix, steps=tuple(conversation.steps), replay_of=prefix.id)
    if trial.ending in ("succeeded", "failed"):
        return replace(replay, outcome=trial.ending)
    reason = f"a trial {trial.ending.replace('_', ' ')}: {trial.detail}"
    return replace(replay, gaps=(Gap("unfinished", conversation.next_number, reason=reason),))
