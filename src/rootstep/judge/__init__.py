"""Turns a run into a language model's opinion, held to quotes that the run really contains."""

from typing import TYPE_CHECKING, Any

from rootstep.model import Usage

if TYPE_CHECKING:
    from rootstep.judge.judge import Estimate, Judge

__all__ = ["Estimate", "Judge", "Usage"]


def __getattr__(name: str) -> Any:
    """Load the judge on first use: a command that only looks up kept opinions must not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'rootstep.judge' has no attribute {name!r}")
    from rootstep.judge import judge

    return getattr(judge, name)
