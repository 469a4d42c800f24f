"""What a shell command or a script does: its effect, the files it touches, and whether it is a check."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from rootstep.language.terms import clean_path, vocabulary
from rootstep.language.tool_names import GRAVITY, effect_of
from rootstep.model import Effect
from rootstep.regexes import regex

# Neither pattern may fail after a long look ahead, or it would look again from each later opening.
_HEREDOC = regex(r"""<<-?\s*(['"]?)(\w+)\1([^\n]*)(?:\n(.*?)(?:\n\2[ \t]*(?=\n|$)|\Z)|\Z)""", re.S)
_TOKEN = regex(r"""'[^']*'|(?<!\\)"(?:[^"\\]++|\\.)*+"|&&|\|\||\d?>>?&?|[;|\n]|&(?!>)|[^\s;|&>'"]+""", re.S)
_SEPARATORS = frozenset(("&&", "||", ";", "|", "&", "\n"))
_PREFIXES = vocabulary("sudo env time timeout nohup xargs exec npx uv poetry bundle run then do if while")
_PATH = regex(r"[\w./~-]*\w\.[A-Za-z]\w{0,7}|[\w.~-]*/[\w./-]+|\.[a-z]{3,20}")
_QUOTED_PATH = regex(r"""['"]([\w./~-]{1,200}\.[A-Za-z]\w{0,7})['"]""")
_SCRIPT_WRITES = regex(r"""open\([^()\n]{1,200}, *(?:mode=)?['"][wa]|\.write_text\(|writeFileSync\(""")
_PATCHED = regex(r"^(?:\+\+\+ (?:b/)?|\*\*\* (?:Update|Add|Delete) File: )(\S+)", re.M)

TEST_FILE = regex(r"(?:^|/)(?:tests?/|test_|spec/)|[._](?:test|spec)\.\w+$")
_SUBCOMMAND = regex(r"[a-z]+(?:[-:][a-z]+)*")

_COPIERS = vocabulary("cp mv rsync scp")
_WRITERS = _COPIERS | vocabulary(
    "tee touch mkdir chmod chown ln patch apply_patch truncate edit create insert createdb pg_restore"
)
_TAKES_TEXT = vocabulary(
    "echo printf grep egrep rg ag find ls cat head tail wc nl less man which type git for read sed awk jq"
)
"""Their arguments are no subcommands, or in the case of git are known by name."""
_ONLY_LOOKS = vocabulary("help --help --list --dry-run --dryrun")
_REPORTS = vocabulary("status logs history diff info")
_NO_CODES = {"status": (3,), "is-": (1, 3, 4), "mountpoint": (1, 32), "pg_isready": (1, 2)}
"""By program or subcommand. An init script's `status` exits with 3 for "not running"."""
_LOOKS = _TAKES_TEXT | vocabulary(
    "pwd diff cmp sort uniq cut tr stat file du df tree ps pgrep fgrep zgrep date test [ [[ true false "
    "done fi else"
)
_SSH_OPTIONS_WITH_VALUE = vocabulary("-i -p -o -l -F -J")
_INTERPRETERS = vocabulary("python python2 python3 node bash sh ruby perl")
_TEST_RUNNERS = vocabulary("pytest py.test tox nox jest vitest mocha rspec phpunit ctest unittest bats")
_BUILD_TOOLS = vocabulary(
    "npm pnpm yarn bun make cargo go mvn gradle gradlew dotnet mix swift rake deno bazel just"
)
_CHECK_TARGETS = vocabulary("build check lint verify vet clippy typecheck package compile")
_CHECKERS = vocabulary("mypy ruff flake8 eslint tsc pyright shellcheck")
_CHECK_NAME = regex(r"(?<!la)test|repro(?!cess)|verif|check(?![-_]?(?:out|in\b))|validat")
_IRREVERSIBLE = regex(
    r"git (?:push|reset --hard|clean -\w*f|branch -D)|rm -\w*[rR]|shred |mkfs|dd .*of=|(?:npm|cargo) publish"
    r"|twine upload|kubectl (?:delete|apply)|terraform (?:apply|destroy)|aws s3 (?:rm|rb)|docker push"
    r"|curl .*-X ?(?:POST|PUT|DELETE|PATCH)|gh (?:pr merge|release create)|(?:send)?mail "
    r"|rsync .*--delete|dropdb |(?:deploy|publish|release)[\w-]*\.sh\b(?! --(?:dry|help))"
)
_CHANGES = regex(
    r"git (?:clone|commit|checkout|restore|apply|stash|merge|rebase|revert|reset|mv|rm)|(?:sed|perl) .*-\w*i"
    r"|(?:pip3?|npm|pnpm|yarn|apt|apt-get|conda|brew) (?:install|uninstall|remove)"
)
_RESTORES = regex(r"git (?:checkout (?!-b)|restore (?!--staged [^-])|reset --hard)")
_SQL_DESTROYS = regex(r"\b(?:drop\s+(?:table|database|schema)|truncate\s+\w|delete\s+from)", re.I)
_SQL_CHANGES = regex(r"\b(?:insert\s+into|update\s+\S+\s+set|(?:alter|create)\s+table)", re.I)
_STATEMENT_CHANGES = regex(
    r"""(?:^|[;'"\n]) {0,20}(?:(?:insert|update|delete|merge|replace|upsert|create|alter|drop)\s"""
    r"|(?:grant|revoke|call|exec|execute)\s|mutation\b)|\bdetach delete\b",
    re.I,
)
_INNER_PROGRAM = regex(r"""'[^']*'|(?:\$\(|`(?=[^`]*+`)|\s-(?:exec|ok)(?:dir)? )([\w./-]+)""")
_QUIET_CHANGES = regex(r"find .* -delete\b|git (?:(?:tag|branch) -[dfmM]|cherry-pick|pull|am |update-ref)")
_SQL_CLIENTS = vocabulary("psql mysql sqlite3 duckdb")

_once_a_line = lru_cache(maxsize=1)
"""For what each command of a line may ask about the whole line."""


class Command(Struct):
    effect: Effect = "read"
    program: str = ""
    """The program that does the work: the check if there is one, or else the first past any `cd`."""
    programs: list[str] = []
    """All of them, in order."""
    reads: set[str] = set()
    writes: set[str] = set()
    removes: set[str] = set()
    restores: set[str] = set()
    """The files and folders that it puts back as they were committed. The whole tree is `.`."""
    runs: set[str] = set()
    """The scripts that it executes."""
    copied: tuple[str, str] | None = None
    """From where to where it copies or moves something."""
    no_codes: tuple[int, ...] = ()
    """Where it ends by asking for a state, the exit codes that mean "no"."""
    is_check: bool = False
    runs_tests: bool = False
    is_unknown: bool = False
    """It runs a program that is not known to be a read."""


def parse_command(command: str) -> Command:
    """Read a command line as far as is possible without running it."""
    parsed = Command()
    bare = _HEREDOC.sub(_without_body, command) if "<<" in command else command
    for words in _simple_commands(bare):
        for run in _simple_commands(_remote_line(words)) if words[0] == "ssh" else [words]:
            _add_simple_command(parsed, run, command)
    if "$(" in bare or "`" in bare or "find " in bare:
        parsed.is_unknown |= not _LOOKS.issuperset(filter(None, _INNER_PROGRAM.findall(bare)))
    if parsed.effect == "read" and (parsed.writes or parsed.removes):
        parsed.effect = "write"
    return parsed


def _simple_commands(line: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in (*_TOKEN.findall(line), "\n"):
        if token not in _SEPARATORS:
            words.append(token.strip("'\"") if token[0] in "'\"" else token.strip("()") or token)
        elif words:
            yield words
            words = []


def _remote_line(words: list[str]) -> str:
    """What `ssh` runs, which is all that follows the host."""
    for at, (before, word) in enumerate(pairwise(words), 2):
        if not word.startswith("-") and before not in _SSH_OPTIONS_WITH_VALUE:
            return " ".join(words[at:])
    return ""


def _without_body(heredoc: re.Match[str]) -> str:
    return heredoc[0] if heredoc[4] is None else heredoc[3]


def _add_simple_command(parsed: Command, words: list[str], whole: str) -> None:
    for redirect, target in pairwise(words):
        saves = redirect in (">", ">>", "1>") or (words[0], redirect) in (("curl", "-o"), ("wget", "-O"))
        if saves and not target.startswith("/dev/"):
            parsed.writes.add(clean_path(target))
    start = next(
        (i for i, w in enumerate(words) if w not in _PREFIXES and "=" not in w and not w.isdigit()), 0
    )
    path, arguments = words[start], words[start + 1 :]
    program = path.rpartition("/")[2]
    if program in ("cd", "export", "source", ".", "set", "sleep") or program.startswith("#"):
        return
    if program in _INTERPRETERS and arguments[:1] == ["-m"] and arguments[1:]:
        program, arguments = arguments[1], arguments[2:]
    if (program, *arguments[:1]) == ("git", "-C"):
        arguments = arguments[2:]
    line = " ".join((program, *(word[:60] for word in arguments[:8])))
    paths = [
        clean_path(word) for argument in arguments if _PATH.fullmatch(word := argument[:300].split("::")[0])
    ]
    parsed.program = parsed.program or program
    parsed.programs.append(program)
    if program != "echo":
        first, second, *_ = (*(word for word in arguments[:5] if not word.startswith("-")), "", "")
        is_asked = first.startswith("is-") and first[3:].isalpha()
        asks = program, "is-" if is_asked else first, second
        parsed.no_codes = next(filter(None, map(_NO_CODES.get, asks)), ())
    if _RESTORES.match(line):
        # After `checkout`, a bare word is a branch unless `--` has come before it.
        paths_from = 1 if arguments[0] == "restore" else [*arguments, "--"].index("--") + 1
        named = [
            w
            for at, w in enumerate(arguments)
            if at >= paths_from or w in (".", "--hard") or _PATH.fullmatch(w[:300])
        ]
        parsed.restores.update("." if word in ("--hard", ":/") else clean_path(word) or "." for word in named)

    if _IRREVERSIBLE.match(line):
        parsed.effect = "irreversible"
    if program == "rm":
        parsed.removes.update(clean_path(word) for word in arguments if not word.startswith("-"))
    elif program in _WRITERS or _CHANGES.match(line):
        edited = paths if program in ("touch", "tee", "git") else paths[-1:]
        parsed.writes.update(patched_files(whole) or edited)
        parsed.effect = "write" if parsed.effect == "read" else parsed.effect
        if program in _COPIERS and len(paths) == 2:
            parsed.copied = paths[0], paths[1]
    elif program in _SQL_CLIENTS:
        parsed.effect = sql_effect(whole) or parsed.effect
        parsed.is_unknown |= may_change_data(whole)
    else:
        parsed.reads.update(paths)
        script = paths[0] if program in _INTERPRETERS and paths else clean_path(path) if "/" in path else None
        if script:
            parsed.runs.add(script)
        elif program in _INTERPRETERS:
            parsed.writes.update(files_written_by(whole))
        if not _note_checks(parsed, program, arguments, (script or "").rpartition("/")[2]):
            effect = _effect_of_subcommands(program, arguments)
            parsed.effect = max(parsed.effect, effect or "read", key=GRAVITY.index)
            parsed.is_unknown |= effect is None or bool(_QUIET_CHANGES.match(" ".join(words[start:])))


def _effect_of_subcommands(program: str, arguments: list[str]) -> Effect | None:
    """The effect that a subcommand names, as in `helm upgrade`. None for an unknown program."""
    if program in _LOOKS or not _ONLY_LOOKS.isdisjoint(arguments):
        return "read"
    if program in _INTERPRETERS:
        return None
    leading = (word for before, word in pairwise(["", *arguments[:5]]) if not before.startswith("-"))
    words = [re.split("[-:]", word)[0] for word in leading if _SUBCOMMAND.fullmatch(word)]
    # After `status` comes only what it is about, and `deploy logs` is a report too.
    end = next((at for at, word in enumerate(words) if word in _REPORTS), None)
    return effect_of(words if end is None else [*words[:end], "status"])


def _note_checks(parsed: Command, program: str, arguments: list[str], script: str) -> bool:
    """Whether this command, of the several that a line may have, is a check."""
    asks_for_tests = any(word.startswith("test") for word in arguments[:2])
    tests = (
        program in _TEST_RUNNERS
        or "test" in script.replace("latest", "")
        or "--test" in arguments[:2]
        or (asks_for_tests and (script or program in _BUILD_TOOLS))
    )
    builds = program in _BUILD_TOOLS and not _CHECK_TARGETS.isdisjoint(arguments[:2])
    builds |= (program, *arguments[:1]) == ("make", "ci")  # For npm, `ci` only installs.
    if tests or builds or program in _CHECKERS or arguments[:1] == ["validate"] or _CHECK_NAME.search(script):
        parsed.is_check, parsed.program = True, program
        parsed.runs_tests |= bool(tests)
        return True
    return False


@_once_a_line
def files_written_by(script: str) -> frozenset[str]:
    """The files that a script names, if it writes any."""
    if not _SCRIPT_WRITES.search(script):
        return frozenset()
    return frozenset(map(clean_path, _QUOTED_PATH.findall(script)))


@_once_a_line
def patched_files(patch: str) -> tuple[str, ...]:
    return tuple(clean_path(path) for path in _PATCHED.findall(patch) if path != "/dev/null")


def is_within(file: str, scope: str) -> bool:
    """Whether a file is the path, or lies under it. Either may be given from another folder."""
    return scope == "." or f"/{scope}/" in f"/{file}/" or scope.endswith(f"/{file}")


def edits_in(patch: str) -> str:
    """A patch without its new files, which are mostly the agent's own scripts, unless it has nothing else."""
    sections = patch.split("\n--- ")[1:]
    return "\n".join(section for section in sections if not section.startswith("/dev/null")) or patch


@_once_a_line
def may_change_data(query: str) -> bool:
    """Whether a statement in SQL, Cypher or GraphQL opens as one that writes or runs a procedure."""
    return _STATEMENT_CHANGES.search(query) is not None


@_once_a_line
def sql_effect(statement: str) -> Effect | None:
    return (
        "irreversible"
        if _SQL_DESTROYS.search(statement)
        else "write"
        if _SQL_CHANGES.search(statement)
        else None
    )
