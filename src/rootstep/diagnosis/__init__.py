"""Pure functions from a run to its diagnosis.

`analyse` scans the run (links, detectors, contrast with twins, coverage). `conclude` follows the
errors, ranks the steps and gives the verdict. `diagnose` is both.
"""

from rootstep.diagnosis.analysis import Analysis, analyse
from rootstep.diagnosis.catalogue import kinds, kinds_under
from rootstep.diagnosis.contrast import Twin, as_twin
from rootstep.diagnosis.detector import Detector, Kind, Traits
from rootstep.diagnosis.engine import conclude, contained, diagnose, engine_id, examine
from rootstep.diagnosis.ranking import Weights, load_weights
from rootstep.diagnosis.twins import MAX_TWINS, task_key, twin_key

__all__ = [
    "MAX_TWINS",
    "Analysis",
    "Detector",
    "Kind",
    "Traits",
    "Twin",
    "Weights",
    "analyse",
    "as_twin",
    "conclude",
    "contained",
    "diagnose",
    "engine_id",
    "examine",
    "kinds",
    "kinds_under",
    "load_weights",
    "task_key",
    "twin_key",
]
