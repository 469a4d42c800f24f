"""How much of a run is kept."""

from msgspec import Struct


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Bounds what a run keeps. Whatever a limit leaves out is counted in the file."""

    events: int = 512
    """Protocol events. One of the slots is reserved for the gap receipt."""
    fragments: int = 256
    """Of those events, how many may be fragments."""
    steps: int = 100_000
    """Steps or spans, from the start of the run."""
    last_steps: int = 20
    """Past `steps` or `run_bytes`, this many of the latest are still written when the run finishes."""
    run_bytes: int = 256 << 20
    content_chars: int = 200_000
    """One input or output. Its start and its end are kept."""
    summary_chars: int = 200
    """The same, with `content="summary"`."""
    queue_bytes: int = 32 << 20
    """What may wait in memory for a failing disk, and again for each exporter."""
    flush_timeout_s: float = 1.0
    """After a write that took longer, lines wait in memory for ten times as long as it took."""
