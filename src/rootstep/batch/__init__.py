"""Diagnoses many runs in parallel."""

from rootstep.batch.job import Done, Job
from rootstep.batch.pipeline import Progress, diagnose_all

__all__ = ["Done", "Job", "Progress", "diagnose_all"]
