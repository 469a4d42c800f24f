"""`rootstep.toml`: what a team tells Rootstep about its tools and its data."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from rootstep.conditions import condition_of
from rootstep.errors import InputError

T = TypeVar("T")

FILE_NAME = "rootstep.toml"
STRATEGIES = ("direct", "windows", "per-step")
EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_MOST_LINKS = 40
_CHECK_NAME = re.compile(r"[a-z0-9]+([-_][a-z0-9]+)*")
_IN_A_CHECK = re.compile(r" - at `\$\.checks\[(\d+)\]\.?(\w*)\S*`$")


class _StrictTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt key is an error, not a setting that silently does nothing."""


class RedactionSettings(_StrictTable, frozen=True):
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


class ToolSettings(_StrictTable, frozen=True):
    """Tool names, or shell-style patterns of them, whose effect is not what their name suggests."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    irreversible: tuple[str, ...] = ()


class DetectorSettings(_StrictTable, frozen=True):
    off: tuple[str, ...] = ()


class GuardSettings(_StrictTable, frozen=True):
    confirm: tuple[str, ...] = ()
    """Tool names, or shell-style patterns of them, that always need approval."""


class ModelSettings(_StrictTable, frozen=True):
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


class Check(_StrictTable, frozen=True, omit_defaults=True):
    """A detector of the team's own: a condition that calls must meet, or a question for a model."""

    name: str
    says: str = ""
    """The rule in plain words, for reports and for the agent that the guard holds up."""
    tool: str | tuple[str, ...] = ()
    """Names, or shell-style patterns of them. With none, the condition is tested once, at the end."""
    require: str | None = None
    question: str | None = None
    """A yes is a finding."""
    hint: str = ""

    def __post_init__(self) -> None:
        if not _CHECK_NAME.fullmatch(self.name):
            raise ValueError("`name` must be lower-case words and digits, joined by hyphens")
        if bool(self.require) == bool(self.question) or (self.question and self.tool):
            raise ValueError("a check has either `require` with its `tool`, or a `question`")
        try:
            uses = condition_of(self.require).uses if self.require else frozenset()
        except ValueError as error:
            raise ValueError(f"`require` has a mistake: {error}") from None
        if wrong := sorted(uses & ({"answer"} if self.tool else {"tool", "args"})):
            raise ValueError(f"`require` can use `{wrong[0]}` only with{'out' * bool(self.tool)} a `tool`")

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,) if isinstance(self.tool, str) and self.tool else tuple(self.tool)


class Settings(_StrictTable, frozen=True):
    redaction: RedactionSettings = RedactionSettings()
    tools: ToolSettings = ToolSettings()
    detectors: DetectorSettings = DetectorSettings()
    guard: GuardSettings = GuardSettings()
    model: ModelSettings = ModelSettings()
    checks: tuple[Check, ...] = ()

    def __post_init__(self) -> None:
        names = [check.name for check in self.checks]
        if repeats := [at for at, name in enumerate(names) if name in names[:at]]:
            raise ValueError(f"`name` is that of an earlier check - at `$.checks[{repeats[0]}]`")

    @property
    def questions(self) -> dict[str, str]:
        """Those that are on, by their checks' names."""
        return {c.name: c.question for c in self.checks if c.question and c.name not in self.detectors.off}


def nearest_settings(place: str = "") -> str | None:
    """The `rootstep.toml` at or above a file or folder, by default the working folder."""
    folder, below = os.path.abspath(place), None  # noqa: PTH100 (pathlib is slow for thousands of files)
    while folder != below:
        if os.path.isfile(path := os.path.join(folder, FILE_NAME)):  # noqa: PTH113, PTH118
            return path
        folder, below = os.path.dirname(folder), folder  # noqa: PTH120
    return None


def settings_over(place: str) -> list[str]:
    """The nearest `rootstep.toml` for a path as it is given, and after each link on its way."""
    spellings = [place]
    if os.path.realpath(place) != os.path.abspath(place):  # noqa: PTH100
        path = Path(place).absolute()
        for _ in range(_MOST_LINKS):
            if link := next(filter(os.path.islink, [*reversed(path.parents), path]), None):
                spellings.append(str(path := link.parent / link.readlink() / path.relative_to(link)))
    return list(dict.fromkeys(filter(None, map(nearest_settings, spellings))))


class _Unchecked(Settings, frozen=True):
    checks: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        """Leave the checks alone: compiling them takes time, and an extra."""


def load_settings(path: str | Path | None = None) -> Settings:
    """Read the given file, or else the nearest `rootstep.toml` at or above the working folder."""
    return _load(path, Settings)


def load_redaction(path: str | Path | None = None) -> RedactionSettings:
    """The same for a caller that only redacts."""
    return _load(path, _Unchecked).redaction


def _load(path: str | Path | None, shape: type[T]) -> T:
    if (path := path or nearest_settings()) is None:
        return shape()
    try:
        return msgspec.toml.decode(text := Path(path).read_text(encoding="utf-8-sig"), type=shape)
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    except UnicodeError as error:
        raise InputError(str(path), "not UTF-8 text; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        if place := _IN_A_CHECK.search(str(error)):
            cause = str(error)[: place.start()]
            raise InputError(str(path), cause, _line_of(text, int(place[1]), place[2] or cause)) from error
        raise InputError(str(path), str(error)) from error


def _line_of(text: str, check: int, about: str) -> int | None:
    """The line of the first key that a message names in a `[[checks]]` table, or else of the table."""
    lines = text.splitlines()
    starts = [at for at, line in enumerate(lines) if "".join(line.split()).startswith("[[checks]]")]
    if check >= len(starts):
        return None
    start, end = [*starts, len(lines)][check : check + 2]
    key = next(iter(re.findall(r"`(\w+)`", about)), about)
    return next((at for at in range(start, end) if lines[at].partition("=")[0].strip() == key), start) + 1
