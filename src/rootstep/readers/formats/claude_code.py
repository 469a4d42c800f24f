"""Claude Code's session logs, with their subagents in any of the three layouts, and its headless stream."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rootstep.model import Gap, Json, Run, Step
from rootstep.model.fields import as_dict, as_dicts, as_float, as_str, as_string, dig, strings_in
from rootstep.readers.document import Document, is_plain_name
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.subagents import MAX_DEPTH
from rootstep.readers.logs.thread import UNFINISHED, LogEntry, Thread, lines_of
from rootstep.readers.logs.tools import is_shell

NAME = "claude-code"

_LINES_SNIFFED = 500
_SPAWNING_TOOLS = ("Task", "Agent")
_INJECTED = re.compile(
    r"Caveat: The messages below|<(?:local-command-|bash-|system-reminder|task-notification|ide_"
    r"|user-prompt-submit-hook|user-memory-input)"
)
_LEADING_CONTEXT = re.compile(r"\s*<(system-reminder|ide_\w+)>.*?</\1>\s*", re.S)
_COMMAND_NAME = re.compile(r"<command-name>/?([^<]*)</command-name>")
_HELPER_FILES = ("agent-acompact", "agent-aprompt_suggestion", "agent-aside_question")
"""Claude Code's own model calls. They repeat the session, and take no part in the work."""


def recognises(document: Document) -> bool:
    lines = as_dicts(document.entries[:_LINES_SNIFFED])
    return any(map(_is_message, lines)) or _is_companion(document, lines)


def _is_message(line: dict[str, Json]) -> bool:
    linked = "session_id" in line or ("uuid" in line and ("sessionId" in line or "parentUuid" in line))
    if line.get("subtype") == "init":
        return linked and line.get("type") == "system"
    is_qwens = dig(line, "message", "parts") is not None
    return linked and line.get("type") in ("user", "assistant") and "message" in line and not is_qwens


def _is_companion(document: Document, lines: list[dict[str, Json]]) -> bool:
    """Whether it is a subagent's description, or the log of a session in which nothing was said."""
    if document.source.endswith(".meta.json"):
        return "agentType" in as_dict(document.first)
    keys = {"sessionId", "leafUuid", "snapshot"}
    return bool(lines) and all(
        "type" in line and line.keys() & keys and not line.keys() & {"message", "role", "data"}
        for line in lines
    )


def read(document: Document) -> Iterator[Run]:
    lines = as_dicts(document.entries)
    if not any(map(_is_message, lines)):
        return
    session_id = _first(lines, "sessionId")
    if not session_id and (stream_id := _first(lines, "session_id")):
        session = _AgentLog(_as_session_lines(lines_of(document)))
        session.attach_sidechains()
        yield session_of(session.thread, document, stream_id)
        return
    agent_id = _first(lines, "agentId") if _is_subagent(lines) else ""
    if agent_id and not document.given and _has_parent(document, session_id, agent_id):
        return
    session = _AgentLog(lines_of(document))
    _SubagentFinder(document, session_id, agent_id).attach_all(session)
    yield session_of(session.thread, document, f"agent-{agent_id}" if agent_id else session_id)


def _as_session_lines(stream: list[Json]) -> list[Json]:
    """Return the lines of `--output-format stream-json` in the spelling of a session's log."""
    denials = (denial for line in as_dicts(stream) for denial in as_dicts(line.get("permission_denials")))
    denied = {as_string(denial.get("tool_use_id")) for denial in denials} - {""}

    def respell(line: dict[str, Json]) -> dict[str, Json]:
        was_denied = as_string(dig(line, "message", "content", 0, "tool_use_id")) in denied
        return line | {
            # Here every notice has an id, and not only what the model saw.
            "uuid": line.get("uuid") if "message" in line else None,
            "isSidechain": bool(line.get("parent_tool_use_id")),
            "agentId": line.get("parent_tool_use_id"),
            "isMeta": line.get("isSynthetic"),
            "isApiErrorMessage": line.get("error"),
            "toolDenialKind": was_denied or dig(line, "tool_result_meta", 0, "non_execution_kind"),
        }

    return [respell(line) if isinstance(line, dict) else line for line in stream]


def _first(lines: list[dict[str, Json]], key: str) -> str:
    return next((value for line in lines if (value := as_string(line.get(key)))), "")


def _is_subagent(lines: list[dict[str, Json]]) -> bool:
    return all(line.get("isSidechain") for line in lines if line.get("type") in ("user", "assistant"))


def _has_parent(document: Document, session_id: str, agent_id: str) -> bool:
    folders = Path(document.source).absolute().parent.parts
    depth = folders[::-1].index("subagents") + 2 if "subagents" in folders[-3:] else 0
    up = "../" * depth
    if depth and _open_log(document, f"{up}{folders[-depth]}.jsonl"):
        return True
    if parent := _open_log(document, f"{session_id}.jsonl"):
        # Version 2.0 also leaves warm-up agents beside a session, which never calls them.
        return _names_agent(parent, agent_id) or b'"tool_use"' not in document.utf8
    renamed = (document.open(path) for path in document.nearby(f"{up}*.jsonl") if not path.match("agent-*"))
    return any(parent and _names_agent(parent, agent_id) for parent in renamed)


def _open_log(document: Document, path: str | Path) -> Document | None:
    return document.open(path) or document.open(f"{path}.gz")


def _names_agent(parent: Document, agent_id: str) -> bool:
    return any(_started_agent(line)[0] == agent_id for line in as_dicts(parent.records))


def _started_agent(line: dict[str, Json]) -> tuple[str, str]:
    """Return the subagent that a line reports on, and the call that started it."""
    if line.get("type") == "progress":
        return as_string(dig(line, "data", "agentId")), as_string(line.get("parentToolUseID"))
    blocks = as_dicts(dig(line, "message", "content"))
    return as_string(dig(line, "toolUseResult", "agentId")), _first(blocks, "tool_use_id")


class _AgentLog:
    """Reads an agent's lines in file order. Parent links dangle and fork, and only sort out sidechains."""

    def __init__(self, lines: list[Json]) -> None:
        self.thread = Thread()
        self.started: dict[str, str] = {}
        """The call that started each subagent, by agent id."""
        self.prompts: dict[str, list[str]] = {}
        """The calls that gave each prompt to a subagent."""
        self.agent_names: dict[str, str] = {}
        self.sidechains: dict[str, list[Json]] = {}
        self._chain_of: dict[str, str] = {}
        self._replies: dict[str, LogEntry] = {}
        self._unfinished = False
        self._rendering = {as_string(line.get("version")) for line in as_dicts(lines) if "rendered" in line}
        """The versions that record what the model saw of each attachment."""
        is_subagent = _is_subagent(as_dicts(lines))
        seen = set()
        for line in self.thread.objects(lines):
            # A resumed session repeats earlier lines, with small changes.
            uuid = as_string(line.get("uuid"))
            if uuid and uuid in seen:
                continue
            seen.add(uuid)
            if line.get("isSidechain") and not is_subagent:
                self._set_aside(line)
            else:
                self.thread.at(uuid, line.get("timestamp"))
                self._read(line)
        if self._unfinished:
            self.thread.add_gap(UNFINISHED)

    def attach_sidechains(self) -> None:
        for chain, lines in self.sidechains.items():
            call_id = chain if chain in self.thread.callers else self.started.get(chain)
            self.attach(_AgentLog(lines), call_id, "")

    def attach(self, child: "_AgentLog", call_id: str | None, name: str) -> None:
        prompt = next((entry.request for entry in child.thread.entries if entry.request), "")
        if not call_id and self.prompts.get(prompt):
            call_id = self.prompts[prompt].pop(0)
        self.thread.add_subagent(self.agent_names.get(call_id or "") or name, child.thread, call_id)

    def _set_aside(self, line: dict[str, Json]) -> None:
        uuid, parent = as_string(line.get("uuid")), as_string(line.get("parentUuid"))
        latest = next(reversed(self.sidechains), uuid)
        chain = as_string(line.get("agentId")) or (self._chain_of.get(parent, latest) if parent else uuid)
        self._chain_of[uuid] = chain
        self.sidechains.setdefault(chain, []).append(line)

    def _read(self, line: dict[str, Json]) -> None:
        agent_id, call_id = _started_agent(line)
        if agent_id:
            self.started.setdefault(agent_id, call_id)
        match as_string(line.get("type")):
            case "user" | "assistant" if not isinstance(dig(line, "message", "content"), str | list):
                self.thread.add_damaged()
            case "assistant":
                self._read_reply(line)
            case "user":
                self._read_user(line)
            case "system":
                self._read_system(line)
            case "attachment":
                self._read_attachment(line)
            case "result":
                self._read_ending(line)
            # Only the conversation's own records have a uuid, and `progress` repeats them.
            case other if line.get("uuid") and other != "progress":
                self.thread.add_unknown(other, line)

    def _read_ending(self, line: dict[str, Json]) -> None:
        """Read a stream's last line, whose `is_error` may be false though a limit ended the run."""
        subtype, self._unfinished = as_string(line.get("subtype")), False
        is_told = self.thread.last.kind in ("error", "interrupt")
        if (subtype != "success" or line.get("is_error")) and not is_told:
            said = strings_in([line.get("result"), line.get("errors"), dig(line, "error", "message")])
            self.thread.add_error("\n".join(said) or f"The run ended with {subtype}.", subtype)

    def _read_reply(self, line: dict[str, Json]) -> None:
        for part in self.thread.parse(line["message"] | {"role": "assistant"}):
            if line.get("isApiErrorMessage") or part.message.startswith("[API Error: "):
                self.thread.add_provider_error(part.message, as_str(line.get("error")))
            elif part.model == "<synthetic>":
                self.thread.add_note("bookkeeping", part.message)
            else:
                text = "" if part.message == "(no content)" else part.message
                part = replace(part, message=text, cost=as_float(line.get("costUSD")))
                self._add_to_reply(part, as_string(line["message"].get("id")))

    def _add_to_reply(self, part: Step, reply_id: str) -> None:
        thread = self.thread
        begun = self._replies.get(reply_id) if reply_id else None
        # Results may come between a reply's calls. New text after them is a proxy that reuses its ids.
        if begun is not None and (part.calls or begun is thread.entries[-1] or not begun.step.calls):
            thread.extend(begun, part)
        else:
            self._replies[reply_id] = thread.add(part)
        for call in part.calls:
            if call.name in _SPAWNING_TOOLS:
                arguments = as_dict(call.arguments)
                self.prompts.setdefault(as_string(arguments.get("prompt")).strip(), []).append(call.id)
                self.agent_names[call.id] = as_string(arguments.get("name") or arguments.get("subagent_type"))

    def _read_user(self, line: dict[str, Json]) -> None:
        content, thread = line["message"]["content"], self.thread
        results = [block for block in as_dicts(content) if block.get("type") == "tool_result"]
        for block in results:
            self._read_result(block, line)
        text = thread.text_of([b for b in content if dig(b, "type") != "tool_result"] if results else content)
        if results and not text:
            return
        if line.get("isCompactSummary"):
            thread.add_compaction(text)
        elif text.startswith("[Request interrupted by user"):
            thread.add_interrupt(text)
        elif line.get("isMeta") or (request := _request(text)) is None:
            self._read_injected(text)
        else:
            thread.add_user(text, None if results else request)

    def _read_result(self, block: Json, line: dict[str, Json]) -> None:
        call_id, details = as_string(block.get("tool_use_id")), as_dict(line.get("toolUseResult"))
        tool, failed = self.thread.tool_of(call_id), block.get("is_error") is True
        text = self.thread.text_of(block.get("content"))
        stopped = details.get("interrupted") is True and is_shell(tool) and "timed out" not in text
        denied = failed and bool(line.get("toolDenialKind"))
        self.thread.add_output(call_id, text, failed=failed, refused=stopped or denied)
        if details.get("truncated") is True:
            reason = f"{tool} cut its output short for the agent"
            self.thread.add_gap(Gap("truncated", reason=reason, hides=False))

    def _read_injected(self, text: str) -> None:
        if text.startswith("<local-command-std") and self.thread.last.message.startswith("<command-"):
            command = self.thread.entries[-1]  # The CLI answered it itself, as it does /model.
            command.request = None
            command.amend(role="system", kind="bookkeeping")
        self.thread.add_note("bookkeeping", text)

    def _read_system(self, line: dict[str, Json]) -> None:
        # The other subtypes are notices on the user's screen, which the model does not see.
        if line.get("subtype") in ("compact_boundary", "microcompact_boundary"):
            self.thread.add_compaction(as_string(line.get("content")))
        elif line.get("subtype") == "init":
            self.thread.awaits_prompt = self._unfinished = True

    def _read_attachment(self, line: dict[str, Json]) -> None:
        """Read context that Claude Code added to the prompt. The agent may take values from it."""
        attachment = as_dict(line.get("attachment"))
        kind = as_string(attachment.get("type"))
        if kind == "queued_command":
            text = self.thread.text_of(attachment.get("prompt"))
            if _request(text) is not None:
                # Typed while the agent worked, so it steers the request in hand.
                self.thread.add_user(text, None)
                return
        seen = line.get("rendered") if as_string(line.get("version")) in self._rendering else attachment
        if seen and kind not in ("hook_success", "deferred_tools_delta", "prompt_snapshot"):
            self.thread.add_note("bookkeeping", "\n".join(strings_in(seen)))


def _request(text: str) -> str | None:
    """Return what the person asked for, or None for a line that Claude Code wrote in the user's name."""
    start = 0
    while context := _LEADING_CONTEXT.match(text, start):
        start = context.end()
    own = text[start:].strip()
    if _INJECTED.match(own) or (start and not own):
        return None
    if own.startswith("<command-") and (name := _COMMAND_NAME.search(own)):
        arguments = own.partition("<command-args>")[2].rpartition("</command-args>")[0]
        return f"/{name[1]} {arguments}".strip()
    return own


class _SubagentFinder:
    """Finds the subagents of a session, and theirs in turn. Each is attached once."""

    def __init__(self, document: Document, session_id: str, own_id: str) -> None:
        self._document = document
        self._taken = {own_id}
        folders = () if own_id else {document.stem, session_id}
        self._files = {
            path.name.partition(".")[0].removeprefix("agent-"): path
            for folder in sorted(folders)
            if is_plain_name(folder)
            for path in document.nearby(f"{folder}/subagents/**/agent-*.jsonl*")
            if not path.name.startswith(_HELPER_FILES)
        }

    def attach_all(self, session: _AgentLog) -> None:
        self._attach_named(session, 0)
        # A subagent that was still at work, or was killed, has no result to name it.
        for agent_id in self._files:
            self._attach_file(session, agent_id, None, 0)

    def _attach_named(self, session: _AgentLog, depth: int) -> None:
        self._taken.update(session.sidechains)
        session.attach_sidechains()
        # Results come back in any order, and subagents read best in the order of their calls.
        order = {call_id: n for n, call_id in enumerate(session.thread.callers)}
        for agent_id, call_id in sorted(session.started.items(), key=lambda pair: order.get(pair[1], 0)):
            self._attach_file(session, agent_id, call_id, depth)

    def _attach_file(self, parent: _AgentLog, agent_id: str, call_id: str | None, depth: int) -> None:
        if agent_id in self._taken:
            return
        self._taken.add(agent_id)
        path = self._files.get(agent_id) or Path(f"agent-{agent_id}.jsonl")
        log = _open_log(self._document, path) if depth < MAX_DEPTH else None
        if log is None:
            parent.thread.add_missing_file(call_id, f"the subagent's log {path.name}")
            return
        child = _AgentLog(lines_of(log))
        meta_file = log.open(f"{log.stem}.meta.json")
        meta = as_dict(meta_file.first) if meta_file else {}
        call_id = call_id or as_string(meta.get("toolUseId"))
        parent.attach(child, call_id, as_string(meta.get("name") or meta.get("agentType")))
        self._attach_named(child, depth + 1)
