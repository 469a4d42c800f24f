"""Find the step that doomed an agent's run, with quotes, and what the trace did not capture."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rootstep.api import diagnose, diagnose_all
    from rootstep.errors import InputError, RootstepError
    from rootstep.model import Diagnosis, Run
    from rootstep.readers import read
    from rootstep.recording import record

__version__ = "0.2.0"
__all__ = ["Diagnosis", "InputError", "RootstepError", "Run", "diagnose", "diagnose_all", "read", "record"]

# Loaded on first use: an agent that only records must not pay for the analysis.
_HOMES = {
    "Diagnosis": "model",
    "InputError": "errors",
    "RootstepError": "errors",
    "Run": "model",
    "diagnose": "api",
    "diagnose_all": "api",
    "read": "readers",
    "record": "recording",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rootstep' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"rootstep.{_HOMES[name]}"), name)
    return value
