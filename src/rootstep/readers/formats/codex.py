"""Codex CLI rollouts. `response_item` records are what the model saw; events only add to them."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from rootstep.messages import parse_arguments, token_counts
from rootstep.model import Json, Result, Run, Step
from rootstep.model.fields import as_dict, as_dicts, as_int, as_str, as_string, dig
from rootstep.readers.document import Document, is_plain_name
from rootstep.readers.logs.codex_items import CodeMode, read_item
from rootstep.readers.logs.runs import session_of
from rootstep.readers.logs.subagents import MAX_DEPTH
from rootstep.readers.logs.thread import LogEntry, Thread, join_lines, lines_of, missing_file
from rootstep.readers.logs.tools import is_refusal, make_call, make_result

NAME = "codex"

_RECORDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_INJECTED = re.compile(r"\s*(?:<([\w-]+)[ >]|</image>|# AGENTS\.md instructions)")
_TOOL_FAILURE = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|unsupported (?:custom tool )?call"
    r"|(?:exec_command|write_stdin|tool call) (?:failed|error)|execution error: |failed in sandbox"
)
_ASKED_OF_A_HOSTED_TOOL = ("action", "arguments", "revised_prompt")
_IDE_REQUEST = "## My request for Codex:\n"


def recognises(document: Document) -> bool:
    lines = as_dicts(document.records[:20])
    if any(line.get("type") in _RECORDS and isinstance(line.get("payload"), dict) for line in lines):
        return True
    # The first rollouts had a bare header, and then bare items.
    header = as_dict(document.first)
    return {"id", "timestamp"} < header.keys() <= {"id", "timestamp", "instructions", "git"}


def read(document: Document) -> Iterator[Run]:
    meta = _meta(document)
    if not document.given and _has_parent(document, meta):
        return
    thread_id = as_string(meta.get("id"))
    thread = _read_thread(document, set(), {thread_id}, 0)
    _inherit(thread, document)
    instructions = as_string(meta.get("instructions") or dig(meta, "base_instructions", "text"))
    yield session_of(thread, document, thread_id, instructions)


def _inherit(thread: Thread, log: Document) -> None:
    """Put before a fork the history that it starts from, which stays in the rollouts of its forebears."""
    for _ in range(MAX_DEPTH):
        if not (base := as_dict(_meta(log).get("history_base"))):
            return
        base_id, end = as_string(base.get("thread_id")), as_int(base.get("end_ordinal_exclusive")) or 0
        if (found := _find_rollout(log, base_id)) is None:
            for entry in thread.entries[:1]:
                entry.gaps.append(missing_file(f"the rollout {base_id}, from which this one was forked,"))
            return
        log = found
        lines = [line for line in log.records if (as_int(dig(line, "ordinal")) or 0) < end]
        for entry in (earlier := _Rollout(lines).thread.entries):
            entry.inherited = True
        thread.entries[:0] = earlier


def _meta(document: Document) -> dict[str, Json]:
    lines = as_dicts(document.records[:20])
    meta = next((line.get("payload") for line in lines if line.get("type") == "session_meta"), document.first)
    return as_dict(meta)


def _spawn(meta: dict[str, Json]) -> dict[str, Json]:
    return as_dict(dig(meta, "source", "subagent", "thread_spawn"))


def _has_parent(document: Document, meta: dict[str, Json]) -> bool:
    parent = _find_rollout(document, as_string(_spawn(meta).get("parent_thread_id")))
    return parent is not None and as_string(meta.get("id")) in _started_threads(as_dicts(parent.records))


def _find_rollout(document: Document, thread_id: str) -> Document | None:
    """Find a rollout, whose name ends in its id, in the folder of the day on which it began."""
    if not is_plain_name(thread_id):
        return None
    patterns = [f"*{thread_id}.jsonl*"]
    if all(part.isdigit() for part in Path(document.source).absolute().parts[-4:-1]):
        patterns.append(f"../../../*/*/*/*{thread_id}.jsonl*")
    else:
        # Files that were copied out of the sessions folder are often renamed.
        patterns.append("*.jsonl*")
    logs = (document.open(path) for pattern in patterns for path in document.nearby(pattern))
    likely = (log for log in logs if log and thread_id.encode() in log.utf8)
    return next((log for log in likely if _meta(log).get("id") == thread_id), None)


def _started_threads(lines: list[dict[str, Json]]) -> dict[str, str]:
    """Return the call that started each subagent, by the subagent's thread id."""
    started: dict[str, str] = {}
    spawning = set()
    for payload in (as_dict(line.get("payload")) for line in lines):
        payload = as_dict(payload.get("item")) or payload
        call_id = as_string(payload.get("call_id") or payload.get("event_id") or payload.get("id"))
        thread_id = payload.get("new_thread_id")
        if payload.get("name") == "spawn_agent":
            spawning.add(call_id)
        elif call_id in spawning:
            output = as_dict(parse_arguments(payload.get("output")))
            thread_id = thread_id or payload.get("agent_thread_id") or output.get("agent_id")
        if as_string(thread_id):
            started.setdefault(as_string(thread_id), call_id)
    return started


def _read_thread(document: Document, inherited_turns: set[str], taken: set[str], depth: int) -> Thread:
    lines = list(_own_lines(lines_of(document), inherited_turns))
    thread = _Rollout(lines).thread
    turns = inherited_turns | {turn for line in lines if (turn := _turn_id(line))}
    for thread_id, call_id in _started_threads(as_dicts(lines)).items():
        if thread_id in taken:
            continue
        taken.add(thread_id)
        log = _find_rollout(document, thread_id) if depth < MAX_DEPTH else None
        if log is None:
            thread.add_missing_file(call_id, f"the rollout of subagent {thread_id}")
        else:
            name = as_string(_spawn(_meta(log)).get("agent_nickname"))
            thread.add_subagent(name, _read_thread(log, turns, taken, depth + 1), call_id)
    return thread


def _turn_id(line: Json) -> str:
    opens_turn = dig(line, "type") == "turn_context" or dig(line, "payload", "type") == "task_started"
    return as_string(dig(line, "payload", "turn_id")) if opens_turn else ""


def _own_lines(lines: list[Json], inherited_turns: set[str]) -> Iterator[Json]:
    """Leave out the parent's turns, which a forked subagent replays."""
    replaying = False
    for line in lines:
        if turn := _turn_id(line):
            replaying = turn in inherited_turns
        if not replaying:
            yield line


class _Rollout:
    """Reads one agent's records into a thread."""

    def __init__(self, lines: list[Json]) -> None:
        self.thread = Thread()
        events = [as_dict(line.get("payload")) for line in as_dicts(lines) if line.get("type") == "event_msg"]
        self._typed = {text.strip() for event in events if (text := _typed_text(event)) is not None}
        ended = filter(None, (read_item(as_dict(event.get("item")) or event, Thread()) for event in events))
        self._flags = {result.call: result.status for _, result in ended}
        """The status of each call, which only the event that closes it has."""
        self._code_mode = CodeMode(self.thread)
        self._instructions = ""
        self._in_turn = False
        self._model: str | None = None
        self._reply: LogEntry | None = None
        self._counts: dict[str, Json] = {}
        self._early_usage: dict[str, Json] = {}
        """Old versions count a reply's tokens before they record it."""
        previous = None
        for line in self.thread.objects(lines):
            if line != previous:
                self.thread.at(None, line.get("timestamp"))
                self._read(line)
            previous = line

    def _read(self, line: dict[str, Json]) -> None:
        payload = as_dict(line.get("payload"))
        match as_string(line.get("type") or line.get("record_type")):
            case "response_item":
                self._read_item(payload)
            case "event_msg":
                self._read_event(payload)
            case "turn_context":
                self._model = as_string(payload.get("model")) or self._model
            case "compacted":
                self.thread.add_compaction(as_string(payload.get("message")))
            case "inter_agent_communication":
                self.thread.add_note("handoff", self.thread.text_of(payload.get("content")))
            case "session_meta":
                self._instructions = as_string(dig(payload, "base_instructions", "text"))
            # Other envelopes keep Codex's own state, unless they have a message's content.
            case other if "payload" in line:
                self.thread.add_unknown(other, {"content": payload.get("content")})
            case other if other:  # The first rollouts had no envelopes.
                self._read_item(line)

    def _read_item(self, item: dict[str, Json]) -> None:
        thread = self.thread
        match kind := as_string(item.get("type") or item.get("record_type")):
            case "message" if item.get("role") == "user":
                self._read_user(item.get("content"))
            case "message" if item.get("role") != "assistant":
                if (text := thread.text_of(item.get("content"))) != self._instructions:
                    thread.add_note("bookkeeping", text)
            case "function_call" | "custom_tool_call" | "local_shell_call":
                name = "local_shell" if kind == "local_shell_call" else item.get("name")
                arguments = item.get("arguments") or item.get("input") or item.get("action")
                call = self._code_mode.opened(make_call(item.get("call_id"), name, arguments))
                self._add_to_reply(Step(0, "", "agent", calls=(call,)))
            case "message" | "reasoning":
                for part in thread.parse(item):
                    if part.message or part.reasoning or kind == "message":
                        self._add_to_reply(part)
            case "function_call_output" | "custom_tool_call_output":
                for result in self._code_mode.results(self._result(item)):
                    thread.add_result(result)
            case "web_search_call" | "image_generation_call" | "tool_search_call" | "tool_search_output":
                asked = next(filter(None, map(item.get, _ASKED_OF_A_HOSTED_TOOL)), item.get("tools"))
                thread.add_hosted(kind, asked, None if kind.startswith("tool_search") else kind)
            case "agent_message":
                parts = [part for part in as_dicts(item.get("content")) if "encrypted_content" not in part]
                thread.add_note("handoff", thread.text_of(parts))
            case "compaction" | "compaction_summary" | "context_compaction":
                thread.add_compaction("")
            case _:
                thread.add_unknown(kind, item)

    def _add_to_reply(self, part: Step) -> None:
        self._reply = self.thread.add_reply(_with_usage(replace(part, model=self._model), self._early_usage))
        self._early_usage = {}

    def _read_user(self, content: Json) -> None:
        thread = self.thread
        text = thread.text_of(content)
        parts = [as_string(part.get("text")) for part in as_dicts(content)] or [text]
        own = join_lines(*(part for part in parts if part.strip() in self._typed or not _is_injected(part)))
        working = thread.last.role == "tool"
        if text.startswith("<turn_aborted>"):
            return  # The event of the same name says so.
        is_untyped = self._typed and own.strip() not in self._typed
        if (text and not own) or (working and is_untyped and self._in_turn):
            thread.add_note("bookkeeping", text)
        else:
            request = own.rpartition(_IDE_REQUEST)[2].strip()
            thread.add_user(text, request)
            self._in_turn = True

    def _result(self, item: dict[str, Json]) -> Result:
        call_id = as_string(item.get("call_id"))
        tool = self.thread.tool_of(call_id)
        output = item.get("output")
        text = self.thread.text_of(as_dict(output).get("content", output))
        failed = (
            is_refusal(text)
            or _TOOL_FAILURE.match(text) is not None
            or as_dict(output).get("success") is False
            or (tool == "spawn_agent" and not text.startswith("{"))
        )
        result = make_result(tool, call_id, text, failed=failed)
        return replace(result, status=self._flags.get(call_id) or result.status)

    def _read_event(self, event: dict[str, Json]) -> None:
        self._code_mode.note(event)
        # All other events feed the screen, and repeat the items.
        match event.get("type"):
            case "token_count":
                self._count_tokens(as_dict(event.get("info")))
            case "turn_aborted":
                reason = as_string(event.get("reason")) or "interrupted"
                self.thread.add_interrupt(f"Turn aborted: {reason}")
                self._in_turn = False
            case "error" | "task_complete" if (error := as_dict(event.get("error")) or event).get("message"):
                self.thread.add_provider_error(
                    as_string(error["message"]), as_str(error.get("codex_error_info"))
                )
            case "thread_rolled_back":
                self.thread.add_note("bookkeeping", "The user took back the last turns.")

    def _count_tokens(self, info: dict[str, Json]) -> None:
        # The same counts are sent again whenever the rate limits change.
        if not info or info == self._counts:
            return
        self._counts = info
        usage = as_dict(info.get("last_token_usage"))
        if self._reply is None or self._reply.step.input_tokens is not None:
            self._early_usage = usage
        else:
            self._reply.step = _with_usage(self._reply.step, usage)


def _with_usage(step: Step, usage: dict[str, Json]) -> Step:
    input_tokens, output_tokens = token_counts(usage)
    return replace(step, input_tokens=input_tokens, output_tokens=output_tokens)


def _typed_text(event: dict[str, Json]) -> str | None:
    item = as_dict(event.get("item"))
    if item.get("type") == "UserMessage":
        return join_lines(*(as_string(part.get("text")) for part in as_dicts(item.get("content"))))
    return as_string(event.get("message")) if event.get("type") == "user_message" else None


def _is_injected(text: str) -> bool:
    match = _INJECTED.match(text)
    return match is not None and (match[1] in (None, "image") or text.rstrip().endswith(f"</{match[1]}>"))
