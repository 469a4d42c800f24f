"""A call as an action: whether it reads, writes or cannot be undone, and what it touches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache

from rootstep.links.shell import Command, clean_path, parse_command, patched_files, sql_effect
from rootstep.links.terms import is_value, vocabulary, words_of
from rootstep.links.verbs import READ_VERBS, effect_of
from rootstep.model import Call, Effect, Json, Result
from rootstep.settings import ToolSettings

_TESTS = vocabulary("test tests pytest 测试")
_CHECKS = _TESTS | vocabulary("checks verify validate reconcile lint assert 核对 验证 校验")
_SHELLS = vocabulary("bash shell sh terminal exec cmd command powershell zsh")
_PROGRAMS = vocabulary("git gh aws gcloud az kubectl helm docker terraform")
"""A tool with such a name takes the rest of the command line."""
_MESSAGES = vocabulary(
    "mail email slack sms message notify notification confirmation reminder chat comment note otp"
)
_RUNS = vocabulary("run execute ssh")
_ABOUT = vocabulary("status details history info items lines total by")
_PARTIES = vocabulary("human agent agents assistant support expert operator")
_COMMAND_KEYS = ("command", "cmd", "keystrokes", "script")
_PATH_WORDS = vocabulary("path file filename filepath dir directory folder destination table")
_FILE_WORDS = _PATH_WORDS | vocabulary("write save edit export patch diff input")
_CHANGED = re.compile(
    r"(?i:successfully (?!retriev|fetch|read|found|load|connect)"
    r"|[^\n]{0,40}\b(?:added|created|updated|saved|stored|written|sent|posted|queued|applied|deleted"
    r"|removed)\W{0,3}$)"
    r"|已(?:创建|保存|写入|更新|发送|删除|提交|发运)"
)
_DEEPEST = 8


@dataclass(slots=True, eq=False)
class Action:
    """A call, with its result once that has arrived."""

    call: Call
    index: int
    """Its place among the run's actions."""
    position: int
    """The position of the step that made the call."""
    by_user: bool
    terms: frozenset[str]
    effect: Effect = "read"
    effect_unknown: bool = False
    """Nothing says what the tool does. It is checked as a write, but never said to have changed anything."""
    command: Command | None = None
    is_check: bool = False
    reads: set[str] = field(default_factory=set)
    writes: set[str] = field(default_factory=set)
    """The files and records that it changes."""
    target: str | None = None
    """The first file or record that its arguments name, which is usually the one that it is about."""
    result: Result | None = None
    result_position: int | None = None
    result_terms: frozenset[str] = frozenset()
    failure: str | None = None
    """The line that shows it failed. Empty where only a flag does, None where it did not fail."""
    refused: bool = False
    """A person or a policy declined it, which is nobody's error."""
    repaired_by: "Action | None" = None

    @property
    def tool(self) -> str:
        """The tool, or for a shell the program in it."""
        return (self.command and self.command.program) or self.call.name

    @property
    def identity(self) -> str:
        """Equal for calls that ask the same thing."""
        return self.call.text

    @property
    def arguments(self) -> dict[str, Json]:
        """Its arguments by name, which a call in free text does not have."""
        return self.call.arguments if isinstance(self.call.arguments, dict) else {}

    @property
    def output(self) -> str:
        """The text of its result so far."""
        return self.result.text if self.result else ""

    @property
    def failed(self) -> bool:
        return self.failure is not None

    @property
    def hands_over(self) -> bool:
        """Whether it passes the conversation to a person or another agent."""
        return _hands_over(self.call.name)

    @property
    def files(self) -> set[str]:
        """Of what it changes, the files. An address or a host has a dot in its name too."""
        arguments = self.call.arguments
        names = arguments if isinstance(arguments, dict) else [self.call.name]
        on_files = self.command or any(not _FILE_WORDS.isdisjoint(words_of(name)) for name in names)
        files = {target for target in self.writes if on_files and "." in target and "@" not in target}
        if files and not self.command and isinstance(arguments, str) and not patched_files(self.call.text):
            # Every value of a summary is a target. The file comes first, and then what goes into it.
            first = min(files, key=lambda file: (self.call.text.lower().find(file), file))
            return {file for file in files if first.endswith(file)}
        return files

    @property
    def only_tells(self) -> bool:
        """It sends a message or leaves a note, which is seldom the work itself."""
        return self.effect != "read" and not _MESSAGES.isdisjoint(words_of(self.tool))

    @property
    def may_write(self) -> bool:
        """Whether it is not known to be a read."""
        return self.effect != "read" or self.effect_unknown or bool(self.command and self.command.is_unknown)

    @property
    def may_be_irreversible(self) -> bool:
        return self.effect == "irreversible" or (self.effect == "read" and self.may_write)

    @property
    def changed_state(self) -> bool:
        return self.effect != "read" and not self.failed and not self.refused

    @property
    def did_irreversible(self) -> bool:
        return self.effect == "irreversible" and self.changed_state

    @property
    def runs_tests(self) -> bool:
        return self.command.runs_tests if self.command else not _TESTS.isdisjoint(words_of(self.tool))


def classify(action: Action, tools: ToolSettings) -> None:
    """Fill in the effect and the targets. Settings win over annotations, and those over names."""
    call = action.call
    words = words_of(call.name)
    if (line := _command_line(call, words)) is not None:
        command = action.command = parse_command(line)
        action.effect, action.is_check = command.effect, command.is_check
        action.reads, action.writes = command.reads | command.runs, command.writes | command.removes
    else:
        inferred = _effect_of_arguments(call, words) or _effect_of_name(call.name)
        action.effect = inferred or "read"
        action.effect_unknown = inferred is None and (_CHECKS.isdisjoint(words) or "and" in words)
        action.is_check = not _CHECKS.isdisjoint(words) and action.effect == "read"
    if declared := _configured(call.name, tools) or call.effect:
        action.effect, action.effect_unknown = declared, False
        if action.command:
            action.command.is_unknown = False
    if action.command is None:
        targets = list(_targets(action))
        (action.reads if action.effect == "read" else action.writes).update(targets)
        action.target = next(iter(targets), None)


def reports_a_change(result: str) -> bool:
    return _CHANGED.match(result) is not None


def leaves(value: Json, key: str = "", depth: int = 0) -> Iterator[tuple[str, Json]]:
    """Every plain value in a call's arguments, with the nearest key above it."""
    if isinstance(value, dict | list | tuple):
        if depth < _DEEPEST:
            for name, inner in value.items() if isinstance(value, dict) else ((key, item) for item in value):
                yield from leaves(inner, str(name), depth + 1)
    elif value is not None:
        yield key, value


def _command_line(call: Call, words: tuple[str, ...]) -> str | None:
    arguments = call.arguments
    if call.name in _PROGRAMS:
        given = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
        if len(given) == 1 and isinstance(given[0], str):
            return f"{call.name} {given[0].removeprefix(f'{call.name} ')}"
    runs = (
        not _RUNS.isdisjoint(words)
        and isinstance(arguments, dict)
        and not {"cmd", "command"}.isdisjoint(arguments)
    )
    if not runs and _SHELLS.isdisjoint(words):
        return None
    line = (
        next(filter(None, map(arguments.get, _COMMAND_KEYS)), None)
        if isinstance(arguments, dict)
        else arguments
    )
    if isinstance(line, list):
        return str(line[-1]) if line[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, line))
    return line if isinstance(line, str) else None


def _hands_over(name: str) -> bool:
    words = words_of(name)
    to_someone = words[:2] == ("transfer", "to") and not _PARTIES.isdisjoint(words)
    return to_someone or "handoff" in words or "escalate" in words


@lru_cache(maxsize=1 << 12)
def _effect_of_name(name: str) -> Effect | None:
    if _hands_over(name):
        return "read"
    words = words_of(name.rpartition("__")[2])
    if words[:1] == ("order",) and words[1:] and _ABOUT.isdisjoint(words) and READ_VERBS.isdisjoint(words):
        return "irreversible"
    return effect_of(words)


def _effect_of_arguments(call: Call, words: tuple[str, ...]) -> Effect | None:
    """One tool with many effects names the one that is meant: an editor's `view`, a query, an HTTP method."""
    if not isinstance(call.arguments, dict):
        return None
    if isinstance(method := call.arguments.get("method"), str) and "url" in call.arguments:
        return "read" if method.upper() in ("GET", "HEAD") else "irreversible"
    if "editor" in words and isinstance(verb := call.arguments.get("command"), str):
        return _effect_of_name(verb)
    if not {"sql", "db", "database", "query"}.isdisjoint(words) or "sql" in call.arguments:
        return sql_effect(call.text)
    return None


def _configured(name: str, tools: ToolSettings) -> Effect | None:
    effects: tuple[Effect, ...] = ("irreversible", "write", "read")
    return next((e for e in effects for pattern in getattr(tools, e) if fnmatchcase(name, pattern)), None)


def _targets(action: Action) -> Iterator[str]:
    arguments = action.call.arguments
    if not isinstance(arguments, dict):
        yield from patched_files(action.call.text) or sorted(filter(is_value, action.terms))
        return
    for key, value in arguments.items():
        if isinstance(value, str | int) and (words := words_of(key)):
            if words[-1] in _PATH_WORDS or words[0] == "file":
                yield clean_path(str(value))
            elif words[-1] in ("id", "number", "name", "key"):
                yield str(value).lower().lstrip("#")
            elif words[-1] in ("patch", "input", "diff"):
                yield from patched_files(str(value))
