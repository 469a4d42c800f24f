"""Counts what a judge spends, against its cap."""

from dataclasses import dataclass

from rootstep.model import Usage as Usage


@dataclass
class Meter:
    max_tokens: int | None
    spent: Usage = Usage()  # noqa: RUF009 - frozen
    cached_calls: int = 0
    reserved_tokens: int = 0
    """The most that the calls under way can cost."""

    def allows(self, wanted: int) -> int:
        """How many of the wanted tokens the cap has room for."""
        if self.max_tokens is None:
            return wanted
        used = self.spent.input_tokens + self.spent.output_tokens + self.reserved_tokens
        return min(wanted, self.max_tokens - used)
