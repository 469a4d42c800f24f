import os
import threading

import pytest

from rootstep.judge import Judge
from tests.judge.scripted import ScriptedModel

PREFIXES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "AWS_", "ROOTSTEP_API_")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No key or cache of the developer's is touched, and retries do not keep the tests waiting."""
    for name in [name for name in os.environ if name.startswith(PREFIXES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("rootstep.judge.providers._RETRIES", 0)


@pytest.fixture
def model():
    with ScriptedModel() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def judge(model):
    def build(name="compatible:scripted", **options):
        path = "/v1" if name.startswith(("openai", "compatible", "ollama")) else ""
        return Judge(name, base_url=model.url + path, **options)

    return build
