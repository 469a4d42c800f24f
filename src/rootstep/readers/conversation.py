"""Collects a run's steps: numbers them, makes ids unique, and pairs each result with its call."""

from collections import OrderedDict, deque

from msgspec.structs import replace

from rootstep.model import Call, Gap, Json, Result, Run, Step
from rootstep.readers.limits import check_steps


class UniqueIds:
    """Hands out each id once. A repeat gets a mark that says where it is."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def claim(self, wanted: str, place: int) -> str:
        if wanted in self._uses:
            wanted = f"{wanted}@{place}"
        unique = wanted
        while unique in self._uses:
            unique = f"{wanted}.{self._uses[wanted]}"
            self._uses[wanted] += 1
        self._uses[unique] = 1
        return unique


class Conversation:
    """The steps and gaps of a run that is being read."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.gaps: list[Gap] = []
        self._step_ids = UniqueIds()
        self._call_ids = UniqueIds()
        self._open: OrderedDict[str, str] = OrderedDict()
        """Our id of each unanswered call of the latest batch, and the source's id for it."""
        self._namesakes: dict[str, deque[str]] = {}
        """For a source's id, our ids of the calls that had it in the last step to use it."""

    @property
    def next_number(self) -> int:
        return self.steps[-1].number + 1 if self.steps else 0

    @property
    def task(self) -> str | None:
        """The first thing that the user said."""
        return next((step.message for step in self.steps if step.role == "user" and step.message), None)

    def add(self, step: Step, number: int | None = None) -> Step:
        """Append a step under the source's own number, or else the next one."""
        check_steps(len(self.steps) + 1)
        number = self.next_number if number is None else number
        step = replace(
            step,
            number=number,
            id=self._step_ids.claim(step.id or f"s{number}", number),
            calls=self._register(step.calls, number) if step.calls else (),
            results=tuple(map(self._pair, step.results)) if step.results else (),
        )
        self.steps.append(step)
        return step

    def as_run(self, id: str, source: str, task: str | None = None, **fields: Json) -> Run:
        """The run of these steps and gaps, with its other fields. The task is by default `self.task`."""
        return Run(id, source, tuple(self.steps), task=task or self.task, gaps=tuple(self.gaps), **fields)

    def _register(self, calls: tuple[Call, ...], number: int) -> tuple[Call, ...]:
        self._open.clear()
        self._namesakes.update((call.id, deque()) for call in calls)
        registered = []
        for call in calls:
            unique = self._call_ids.claim(call.id or f"c{number}", number)
            self._open[unique] = call.id
            self._namesakes[call.id].append(unique)
            registered.append(call if unique == call.id else replace(call, id=unique))
        return tuple(registered)

    def _pair(self, result: Result) -> Result:
        # Ids are not dependable: some logs give every call the same one, and some give results none.
        theirs = result.call or next(iter(self._open.values()), None)
        if theirs is None or theirs not in self._namesakes:
            return result
        namesakes = self._namesakes[theirs]
        call = namesakes.popleft() if len(namesakes) > 1 else namesakes[0]
        self._open.pop(call, None)
        return result if call == result.call else replace(result, call=call)
