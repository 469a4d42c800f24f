"""Runs the user's function once, in a process of its own: only a process can be stopped at a time limit."""

import inspect
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, TypeAlias

from rootstep.model import Call, Step
from rootstep.recording import Substitute
from rootstep.recording.start import supervise
from rootstep.replay.awaiting import run_agent
from rootstep.replay.fork import IN_FORK_CALL, Fork

Agent: TypeAlias = Callable[[Fork], object]
Ending: TypeAlias = Literal["succeeded", "failed", "crashed", "timed_out"]

# Elsewhere forking is unsafe or absent, and the agent must be importable.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_START_LIMIT_S = 120


class Trial(NamedTuple):
    ending: Ending
    detail: str = ""
    """Why it crashed, unredacted."""
    steps: tuple[Step, ...] = ()
    """What it did after the fork, unnumbered and unredacted."""


def run_trial(agent: Agent, fork: Fork, timeout_s: float) -> Trial:
    """Run the agent on a fork, and return how it ended."""
    context = multiprocessing.get_context(_START_METHOD)
    receiver, sender = context.Pipe(duplex=False)
    with receiver, TemporaryDirectory(prefix="rootstep-", ignore_cleanup_errors=True) as folder:
        process = context.Process(target=_work, args=(agent, fork, sender, folder))  # type: ignore[attr-defined]
        with sender, warnings.catch_warnings():
            # Python warns of forking beside threads. A child that hangs for it only times out.
            warnings.simplefilter("ignore", DeprecationWarning)
            process.start()
        try:
            return _follow(receiver, timeout_s)
        finally:
            _stop(process)


def _follow(receiver: Connection, timeout_s: float) -> Trial:
    steps: list[Step] = []
    deadline = time.monotonic() + _START_LIMIT_S
    while (left_s := deadline - time.monotonic()) > 0 and receiver.poll(left_s):
        try:
            news = receiver.recv()
        except (EOFError, OSError):
            return Trial("crashed", "its process ended without an outcome", tuple(steps))
        if isinstance(news, Trial):
            return news._replace(steps=tuple(steps))
        if isinstance(news, Step):
            steps.append(news)
        else:
            deadline = time.monotonic() + timeout_s
    return Trial("timed_out", f"no outcome within {timeout_s:g} s", tuple(steps))


def _stop(process: BaseProcess) -> None:
    """Kill the process and all that it started, which would disturb the next trial."""
    if sys.platform != "win32" and process.pid is not None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()


def _work(agent: Agent, fork: Fork, sender: Connection, folder: str) -> None:
    if sys.platform != "win32":
        os.setsid()
    # Standard output belongs to the report.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    lock = threading.Lock()  # Tools may run on several threads, and a pipe takes one message at a time.

    def send(news: object) -> None:
        with lock:
            sender.send(news)

    fork.on_step = send
    send("started")
    supervise(_ReplayGate(fork), folder)
    trial = _attempt(agent, fork)
    sys.stderr.flush()
    send(trial)


def _attempt(agent: Agent, fork: Fork) -> Trial:
    try:
        outcome: Any = agent(fork)
        if inspect.isawaitable(outcome):
            outcome = run_agent(outcome)
        if getattr(outcome, "shape", None) == ():  # A comparison in NumPy gives a bool of its own.
            outcome = outcome.item()
    except BaseException as error:
        return Trial("crashed", f"{type(error).__name__}: {error}")
    if isinstance(outcome, bool | str) and outcome in (True, False, "succeeded", "failed"):
        return Trial("succeeded" if outcome in (True, "succeeded") else "failed")
    kind = type(outcome).__name__
    return Trial("crashed", f"it returned a {kind}, not True, False, 'succeeded' or 'failed'")


class _ReplayGate:
    """Holds the tools that the recorder's decorator wraps to the fork's rules."""

    def __init__(self, fork: Fork) -> None:
        self._fork = fork

    def check(self, call: Call) -> Substitute | None:
        refusal = self._fork.refusal(call)
        return Substitute(refusal) if refusal else None

    def observe(self, step: Step) -> None:
        if not IN_FORK_CALL.get() or step.results[0].status == "refused":
            self._fork.note(step)
