"""Compiles and evaluates a check's condition, in the Common Expression Language.

CEL has no statements, no recursion and no way out to the machine, so a condition always ends and changes
nothing.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from rootstep.errors import needs_extra

VARIABLES = ("tool", "args", "calls", "user", "approved", "answer", "task", "now")
FUNCTIONS = ("record", "seen", "last")

_LONGEST_CHARS = 2000
_BUILT_IN = re.compile(
    r"size|contains|(starts|ends)With|matches|u?int|double|string|bytes|timestamp|duration|type|get[A-Z]\w+"
)
_ADDED = ("min", "max", "sum", "lowerAscii", "upperAscii", "split", "trim", "substring", "distinct")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\(\s*(\w+)\s*,")


class Unverifiable(Exception):
    """A condition has no answer on these values. The message says why."""


class Condition:
    """Raises `ValueError` for a mistake that shows without any run."""

    def __init__(self, text: str) -> None:
        import logging

        with needs_extra("checks"):
            import cel

        if len(text) > _LONGEST_CHARS:
            raise ValueError(f"it is longer than {_LONGEST_CHARS:,} characters")
        try:
            self._program = cel.compile(text)
        except ValueError as error:
            place = re.search(r"<input>:(\d+):(\d+): (.*?)( expecting |\n|$)", str(error))
            raise ValueError(
                f"at {place[1]}:{place[2]} of it, {place[3]}" if place else "it is not CEL"
            ) from None
        variables = set(self._program.variables()).difference(_BOUND.findall(text))
        functions = {
            name for name in self._program.functions() if name.isalnum() and not _BUILT_IN.fullmatch(name)
        }
        for used, known in ((variables, {*VARIABLES}), (functions, {*FUNCTIONS, *_ADDED})):
            if unknown := sorted(used - known):
                raise ValueError(f"`{unknown[0]}` is none of {', '.join(sorted(known))}")
        self.uses = frozenset(variables | functions)
        # It logs each error of a function that it also raises.
        logging.getLogger("cel").disabled = True

    def holds(self, values: Mapping[str, Any], functions: Mapping[str, Callable[..., Any]]) -> bool:
        import cel
        from cel.stdlib import STDLIB_FUNCTIONS

        added = {name: STDLIB_FUNCTIONS[name] for name in _ADDED if name in self.uses}
        try:
            answer = self._program.execute(cel.Context(dict(values), {**added, **functions}))
        except KeyError as error:
            raise Unverifiable(f"it finds no `{error.args[0]}`") from None
        except Exception as error:
            raise Unverifiable(str(error).partition(". ")[0][:120]) from None
        if not isinstance(answer, bool):
            raise Unverifiable("it gives neither true nor false")
        return answer


condition_of = lru_cache(maxsize=256)(Condition)
