"""Which model to ask and where, and what asking it gives back."""

import re
from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple, TypeAlias

from rootstep.errors import RootstepError
from rootstep.judge.prompts import Prompt
from rootstep.model import Usage
from rootstep.redaction import Redactor

PROGRAMS = ("command", "claude-code")
_EXAMPLE = "http://localhost:8000/v1"
_ADDRESS = re.compile(r"(?i:https?)://[^\s/?#:]\S*")
_ALIASES = {"google": "gemini", "vertex": "google-cloud"}

Reach: TypeAlias = Literal["question", "server", "batch"]
"""What a failure says: nothing of other questions, that the server may be down, or that no more will work."""


class Unanswered(RootstepError):
    """The model gave no usable answer to one question."""

    def __init__(self, cause: str, reach: Reach = "question") -> None:
        super().__init__(cause)
        self.reach = reach


class Completion(NamedTuple):
    text: str
    usage: Usage
    ending: str | None = None
    """`length` or `content_filter`, where the reply did not end by itself."""


Send: TypeAlias = Callable[[Prompt[Any], int | None], Awaitable[Completion]]
"""Sends a prompt, with the most tokens for its reply. Raises `Unanswered`, or `RootstepError` to stop all."""


class Endpoint(NamedTuple):
    provider: str
    name: str
    base_url: str | None
    effort: str | None
    timeout_s: float

    def __str__(self) -> str:
        """The name for reports. A command line may hold a secret."""
        name = Redactor().text(self.name) if self.provider == "command" else self.name
        return f"{self.provider}:{name}" if name else self.provider


def parse_endpoint(model: str, base_url: str | None, effort: str | None, timeout_s: float) -> Endpoint:
    provider, _, name = model.strip().partition(":")
    provider = _ALIASES.get(provider.lower(), provider.lower())
    if not name.strip() and provider != "claude-code":
        raise RootstepError(f"the model {model!r} is not PROVIDER:NAME, command:PROGRAM or claude-code")
    if base_url is None and provider == "compatible":
        raise RootstepError(f"{model} needs the server's address, such as --base-url {_EXAMPLE}")
    if base_url is not None and provider in PROGRAMS:
        raise RootstepError(f"{provider} runs a program, so it takes no base URL")
    if base_url is not None and not (_ADDRESS.fullmatch(base_url) and base_url.isprintable()):
        raise RootstepError(f"the base URL is not an address such as {_EXAMPLE}")
    return Endpoint(provider, name.strip(), base_url, effort, timeout_s)
