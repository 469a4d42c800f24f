"""Functions for workers, which must be able to import them."""

import os
import signal
import time
from pathlib import Path

from rootstep.workspace.inputs import Inputs
from rootstep.workspace.workspace import Manner, Workspace


def whole(run, diagnosis):
    return diagnosis


def values(path, keep=whole, **manner):
    """What is kept of each run, and then the errors."""
    inputs = Inputs.of(path)
    with Workspace.open(inputs, Manner(**manner)) as workspace:
        return [value for _, value in workspace.map(keep)] + inputs.tally.errors


def process(run, diagnosis):
    return os.getpid()


def die(run, diagnosis):
    if run.id == "good-70":
        os.kill(os.getpid(), signal.SIGKILL)


def die_once(marker, run, diagnosis):
    if run.id == "bad-70" and not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGKILL)
    return diagnosis


def linger(folder, run, diagnosis):
    Path(folder, str(os.getpid())).touch()
    time.sleep(60)
