"""A progress bar on standard error, for a terminal and a wait long enough to notice."""

import sys
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.live import Live

    from rootstep.workspace.workspace import Progress

_QUIET_S = 0.5
_REDRAW_S = 0.1
_WIDTH = 30


class ProgressBar:
    def __init__(self) -> None:
        self._due = monotonic() + _QUIET_S
        self._live: Live | None = None

    def update(self, progress: "Progress") -> None:
        if monotonic() >= self._due and sys.stderr is not None and sys.stderr.isatty():
            self._draw(progress)
            self._due = monotonic() + _REDRAW_S

    def make_way(self) -> None:
        """Hide the bar before a line on standard output. It comes back when the lines pause."""
        if sys.stdout is not None and sys.stdout.isatty():
            self.close()
            self._due = monotonic() + _QUIET_S

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self, progress: "Progress") -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar as Bar
        from rich.table import Table

        if self._live is None:
            # It has no thread of its own, so that workers can still be forked.
            self._live = Live(
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        total = progress.read if progress.all_read else None
        words = (
            f"diagnosed {progress.diagnosed:,} of {total:,} runs" if total else f"read {progress.read:,} runs"
        )
        row = Table.grid(padding=(0, 1))
        row.add_row(Bar(total, progress.diagnosed, _WIDTH), words)
        self._live.update(row, refresh=True)


BAR = ProgressBar()
"""The terminal has room for one. Whatever prints closes it first."""
