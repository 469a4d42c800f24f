"""Whether a value that nothing supplied could have been worked out or meant, and so is no slip."""

from functools import lru_cache, partial
from string import ascii_lowercase

from rootstep.language import is_number, numbers_in, terms_of, user_says, words_of
from rootstep.links import Action, Links

_UNIT_FACTORS = (7, 12, 24, 60, 100, 1000, 1024, 3600, 10_000, 60_000, 86_400, 1_000_000, 1024**2)
_RECENT_STEPS = 12


class Derivations:
    """Each question is about what the run held when the number was first said."""

    def __init__(self, links: Links) -> None:
        self._links = links
        self._numbers_before = lru_cache(maxsize=1)(partial(_recent_numbers, links))

    def explains(self, value: str) -> bool:
        return self.is_sum(value) or self.is_asked_for(value)

    def is_sum(self, value: str) -> bool:
        """Whether it is a sum, difference or small multiple of numbers just seen, or the next in a count."""
        if not is_number(value):
            return False
        target, numbers = float(value), self._numbers_before(self._links.first[value])
        if not user_says.COUNTS_ON.isdisjoint(self._links.task_terms) and {target - 1, target + 1} & numbers:
            return True
        recent = self._links.nodes[
            max(0, self._links.first[value] - _RECENT_STEPS) : self._links.first[value] + 1
        ]
        times = (str(n) for n in range(2, 10) if round(target / n, 6) in numbers)
        if any(n in node.seen or n in node.prose_terms for n in times for node in recent):
            return True
        return any(round(target - n, 6) in numbers or round(target + n, 6) in numbers for n in numbers if n)

    def is_multiple(self, value: str) -> bool:
        """Whether it is a few times a figure just seen or in the prompt. The count is seldom in digits."""
        if not is_number(value):
            return False
        rates = {float(term) for term in numbers_in(self._prompt_terms()) if len(term) > 1}
        rates |= self._numbers_before(self._links.first[value])
        return any(round(float(value) / times, 6) in rates for times in range(2, 10))

    def is_in_prompt(self, term: str) -> bool:
        return term in self._prompt_terms()

    def _prompt_terms(self) -> frozenset[str]:
        """The terms of the instructions, whether the run has them apart or as its first step."""
        first = (node.seen for node in self._links.nodes[:1] if node.step.role == "system")
        return terms_of(self._links.run.instructions or "").union(*first)

    def is_asked_for(self, value: str) -> bool:
        """Whether the request gives it in another unit or in words, or asks for a change such as "half"."""
        _, terms = self._request_before(self._links.first[value])
        if not user_says.ASKS_FOR_A_CHANGE.isdisjoint(terms) or self.is_share(value):
            return True
        return is_number(value) and any(is_converted(given, value) for given in numbers_in(terms))

    def is_share(self, value: str) -> bool:
        """Whether the request asks for a part, so that even the user's own figure is not the one meant."""
        return user_says.SHARE.search(self._request_before(self._links.first[value])[0]) is not None

    def _request_before(self, position: int) -> tuple[str, frozenset[str]]:
        links = self._links
        recent = reversed(links.nodes[max(0, position - _RECENT_STEPS) : position])
        node = next((node for node in recent if node.step.role == "user"), None)
        return (node.step.text, node.seen) if node else (links.run.task or "", links.task_terms)


def _recent_numbers(links: Links, position: int) -> set[float]:
    recent = links.nodes[max(0, position - _RECENT_STEPS) : position]
    return {float(term) for node in recent for term in numbers_in(node.seen) if len(term) > 1}


def respells(links: Links, value: str) -> bool:
    """Whether an id is a long number that the user gave, with the prefix that such ids have."""
    number = value.lstrip(ascii_lowercase + "-_")
    source = (
        links.observed.get(number, links.first[value]) if number.isdecimal() and len(number) > 4 else None
    )
    return source is not None and source < links.first[value] and not links.is_coined(number)


def edits(write: Action, reader: Action) -> bool:
    """Whether a write changes the very file or setting that was read, where a copy would change nothing."""
    nouns = words_of(reader.tool)[1:]
    sets_it = bool(nouns) and nouns == words_of(write.tool)[1:] and reader.terms <= write.terms
    return sets_it or rewrites_file(write, reader)


def rewrites_file(write: Action, reader: Action) -> bool:
    return not write.files.isdisjoint(reader.reads | reader.writes)


def is_converted(one: str, other: str) -> bool:
    """Whether two numbers could be one quantity in two units."""
    low, high = sorted((float(one), float(other)))
    return low > 0 and round(high / low, 6) in _UNIT_FACTORS
