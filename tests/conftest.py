import os
from pathlib import Path

import pytest

# No test may phone home, whichever third-party client it loads.
os.environ.update(
    DO_NOT_TRACK="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    MLFLOW_DISABLE_TELEMETRY="true",
)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """No test sees the opinions that the developer has paid for. Models that were fetched stay in reach."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's runs and traces, kept beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the public sample data is not beside the checkout")
    return SHARED
