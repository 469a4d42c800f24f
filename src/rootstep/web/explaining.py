"""Has a model explain each run that a server receives, once the run is whole."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rootstep.errors import RootstepError
from rootstep.workspace.consulting import Consultant

_LOOK_EVERY_S = 1
_FINISHED = """
    SELECT key, content FROM runs WHERE key > ? AND outcome != 'succeeded' AND replay_of IS NULL
    AND engine IS NOT NULL AND arriving_until < CAST(strftime('%s') AS REAL)"""


@contextmanager
def explaining(consultant: Consultant, warn: Callable[[str], None]) -> Iterator[None]:
    """Runs that were in the store already cost nothing unless the user asks for them."""
    database, stopping = consultant.workspace.store.database, threading.Event()
    [newest] = database.column("SELECT coalesce(max(key), 0) FROM runs")

    def work() -> None:
        tried: set[bytes] = set()
        try:
            while not stopping.wait(_LOOK_EVERY_S):
                if fresh := {
                    key: mark for key, mark in database.rows(_FINISHED, newest) if mark not in tried
                }:
                    tried.update(fresh.values())
                    with consultant.turn:
                        consultant.consult(key for key in fresh if not stopping.is_set())
        except RootstepError as error:
            warn(f"the model is asked no more: {error}")

    # A call may take minutes, and Ctrl-C must not wait for it.
    thread = threading.Thread(target=work, name="explaining", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_LOOK_EVERY_S)
