"""From a diagnosis to a fix: a `brief` on a cause, a model's `drafting` of checks, and their `backtest`."""
