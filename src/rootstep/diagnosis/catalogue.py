"""Finds the kinds of finding: the built-in ones, and those of other packages."""

import pkgutil
import warnings
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points

from rootstep.diagnosis.checks import kind_of
from rootstep.diagnosis.detector import Detector, Kind
from rootstep.diagnosis.missing_write import MISSING_WRITE
from rootstep.diagnosis.wrong_write import WRONG_WRITE
from rootstep.errors import RootstepError
from rootstep.settings import Settings


def kinds_under(settings: Settings) -> dict[str, Kind]:
    """The installed kinds, and the user's checks."""
    if taken := [check.name for check in settings.checks if check.name in kinds()]:
        raise RootstepError(f"the check `{taken[0]}` has the name of a built-in detector. Give it another")
    return kinds() | {check.name: kind_of(check) for check in settings.checks}


@cache
def kinds() -> dict[str, Kind]:
    """Every kind by name: the twins', those in `detectors/`, and the `rootstep.detectors` entry points."""
    package = import_module("rootstep.diagnosis.detectors")
    found = [WRONG_WRITE, MISSING_WRITE]
    for info in pkgutil.iter_modules(package.__path__):
        module = import_module(f"{package.__name__}.{info.name}")
        classes = (value for value in vars(module).values() if isinstance(value, type))
        own = (c for c in classes if issubclass(c, Detector) and c.__module__ == module.__name__)
        found += (detector.declared_kind() for detector in own if detector.HINT)
    for entry in entry_points(group="rootstep.detectors"):
        try:
            found.append(loaded if isinstance(loaded := entry.load(), Kind) else loaded.declared_kind())
        except Exception as error:
            warnings.warn(f"the detector plugin {entry.name} did not load: {error}", stacklevel=2)
    return {kind.name: kind for kind in found}
