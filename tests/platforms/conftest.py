import os

import pytest

from rootstep.platforms import server as platform_server
from tests.platforms.servers import Langfuse, LangSmith

SERVERS = {
    "langfuse": Langfuse,
    "old-langfuse": lambda: Langfuse(version=3),
    "langsmith": LangSmith,
    "old-langsmith": lambda: LangSmith(version=1),
}


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No setting or profile of the developer's may lead a client to a real server."""
    for name in list(os.environ):
        if name.startswith(("LANGFUSE_", "LANGSMITH_", "LANGCHAIN_", "MLFLOW_")) and "TELEMETRY" not in name:
            monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(platform_server, "_FIRST_WAIT_S", 0.001)


@pytest.fixture(params=SERVERS)
def server(request, monkeypatch):
    server = SERVERS[request.param]()
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    if server.name == "langsmith":
        from langsmith import utils

        monkeypatch.setattr("rootstep.platforms.langsmith._WITHIN_S", 0)
        # It remembers its settings for the life of the process.
        monkeypatch.setattr(utils, "get_env_var", utils.get_env_var.__wrapped__)
    yield server
    server.stop()
