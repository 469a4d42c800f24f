"""What all runs of a process share: one lock, and the handling of a fork and of the exit."""

import atexit
import os
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakSet

from rootstep.recording import exporting

if TYPE_CHECKING:
    from rootstep.recording.journal import Journal

_EXIT_PATIENCE_S = 1.0

LOCK = threading.RLock()
"""Held to number, redact and write. Re-entrant, since a signal handler or a finaliser may record."""
UNSETTLED: set["Journal"] = set()
"""The runs with something left to write, redact or export, at the latest when the process exits."""
COLLECTORS: list["Collector"] = []
_journals: WeakSet["Journal"] = WeakSet()


class Collector(NamedTuple):
    """Gains each run as it starts, and gives a name and a folder to those that are given none."""

    name: str
    folder: Path
    journals: list["Journal"]


def register(journal: "Journal") -> None:
    with LOCK:
        _install()
        _journals.add(journal)
        for collector in COLLECTORS:
            collector.journals.append(journal)


@cache
def _install() -> None:
    atexit.register(_at_exit, _LastOut())
    if hasattr(os, "register_at_fork"):
        # RE2 has locks of its own, which a fork in the middle of a search would leave taken for ever.
        os.register_at_fork(before=_before_fork, after_in_parent=LOCK.release, after_in_child=_in_child)


class _LastOut:
    """Takes the lock for good when `atexit` drops it, which is after the last exit handler has run.

    Python then ends daemon threads wherever they are, and ending one inside RE2 aborts the process.
    """

    def __del__(self) -> None:
        if not threading.main_thread().is_alive():  # Else a library has only cleared the handlers.
            LOCK.acquire(timeout=10 * _EXIT_PATIENCE_S)


def _at_exit(last_out: _LastOut) -> None:
    for journal in list(UNSETTLED):
        journal.settle()
    exporting.wait(_EXIT_PATIENCE_S)


def _before_fork() -> None:
    LOCK.acquire()
    for journal in _journals:
        journal.file.is_shared = True


def _in_child() -> None:
    LOCK.release()
    UNSETTLED.clear()
    exporting.forget()
    for journal in _journals:
        journal.forked()
