"""The recorder's own failures, which the agent meets only as a line in its log."""

import logging
from contextlib import suppress


class Faults:
    """Warns once a run for each part that fails."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def warn(self, part: str, message: str) -> None:
        """Log the message. It must hold no value and no exception's text, which may be secret."""
        if part not in self._warned:
            self._warned.add(part)
            with suppress(Exception):
                logging.getLogger("rootstep").warning("rootstep: %s. The agent is not affected.", message)
