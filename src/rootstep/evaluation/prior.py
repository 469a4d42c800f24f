"""Where the shipped weights start from."""

from rootstep.diagnosis.ranking import VERSION, Weights

PRIOR = Weights(
    VERSION,
    {
        "proven_error": 2.5,
        "first_proven_error": 0.5,
        "confirmed_error": 3.0,
        "surfacing_error": 1.0,
        "likely_error": 1.0,
        "standing_failure": 1.0,
        "first_standing_failure": 0.5,
        "endless_loop": 2.0,
        "repaired_error": -0.5,
        "consequence": -0.5,
        "declared_error": 2.0,
        "feeds_failure": 1.0,
        "named_in_failure": 2.0,
        "shows_harm": 4.0,
        "wrong_write": 4.0,
        "missing_write": 2.0,
        "signal": 0.5,
    },
)
"""Only the weights of quoted evidence are set by judgement: labelled runs hold too little of it to learn
from, and no twins at all. Every other weight starts at zero."""
