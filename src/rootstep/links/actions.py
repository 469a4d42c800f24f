"""A call as an action: whether it reads, writes or cannot be undone, and what it touches."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import repeat

from msgspec import Struct

from rootstep.language import field_names, terms_of, tool_names, tool_says, values_in, words_of
from rootstep.language.terms import clean_path
from rootstep.links.shell import Command, may_change_data, parse_command, patched_files, sql_effect
from rootstep.model import Call, Effect, Json, Result
from rootstep.regexes import regex
from rootstep.settings import ToolSettings

_DEEPEST = 8
_OPERATION = regex(r"(?i)(?:(?:http|request)[_-]?)?(?:method|verb)|action|operation|op|command")
_HOLDERS = (dict, list, tuple)


class Action(Struct, eq=False):
    """A call, with its result once that has arrived."""

    call: Call
    index: int
    """Its place among the run's actions."""
    position: int
    """The position of the step that made the call."""
    by_user: bool
    terms: frozenset[str]
    tool: str = ""
    """The tool, or for a shell the program in it."""
    effect: Effect = "read"
    effect_unknown: bool = False
    """Nothing says what the tool does. It is checked as a write, but never said to have changed anything."""
    command: Command | None = None
    is_check: bool = False
    reads: set[str] = set()
    writes: set[str] = set()
    """The files and records that it changes."""
    target: str | None = None
    """The first file or record that its arguments name, which is usually the one that it is about."""
    result: Result | None = None
    result_position: int | None = None
    result_terms: frozenset[str] = frozenset()
    failed: bool = False
    failure: str | None = None
    """The line that shows it failed. Empty where only a flag does, None where it did not fail."""
    refused: bool = False
    """A person or a policy declined it, which is nobody's error."""
    provoked: bool = False
    """Its failure was the point of the call, or what the call was to find out."""
    repaired_by: "Action | None" = None
    undone_by: "Action | None" = None
    """The command that put every file that it changed back as it was."""

    @property
    def identity(self) -> str:
        """A key that calls share if they ask the same thing."""
        return self.call.text

    @property
    def arguments(self) -> dict[str, Json]:
        """Its arguments by name, which a call in free text does not have."""
        return self.call.arguments if isinstance(self.call.arguments, dict) else {}

    @property
    def added(self) -> frozenset[str]:
        """The terms that an edit's new text has, and its old text lacks."""
        texts = {words_of(k)[:1]: v for k, v in self.arguments.items() if isinstance(v, str)}
        return terms_of(texts.get(("new",), "")) - terms_of(texts.get(("old",), ""))

    @property
    def output(self) -> str:
        """The text of its result so far."""
        return self.result.text if self.result else ""

    def is_named(self, words: frozenset[str]) -> bool:
        """Whether its tool's name holds one of the words."""
        return not words.isdisjoint(words_of(self.tool))

    @property
    def hands_over(self) -> bool:
        """Whether it passes the conversation to a person or another agent."""
        return _hands_over(self.call.name)

    @property
    def files(self) -> set[str]:
        """The files among what it changes. An address or a host has a dot in its name too."""
        arguments = self.call.arguments
        names = arguments if isinstance(arguments, dict) else [self.call.name]
        on_files = self.command or any(not field_names.FILES.isdisjoint(words_of(name)) for name in names)
        files = {target for target in self.writes if on_files and "." in target and "@" not in target}
        if files and not self.command and isinstance(arguments, str) and not patched_files(self.call.text):
            # Every value of a summary is a target. The file comes first, and then what goes into it.
            first = min(files, key=lambda file: (self.call.text.lower().find(file), file))
            return {file for file in files if first.endswith(file)}
        return files

    @property
    def only_tells(self) -> bool:
        """Whether it sends a message or leaves a note, which is seldom the work itself."""
        return self.effect != "read" and self.is_named(tool_names.MESSAGES)

    @property
    def may_write(self) -> bool:
        """Whether it is not known to be a read."""
        return self.effect != "read" or self.effect_unknown or bool(self.command and self.command.is_unknown)

    @property
    def may_be_irreversible(self) -> bool:
        return self.effect == "irreversible" or (self.effect == "read" and self.may_write)

    @property
    def still_fails(self) -> bool:
        """Whether it failed, was not meant to, and has not been made good."""
        return self.failed and not self.provoked and not self.repaired_by

    @property
    def failing_tool(self) -> str:
        """What to name for its failure. In a line that prepares files and runs a program, the program."""
        if not self.command or self.tool not in tool_names.PREPARES or f"{self.tool}: " in self.output:
            return self.tool
        minor = tool_names.PREPARES | tool_names.FILTERS
        return next((name for name in reversed(self.command.programs) if name not in minor), self.tool)

    @property
    def changed_state(self) -> bool:
        return self.effect != "read" and not self.failed and not self.refused

    @property
    def did_irreversible(self) -> bool:
        return self.effect == "irreversible" and self.changed_state

    @property
    def runs_tests(self) -> bool:
        return self.command.runs_tests if self.command else self.is_named(tool_names.TESTS)


def classify(action: Action, tools: ToolSettings) -> None:
    """Fill in the effect and the targets. Settings win over annotations, and those over names."""
    call = action.call
    action.tool, words = call.name, words_of(call.name)
    if (line := _command_line(call, words)) is not None:
        command = action.command = parse_command(line)
        action.tool = command.program or call.name
        action.effect, action.is_check = command.effect, command.is_check
        action.reads, action.writes = command.reads | command.runs, command.writes | command.removes
    else:
        inferred = _effect_of_arguments(call, words) or _effect_of_name(call.name)
        action.effect = inferred or "read"
        action.is_check = not tool_names.CHECKS.isdisjoint(words) and action.effect == "read"
        action.effect_unknown = action.effect == "read" and (
            not (inferred or action.is_check) or _name_says_more(call.name) or _asks_for_more(call, words)
        )
    if declared := _configured(call.name, tools) or call.effect:
        action.effect, action.effect_unknown = declared, False
        if action.command:
            action.command.is_unknown = False
    if action.command is None:
        targets = list(_targets(action))
        (action.reads if action.effect == "read" else action.writes).update(targets)
        action.target = next(iter(targets), None)


def reports_a_change(result: str) -> bool:
    message = tool_says.OWN_MESSAGE.match(result)
    return tool_says.CHANGED.match(message[1] if message else result) is not None


def leaves(value: Json, key: str = "", depth: int = 0) -> list[tuple[str, Json]]:
    """Every plain value in a call's arguments, with the nearest key above it."""
    found: list[tuple[str, Json]] = []
    items = zip(repeat(key), value if isinstance(value, _HOLDERS) else [value])
    for name, inner in value.items() if isinstance(value, dict) else items:
        if isinstance(inner, _HOLDERS):
            found += leaves(inner, str(name), depth + 1) if depth + 1 < _DEEPEST else ()
        elif inner is not None:
            found.append((str(name), inner))
    return found


def _command_line(call: Call, words: tuple[str, ...]) -> str | None:
    arguments = call.arguments
    if call.name in tool_names.PROGRAMS:
        given = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
        if len(given) == 1 and isinstance(given[0], str):
            return f"{call.name} {given[0].removeprefix(f'{call.name} ')}"
    runs = (
        not tool_names.RUNS.isdisjoint(words)
        and isinstance(arguments, dict)
        and not {"cmd", "command"}.isdisjoint(arguments)
    )
    if not runs and tool_names.SHELLS.isdisjoint(words):
        return None
    line = (
        next(filter(None, map(arguments.get, field_names.COMMAND_KEYS)), None)
        if isinstance(arguments, dict)
        else arguments
    )
    if isinstance(line, list):
        return str(line[-1]) if line[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, line))
    return line if isinstance(line, str) else None


def _hands_over(name: str) -> bool:
    words = words_of(name)
    to_someone = words[:2] == ("transfer", "to") and not tool_names.PARTIES.isdisjoint(words)
    return to_someone or "handoff" in words or "escalate" in words


@lru_cache(maxsize=1 << 12)
def _effect_of_name(name: str) -> Effect | None:
    if _hands_over(name):
        return "read"
    words = words_of(name.rpartition("__")[2])
    if (
        words[:1] == ("order",)
        and words[1:]
        and tool_names.ABOUT_AN_ORDER.isdisjoint(words)
        and tool_names.READ_VERBS.isdisjoint(words)
    ):
        return "irreversible"
    return tool_names.effect_of(words)


@lru_cache(maxsize=1 << 12)
def _name_says_more(name: str) -> bool:
    words = words_of(name.rpartition("__")[2])
    return bool(words) and tool_names.may_do_more(words)


def _asks_for_more(call: Call, words: tuple[str, ...]) -> bool:
    """Whether the arguments of a call that is named as a read name a write, or send a body to a URL."""
    takes_statements = not tool_names.DATABASES.isdisjoint(words)
    for key, value in leaves(call.arguments):
        if not isinstance(value, str):
            continue
        if _OPERATION.fullmatch(key) and tool_names.PASSES_ON.isdisjoint(words):
            if tool_names.effect_of(words_of(value)) not in (None, "read"):
                return True
        elif (takes_statements or key in ("sql", "statement")) and may_change_data(value):
            return True
    return isinstance(call.arguments, dict) and "url" in call.arguments and bool(call.arguments.get("body"))


def _effect_of_arguments(call: Call, words: tuple[str, ...]) -> Effect | None:
    """The effect that the arguments name: an editor's `view`, a query, an HTTP method."""
    if not isinstance(call.arguments, dict):
        return None
    if isinstance(method := call.arguments.get("method"), str) and "url" in call.arguments:
        return (_effect_of_name(call.name) or "read") if method.upper() in ("GET", "HEAD") else "irreversible"
    if "editor" in words and isinstance(verb := call.arguments.get("command"), str):
        return _effect_of_name(verb)
    if not tool_names.DATABASES.isdisjoint(words) or "sql" in call.arguments:
        return sql_effect(call.text)
    return None


def _configured(name: str, tools: ToolSettings) -> Effect | None:
    if not (tools.irreversible or tools.write or tools.read):
        return None
    effects: tuple[Effect, ...] = ("irreversible", "write", "read")
    return next((e for e in effects for pattern in getattr(tools, e) if fnmatchcase(name, pattern)), None)


def _targets(action: Action) -> Iterator[str]:
    arguments = action.call.arguments
    if not isinstance(arguments, dict):
        yield from patched_files(action.call.text) or values_in(action.terms)
        return
    for key, value in arguments.items():
        if isinstance(value, str | int) and (words := words_of(key)):
            if words[-1] in field_names.PATHS or words[0] == "file":
                yield clean_path(str(value))
            elif words[-1] in ("id", "number", "name", "key"):
                yield str(value).lower().lstrip("#")
            elif words[-1] in ("patch", "input", "diff"):
                yield from patched_files(str(value))
            elif _is_reference(words[-1], action) and field_names.RECORD_ID.fullmatch(str(value)):
                yield str(value).lower().lstrip("#")


def _is_reference(argument: str, action: Action) -> bool:
    """Whether an argument may name the record, as in `void_ticket(ticket="T-204")`, or being the only one."""
    return len(action.arguments) == 1 or argument in ("ref", "reference", *words_of(action.call.name))
