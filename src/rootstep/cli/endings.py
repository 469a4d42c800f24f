"""How a command ends: its exit statuses, and one line in place of a traceback."""

import io
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from rootstep.cli.output import warn
from rootstep.errors import RootstepError
from rootstep.files import cause_of

GATE_TRIPPED = 1
FAILED = 2
SOME_UNREADABLE = 3
INTERNAL_ERROR = 70
INTERRUPTED = 130
PIPE_CLOSED = 141

_CLEAN_UP_S = 3


@contextmanager
def clean_ending() -> Iterator[None]:
    """Turn whatever stops a command into one line and an exit status, never a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")
            try:
                yield
            finally:
                if sys.stdout is not None:
                    sys.stdout.flush()
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("ROOTSTEP_DEBUG") and not isinstance(error, RootstepError):
            raise
        status, message = _ending(error)
        with suppress(OSError):
            if message:
                warn(message)
        _drop_unwritable_output()
        raise click.exceptions.Exit(status) from error


def ignore_repeated_interrupts() -> None:
    """Keep a second Ctrl-C from breaking into the clean-up after the first."""
    deaf_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal deaf_until
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + _CLEAN_UP_S
            raise KeyboardInterrupt

    # A shell starts its background jobs deaf to Ctrl-C, and they stay so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)


def _ending(error: BaseException) -> tuple[int, str | None]:
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return INTERRUPTED, "interrupted"
    if isinstance(error, BrokenPipeError):
        return PIPE_CLOSED, None
    if isinstance(error, RootstepError):
        return FAILED, str(error)
    if isinstance(error, OSError):
        return FAILED, f"{error.filename}: {cause_of(error)}" if error.filename else cause_of(error)
    if isinstance(error, MemoryError):
        return FAILED, "out of memory"
    # The exception's own text may quote a run.
    return INTERNAL_ERROR, f"internal error ({type(error).__name__}). Set ROOTSTEP_DEBUG=1 to see where"


def _drop_unwritable_output() -> None:
    """Discard what cannot be flushed, or Python would complain of the same pipe or disk as it exits."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
