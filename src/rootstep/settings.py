"""`rootstep.toml`: what a team tells Rootstep about its tools and its data."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from rootstep.errors import InputError

FILE_NAME = "rootstep.toml"
STRATEGIES = ("direct", "windows", "per-step")
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a setting that silently does nothing."""


class RedactionSettings(_Table, frozen=True):
    enabled: bool = True
    personal_data: bool = False
    patterns: tuple[str, ...] = ()
    """RE2 patterns of the team's own. With a group, only the group is replaced."""

    def tightened(self, other: "RedactionSettings") -> "RedactionSettings":
        """These settings, hiding also all that the others hide."""
        if not other.enabled:
            return self
        patterns = tuple(dict.fromkeys((*self.patterns, *other.patterns)))
        return RedactionSettings(True, self.personal_data or other.personal_data, patterns)


class ToolSettings(_Table, frozen=True):
    """Tool names, or shell-style patterns of them, whose effect is not what their name suggests."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    irreversible: tuple[str, ...] = ()


class DetectorSettings(_Table, frozen=True):
    off: tuple[str, ...] = ()


class GuardSettings(_Table, frozen=True):
    confirm: tuple[str, ...] = ()
    """Tool names, or shell-style patterns of them, that always need approval."""


class ModelSettings(_Table, frozen=True):
    """Defaults for the model's options. `name` and `base_url` count only where the user asks for them."""

    name: str | None = None
    base_url: str | None = None
    measured_as: str | None = None
    strategy: str | None = None
    effort: str | None = None
    context_tokens: int | None = None
    concurrency: int | None = None
    timeout_s: float | None = None
    max_tokens: int | None = None


class Settings(_Table, frozen=True):
    redaction: RedactionSettings = RedactionSettings()
    tools: ToolSettings = ToolSettings()
    detectors: DetectorSettings = DetectorSettings()
    guard: GuardSettings = GuardSettings()
    model: ModelSettings = ModelSettings()


def nearest_settings(place: str = "") -> str | None:
    """The `rootstep.toml` at or above a file or folder, by default the working folder."""
    folder, below = os.path.abspath(place), None  # noqa: PTH100 (pathlib is slow for thousands of files)
    while folder != below:
        if os.path.isfile(path := os.path.join(folder, FILE_NAME)):  # noqa: PTH113, PTH118
            return path
        folder, below = os.path.dirname(folder), folder  # noqa: PTH120
    return None


def load_settings(path: str | Path | None = None) -> Settings:
    """Read the given file, or else the nearest `rootstep.toml` at or above the working folder."""
    if (path := path or nearest_settings()) is None:
        return Settings()
    try:
        return msgspec.toml.decode(Path(path).read_text(encoding="utf-8-sig"), type=Settings)
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    except UnicodeError as error:
        raise InputError(str(path), "not UTF-8 text; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        raise InputError(str(path), str(error)) from error
