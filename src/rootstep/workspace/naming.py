"""Runs as people name them: by id, by the start of it, as #20 in a session, or as FILE#ID."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from rootstep.errors import RootstepError
from rootstep.readers.logs.session import request_number

_CHOICES_LISTED = 10


class Named(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def source(self) -> str: ...


N = TypeVar("N", bound=Named)


def may_name(names: Sequence[str], id: str) -> bool:
    """Whether a run with this id could be meant. Only all such runs together settle which are."""
    return any(
        id.startswith(start) or _is_exactly(start, id) for name in names for _, start in readings(name)
    )


def named(names: Sequence[str], runs: Sequence[N], noun: str, say: Callable[[str], None]) -> list[N]:
    """The runs that the names mean, in their own order. Each name must mean exactly one."""
    meant = {(run.source, run.id) for run in (_one(name, runs, noun, say) for name in dict.fromkeys(names))}
    return [run for run in runs if (run.source, run.id) in meant]


def choices(runs: Sequence[Named]) -> str:
    """The names that tell these runs apart, on a line each."""
    unique = len({run.id for run in runs}) == len(runs)
    lines = [run.id if unique else f"{run.source}#{run.id}" for run in runs[:_CHOICES_LISTED]]
    more = [f"and {len(runs) - len(lines):,} more"] if len(runs) > len(lines) else []
    return "".join(f"\n  {' '.join(line.split())}" for line in lines + more)


def readings(name: str) -> Iterator[tuple[str | None, str]]:
    """Each way to take the name as a file and the start of an id. Either of them may hold a `#`."""
    yield None, name
    yield from ((name[:place], name[place + 1 :]) for place, mark in enumerate(name) if mark == "#")


def _is_exactly(name: str, id: str) -> bool:
    """Whether the name is the id, or a request's number after the start of its session's id, if any."""
    session, mark, number = name.rpartition("#")
    return name == id or (bool(mark) and id.startswith(session) and number == request_number(id))


def _one(name: str, runs: Sequence[N], noun: str, say: Callable[[str], None]) -> N:
    fits = [
        (run, _is_exactly(start, run.id))
        for file, start in readings(name)
        for run in runs
        if (run.id.startswith(start) or _is_exactly(start, run.id))
        and (file is None or os.path.realpath(file) == os.path.realpath(run.source))
    ]
    any_exact = any(exact for _, exact in fits)
    meant = list({(run.source, run.id): run for run, exact in fits if exact == any_exact}.values())
    if not meant:
        raise RootstepError(f"no {noun} has the id `{name}`")
    if len(meant) > 1:
        raise RootstepError(f"`{name}` names several runs. Choose one:{choices(meant)}")
    if not any_exact:
        say(f"taking `{name}` for the run {' '.join(meant[0].id.split())}")
    return meant[0]
