"""What to tell the agent at a fork."""

from collections.abc import Sequence

from rootstep.language import first_line, terms_of
from rootstep.links import link
from rootstep.model import Diagnosis, Run
from rootstep.replay.fork import Unreplayable
from rootstep.settings import Settings


def hint_for(run: Run, diagnosis: Diagnosis, step: int) -> str:
    """Describe the error that starts at the step, with the quotes that the agent has seen by then."""
    error = next((error for error in diagnosis.errors if error.origin == step), None)
    if error is None:
        did = first_line(run.by_number[step].text)
        return f"An earlier attempt failed after it did this next: {did}\nConsider whether that is right."
    seen = (quote for quote in error.evidence if quote.step is None or quote.step < step)
    lines = [f"An earlier attempt went wrong at the next step: {error.headline}."]
    lines += (f"You have already seen this: {quote.quote}" for quote in seen)
    return "\n".join([*lines, f"Advice: {error.hint}."] if error.hint else lines)


def twin_action(run: Run, twins: Sequence[Run], diagnosis: Diagnosis, step: int, settings: Settings) -> str:
    """Describe the closest twin's call in place of the step's: by the same tool, or its next write."""
    twin = next((twin for twin in twins if twin.id == diagnosis.twin), None)
    if twin is None:
        raise Unreplayable("no successful run of the same task was given")
    made = {call.text for earlier in run.steps if earlier.number < step for call in earlier.calls}
    tools = {call.name for call in run.by_number[step].calls}
    ahead = [a for a in link(twin, settings).actions if not (a.failed or a.by_user or a.call.text in made)]
    choices = [a for a in ahead if a.call.name in tools] or [a for a in ahead if a.changed_state]
    if not choices:
        return "A successful run of this task makes no further change."
    ours = {term for call in run.by_number[step].calls for term in terms_of(call.text)}
    nearest = max(choices, key=lambda action: len(action.terms & ours))
    return f"A successful run of this task makes this call: {nearest.call.text}"
