"""The plumbing against a real inference server that needs no key. It says nothing of accuracy.

llama-server -m smollm2-135m-instruct.gguf --host 127.0.0.1 --port 8080 -c 4096 &
ROOTSTEP_TEST_BASE_URL=http://127.0.0.1:8080/v1 pytest tests/judge/test_real_server.py
"""

import os

import pytest

import rootstep
from rootstep.judge import Judge
from tests.judge.scripted import refund_run

URL = os.environ.get("ROOTSTEP_TEST_BASE_URL")
MODEL = os.environ.get("ROOTSTEP_TEST_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")

pytestmark = pytest.mark.skipif(not URL, reason="set ROOTSTEP_TEST_BASE_URL to a running inference server")


@pytest.mark.parametrize("strategy", ["windows", "direct"])
def test_a_real_model_is_held_to_real_quotes(strategy):
    run = refund_run()
    judge = Judge(
        f"compatible:{MODEL}", base_url=URL, strategy=strategy, context_tokens=4096, max_tokens=20_000
    )
    estimate = judge.estimate([(run, ())])
    diagnosis = judge.diagnose(run)
    print(estimate, diagnosis.judgement, diagnosis.warnings, sep="\n")

    spent = judge.spent
    assert 1 <= spent.calls <= 6 and spent.output_tokens > 0
    assert estimate.least_input_tokens // 2 < spent.input_tokens <= 2 * estimate.most_input_tokens
    # A model this small may ramble. Any other warning means that the request or the protocol is at fault.
    assert all("its reply was" in warning for warning in diagnosis.warnings)
    for quote in (quote for error in diagnosis.errors for quote in error.evidence):
        assert quote.quote in (run.task if quote.step is None else run.by_number[quote.step].text)
    if diagnosis.judgement.step is None:
        assert diagnosis.critical_step == rootstep.diagnose(run).critical_step
    if not diagnosis.warnings:
        assert judge.diagnose(run) == diagnosis
        assert judge.spent == spent
