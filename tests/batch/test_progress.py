import io
import sys

import pytest

from rootstep.cli import progress
from rootstep.workspace.workspace import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "drawn"), [(Terminal, True), (io.StringIO, False)])
def test_the_bar_is_drawn_only_on_a_terminal(monkeypatch, stream, drawn):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    bar = progress.ProgressBar()
    bar.update(Progress(read=2000, diagnosed=500, all_read=True))
    bar.close()
    assert ("diagnosed 500 of 2,000 runs" in sys.stderr.getvalue()) is drawn
