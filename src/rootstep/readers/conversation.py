"""Collects a run's steps: numbers them, makes ids unique, and pairs each result with its call."""

from collections import OrderedDict, deque
from itertools import islice

from msgspec.structs import replace

from rootstep.model import Call, Gap, Json, Result, Run, Step
from rootstep.readers.limits import check_steps

_CALLS_COMPARED = 64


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
        self._open: OrderedDict[str, Call] = OrderedDict()
        """Each unanswered call of the latest batch as the source gave it, by our id."""
        self._namesakes: dict[str, deque[str]] = {}
        """For a source's id, our ids of the calls that had it in the last step to use it."""

    @property
    def next_number(self) -> int:
        return self.steps[-1].number + 1 if self.steps else 0

    @property
    def task(self) -> str | None:
        """The first thing that the user said."""
        return next((step.message for step in self.steps if step.role == "user" and step.message), None)

    def add(self, step: Step, number: int | None = None, tool: str | None = None) -> Step:
        """Append a step under the source's own number, or else the next one. `tool` gave its results."""
        check_steps(len(self.steps) + 1)
        number = self.next_number if number is None else number
        step = replace(
            step,
            number=number,
            id=self._step_ids.claim(step.id or f"s{number}", number),
            calls=self._register(step.calls, number) if step.calls else (),
            results=tuple(self._pair(result, tool) for result in step.results) if step.results else (),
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
            self._open[unique] = call
            self._namesakes[call.id].append(unique)
            registered.append(call if unique == call.id else replace(call, id=unique))
        return tuple(registered)

    def _pair(self, result: Result, tool: str | None) -> Result:
        # Ids are not dependable: some logs give every call the same one, and some give results none.
        if not result.call and self._open:
            named = (id for id, call in islice(self._open.items(), _CALLS_COMPARED) if call.name == tool)
            call = next(named, None) or next(iter(self._open))
            if len(namesakes := self._namesakes[self._open[call].id]) > 1:
                namesakes.remove(call)
        elif result.call and result.call in self._namesakes:
            namesakes = self._namesakes[result.call]
            call = namesakes.popleft() if len(namesakes) > 1 else namesakes[0]
        else:
            return result
        self._open.pop(call, None)
        return result if call == result.call else replace(result, call=call)
