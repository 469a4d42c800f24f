"""Many runs at once: their patterns, and which runs stand behind each bar of a chart."""

from collections.abc import Iterable, Iterator, Mapping

from rootstep.insights.facts import Example, RunFacts
from rootstep.insights.patterns import Pattern, find_patterns

FACETS = ("cause", "phase", "kind", "fault", "gap")


def worded_by_model(batch: Iterable[RunFacts]) -> set[str]:
    """The keys of the causes whose names are a model's words."""
    failures = (facts.failure for facts in batch if facts.failure)
    return {each.cause.key for each in failures if each.cause.from_model or each.example.by_model}


class Overview:
    def __init__(self, batch: Mapping[str, RunFacts]) -> None:
        """`batch` holds each run's facts under its name."""
        self.batch = batch
        self.found = find_patterns(batch.values())
        self._names = {(facts.source, facts.run): name for name, facts in batch.items()}
        patterns = (*self.found.patterns, *self.found.unexplained)
        self.by_model = worded_by_model(batch.values())
        self._patterns = {cause: pattern for pattern in patterns for cause in pattern.keys}

    def name_of(self, example: Example) -> str:
        return self._names[example.source, example.run]

    def pattern_of(self, cause: str) -> Pattern | None:
        return self._patterns.get(cause)

    def facets(self, name: str) -> Iterator[tuple[str, str]]:
        """Each bar that counts the run."""
        facts = self.batch[name]
        if facts.is_replay:
            return
        yield from (("gap", kind) for kind in facts.gaps)
        if failure := facts.failure:
            yield "cause", self._patterns[failure.cause.key].key
            yield "kind", failure.cause.kind
            yield "fault", failure.cause.fault or "unknown"
            yield from (("phase", phase) for phase in failure.phases)
