"""Checks each tool call before it runs.

`watch` follows the run with the diagnosis's links and detectors. `live` is the guard that an agent holds,
which `gate` and `langgraph` wire to its tools. `recorded` shows what it would have done.
"""

from rootstep.guard.decision import Decision, GuardStop
from rootstep.guard.gate import GuardGate
from rootstep.guard.live import Guard
from rootstep.guard.recorded import rehearse

__all__ = ["Decision", "Guard", "GuardGate", "GuardStop", "rehearse"]
