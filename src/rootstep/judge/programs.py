"""Asks a model through a program of the user's: any command, or Claude Code with its own login."""

import asyncio
import os
import shlex
import shutil
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from anyio import CancelScope
from msgspec import Struct

from rootstep.errors import RootstepError
from rootstep.judge.endpoint import Completion, Endpoint, Unanswered
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import parse
from rootstep.judge.tokens import line, tokens
from rootstep.model import Usage
from rootstep.redaction import Redactor

_CLAUDE_FLAGS = (
    *("-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--disable-slash-commands"),
    *("--no-session-persistence", "--output-format", "json"),
)
"""A run's text is untrusted, so the call gets no tools, hooks, MCP servers or saved session."""
_DETAIL_TOKENS = 80
_POSIX = os.name != "nt"


class _ClaudeResult(Struct):
    is_error: bool
    usage: dict[str, Any]
    result: str = ""


class Program:
    """Runs the program once for each question, with no shell."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        try:
            words = shlex.split(endpoint.name if endpoint.provider == "command" else "claude", posix=_POSIX)
        except ValueError as error:
            raise RootstepError(f"{endpoint} is no command line: {error}") from None
        program, *self._arguments = (word if _POSIX else word.strip('"') for word in words)
        if (path := shutil.which(os.path.expanduser(program))) is None:  # noqa: PTH111 - Path drops "./"
            raise RootstepError(f"{endpoint}: there is no program {program!r} to run")
        self._path = os.path.abspath(path)  # noqa: PTH100 - a link's name can matter to the program

    async def send(self, prompt: Prompt[Any], limit: int | None) -> Completion:
        if self._endpoint.provider == "claude-code":
            return await self._ask_claude(prompt)
        status, reply, complaint = await self._run(self._arguments, f"{prompt.system}\n\n{prompt.text}\n")
        if status:
            raise _failed(status, complaint or reply)
        return Completion(reply, Usage(1, prompt.size, tokens(reply)))

    async def _ask_claude(self, prompt: Prompt[Any]) -> Completion:
        chosen = {"--model": self._endpoint.name, "--effort": self._endpoint.effort}
        flags = [*_CLAUDE_FLAGS, *(f"{flag}={value}" for flag, value in chosen.items() if value)]
        # On Windows the program is a batch file, whose arguments end at a line break.
        flags += ["--system-prompt", " ".join(prompt.system.split())]
        environment = os.environ | {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}  # Or `@path` sends a file.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as empty:
            status, output, complaint = await self._run(flags, prompt.text, cwd=empty, env=environment)
        try:
            answer = parse(output, _ClaudeResult)
        except ValueError:
            raise _failed(status, complaint or output) from None
        if answer.is_error:
            raise _failed(status, answer.result or complaint)
        read = sum(size for name, size in answer.usage.items() if name.endswith("input_tokens"))
        return Completion(answer.result, Usage(1, read, answer.usage.get("output_tokens", 0)))

    async def _run(self, arguments: Sequence[str], text: str, **place: Any) -> tuple[int, str, str]:
        """Return the exit status, the output and the errors."""
        place |= dict.fromkeys(("stdin", "stdout", "stderr"), PIPE) | {"start_new_session": True}
        try:
            process = await asyncio.create_subprocess_exec(self._path, *arguments, **place)
        except OSError as error:
            raise RootstepError(f"{self._endpoint} could not be started: {error.strerror}") from None
        try:
            async with asyncio.timeout(self._endpoint.timeout_s):
                output, errors = await process.communicate(text.encode(errors="replace"))
        except BaseException as error:
            with suppress(ProcessLookupError):  # Its children go too, or they would hold the pipes open.
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
            with CancelScope(shield=True):
                await process.wait()
            raise Unanswered("it timed out", "server") if isinstance(error, TimeoutError) else error from None
        return process.returncode or 0, output.decode(errors="replace"), errors.decode(errors="replace")


def _failed(status: int, said: str) -> Unanswered:
    last = line(Redactor().text(said).strip().rpartition("\n")[2], _DETAIL_TOKENS)
    return Unanswered(f"it failed with status {status}: {last}".rstrip(": "), "server")
