"""The seam for a check that may hold up a tool call. Unlike the recorder, a gate is meant to interfere."""

from collections.abc import Awaitable
from typing import NamedTuple, Protocol

from rootstep.model import Call, Status, Step


class Substitute(NamedTuple):
    """What the agent gets in place of the tool's result. The tool is not run."""

    value: object
    status: Status = "refused"


class Gate(Protocol):
    """Checks a run's tool calls. One that never holds any up may say so with `shadow = True`."""

    def check(self, call: Call) -> Substitute | Awaitable[Substitute | None] | None:
        """Runs before a decorated tool. None lets it run, and an exception reaches the agent.

        The answer may be an awaitable where the tool is async.
        """

    def observe(self, step: Step) -> None:
        """Gets the instructions and the task (as steps -2 and -1), then each step once it is complete.

        Steps come unredacted, on the thread that recorded them. An exception here is only logged.
        A gate that also has `observe_input(messages)` gets each model request's whole input there, as JSON.
        """
