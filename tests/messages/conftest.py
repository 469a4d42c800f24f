import json

import pytest

import rootstep


@pytest.fixture
def runs_of(tmp_path):
    """Reads JSON as a file, and gives no runs if it is refused."""

    def read(content):
        (tmp_path / "run.json").write_text(json.dumps(content))
        return list(rootstep.read(tmp_path / "run.json", on_error=lambda error: None))

    return read
