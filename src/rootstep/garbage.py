"""Sets the garbage collector of a process that is Rootstep's own."""

import gc


def collect_rarely() -> None:
    """Look for cycles seldom. Parsed JSON is millions of objects, with none to find among them."""
    gc.set_threshold(100_000)
