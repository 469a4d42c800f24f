"""What the guard would have done on a recorded run. It is shown each step's past, and nothing else."""

from collections.abc import Iterator

from msgspec.structs import replace

from rootstep.coverage import find_gaps
from rootstep.guard.decision import Decision
from rootstep.guard.watch import Watch
from rootstep.model import Declared, Run, Step
from rootstep.settings import Settings


def rehearse(run: Run, settings: Settings | None = None) -> Iterator[Decision]:
    """The calls that it would have held up. As in shadow mode, the run goes on as if it had not."""
    watch = Watch(_task_known_in_time(run), run.instructions, settings or Settings())
    lost = [gap.step for gap in find_gaps(run) if gap.hides and gap.kind != "unfinished"]
    anywhere, first_lost = None in lost, min((step for step in lost if step is not None), default=None)
    for step in run.steps:
        if not step.calls:
            watch.add(step)
            continue
        sees_all = not anywhere and (first_lost is None or step.number <= first_lost)
        for action in watch.add(_before_its_results(step)).actions:
            if not (action.by_user or step.history):
                decision = watch.decide(action, sees_all=sees_all)
                if not decision.allowed:
                    yield decision
        if step.results:
            watch.add(Step(step.number, step.id, "tool", results=step.results, history=step.history))


def _before_its_results(step: Step) -> Step:
    """The step without the results, and the later notes, that some sources join to a call."""
    message = step.message
    for result in step.results:
        message = message.replace(result.text, "", 1)
    declared = step.declared and Declared(step.declared.depends_on)
    return replace(step, message=message, results=(), declared=declared)


def _task_known_in_time(run: Run) -> str | None:
    """A reader takes the first user message for the task, even if calls came before it."""
    first_call = next((step.number for step in run.steps if step.calls), None)
    asked = next((step.number for step in run.steps if step.message == run.task), None)
    return None if first_call is not None and asked is not None and asked > first_call else run.task
