"""Diagnoses a few steps, and checks the quotes on the way."""

from rootstep import diagnose
from tests.diagnosis.quotes import assert_verbatim
from tests.runs import run


def diagnosed(*steps, twin=None, outcome="unknown", **fields):
    whole = run(*steps, outcome=outcome, **fields)
    diagnosis = diagnose(whole, twins=[run(*twin, id="twin", outcome="succeeded")] if twin else [])
    assert_verbatim(whole, diagnosis)
    return diagnosis


def found(diagnosis):
    return {finding.kind for error in diagnosis.errors for finding in error.findings}
