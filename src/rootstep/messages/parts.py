"""Builds steps from a message's parts: text, thoughts, calls, results and media, in any spelling."""

from zlib import crc32

from msgspec.structs import replace

from rootstep.messages.content import MEDIA, TEXT, media_text, open_part, parse_result, text_of
from rootstep.messages.spelling import Fields, parse_arguments
from rootstep.messages.unread import Unread
from rootstep.model import Call, Gap, Json, Result, Step, as_text
from rootstep.model.fields import as_dict, as_list, as_str, dig
from rootstep.regexes import regex

CALL = regex(r"\w*(?:tool_use|_call)|executable_code|program")
RESULT = regex(
    r"\w*(?:tool_(?:result|return|response|error)|_call_(?:output|response|result))|retry_prompt"
    r"|function_response|code_execution_result|tool_search_output|program_output"
)
_THOUGHT = regex(r"(?:redacted_)?thinking|reasoning(?:_content)?")
_SPEAKERS = {
    **dict.fromkeys(("system_prompt", "instruction_delta", "retry_prompt", "retry_feedback"), "system"),
    "instruction_baseline": "system",
    "user_prompt": "user",
}
_HOLDERS = ("message", "citations_content", "guard_content", "search_result", "structured_content", "speech")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id")
_ARGUMENTS = ("arguments", "input", "args", "parameters", "action", "actions", "operation", "code", "queries")
_OUTPUTS = ("content", "output", "response", "result", "results", "outputs", "tools")
_WITH_OWN_FIELDS = regex(
    r"(?:(?:builtin|custom|mcp|server)_)?tool_\w+"
    r"|(?:function|mcp|(?:web|file|tool)_search|computer|code_interpreter|image_generation|(?:local_)?shell"
    r"|apply_patch|executable|program)(?:_\w+)?"
)
"""Calls whose other fields are known to be about the call. In any other, they may be its arguments."""
_ENVELOPE = ("type", "kind", "part_kind", "id", "status", "error", "is_error", "cache_control")


class StepBuilder:
    """Builds the steps of one message. A new speaker, a marker, or words after a result start one."""

    def __init__(self, missing: str = "", pair_by_name: bool = False) -> None:
        self.steps: list[tuple[Step, Unread]] = []
        self._missing = missing
        self._pair_by_name = pair_by_name
        self.role = "agent"
        self._clear()

    def _clear(self) -> None:
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.calls: list[Call] = []
        self.results: list[Result] = []
        self.details: dict[str, Json] = {}
        self.unread = Unread()

    @property
    def is_empty(self) -> bool:
        return not (self.texts or self.thoughts or self.calls or self.results)

    def end_step(self) -> None:
        message, reasoning = "\n".join(filter(None, self.texts)), "\n".join(filter(None, self.thoughts))
        role = "tool" if self.results and not message and not self.calls else self.role
        step = Step(0, "", role, message, reasoning, tuple(self.calls), tuple(self.results), **self.details)
        self.steps.append((step, self.unread))
        self._clear()

    def finish(self) -> list[tuple[Step, list[Gap]]]:
        steps = [step for step, _ in self.steps]
        return [(step, unread.gaps(steps)) for step, unread in self.steps]

    def speak_as(self, role: str) -> None:
        if role != self.role and not self.is_empty:
            self.end_step()
        self.role = role

    def add_content(self, content: Json) -> None:
        """Add a string, a part or a list of parts. An object without a type is a structured reply."""
        if isinstance(content, str):
            self.texts += [content] * bool(content)
        elif isinstance(content, list | tuple):
            for part in content:
                self.add_part(part)
        elif content and open_part(content)[0]:
            self.add_part(content)
        elif content:
            self.texts.append(as_text(content))

    def add_part(self, part: Json) -> None:
        if not isinstance(part, dict):
            return self.add_content(part)
        kind, fields = open_part(part)
        if kind == "tool_invocation":
            kind, fields = "dynamic_tool", Fields(fields.get(kind))
        if self.results and self.calls and (TEXT.fullmatch(kind) or _THOUGHT.fullmatch(kind)):
            self.end_step()  # The model had read the results when it said this.
        if "state" in fields and "tool_call_id" in fields and kind.startswith(("tool_", "dynamic_tool")):
            self._add_interface_call(fields)
        elif kind in _SPEAKERS and not fields.get("tool_name"):
            self.speak_as(_SPEAKERS[kind])
            self.texts.append(text_of(fields.take("content", "instructions"), self.unread))
        elif TEXT.fullmatch(kind):
            text = fields.take("text", "refusal", "content")
            self.texts.append(self._missing if text is None else text_of(text, self.unread))
        elif _THOUGHT.fullmatch(kind):
            if fields.get("redacted"):
                fields.take("reasoning")  # Inspect keeps the ciphertext there.
            keys = ("thinking", "reasoning", "reasoning_text", "text", "summary", "content")
            self.thoughts += (text_of(thought, self.unread) for key in keys if (thought := fields.take(key)))
            fields.take("redacted_content")
        elif RESULT.fullmatch(kind):
            self.add_result(kind, fields)
        elif CALL.fullmatch(kind):
            self._add_call_part(kind, fields)
        elif MEDIA.fullmatch(kind):
            return self.texts.append(media_text(kind, fields, self.unread))
        elif kind.startswith("data_") or kind in ("source", "source_url", "source_document"):
            return None  # The AI SDK shows these in the page, and never to the model.
        elif not self._add_other(kind, fields):
            return self.unread.unknown(kind, part)
        return self.unread.left_over(fields)

    def _add_other(self, kind: str, fields: Fields) -> bool:
        if kind in _HOLDERS:
            self.add_content(fields.take("content", "text", "transcript"))
        elif kind == "step_start":
            if not self.is_empty:
                self.end_step()
        elif kind == "compaction":
            self.details["kind"] = kind
            self.texts.append(summary := text_of(fields.take("content", "summary"), self.unread))
            if not summary:
                self.unread.media(kind)
        elif kind == "item_reference":
            self.unread.media(kind)
        elif kind == "mcp_approval_request":  # The call itself follows, if it is approved.
            self.texts.append(f"Approval requested: {self.read_call(kind, fields).text}")
        elif kind.endswith("approval_response"):
            self.speak_as("user")
            answer = "Approved." if fields.take("approve", "approved") is True else "Denied."
            self.texts += (answer, as_text(fields.take("reason") or ""))
        else:
            return False
        return True

    def read_call(self, kind: str, fields: Fields) -> Call:
        """The call that a part, or an entry of `tool_calls`, asks for."""
        call_id = as_str(fields.take(*_CALL_IDS) or fields.take("id"))
        inner = fields.take("function", "custom")
        if isinstance(inner, dict):
            fields.update(Fields(inner))
        name = as_str(fields.take("name", "tool_name") or inner)
        arguments = parse_arguments(fields.take(*_ARGUMENTS, kind))
        if kind == "shell_call" and as_list(dig(arguments, "commands")):
            arguments = {"command": "\n".join(map(as_text, arguments.pop("commands")))} | arguments
        if kind == "function_call" and self._pair_by_name:
            call_id = call_id or name
        if name is None and kind not in ("tool_call", "tool_use", "function_call", "function"):
            name = kind.removesuffix("_call")
        return Call(call_id or "", name or "unnamed", arguments)

    def _add_call_part(self, kind: str, fields: Fields) -> None:
        """Add a call, and its result if the provider ran the tool."""
        call = self.read_call(kind, fields)
        if not _WITH_OWN_FIELDS.fullmatch(kind) and (rest := _take_rest(fields)):
            given = as_dict(call.arguments) or ({"input": call.arguments} if call.arguments else {})
            call = replace(call, arguments=rest | given)
        self.calls.append(call)
        if kind == "image_generation_call" and fields.take("result"):
            self.unread.media("image")
            fields["output"] = ""
        output = fields.take("output", "outputs", "results", "result")
        if output is not None or fields.get("status") in ("failed", "cancelled") or fields.get("error"):
            self.results.append(parse_result(fields, output, call.id or None, self.unread))

    def _add_interface_call(self, fields: Fields) -> None:
        """Add the call and result in one part of the AI SDK's UI messages, whose type names the tool."""
        fields.setdefault("tool_name", as_text(fields.get("type")).removeprefix("tool-"))
        fields["args"] = fields.take("args", "raw_input")
        self.calls.append(call := self.read_call("", fields))
        if as_text(fields["state"]).startswith(("output", "result", "approval-requested")):
            output = fields.take("output", "result")
            output = dig(fields.take("approval"), "reason") if output is None else output
            self.results.append(parse_result(fields, output, call.id, self.unread))

    def add_result(self, kind: str, fields: Fields) -> None:
        """Add the answer that a part, or a whole message of a tool's, gives."""
        call = as_str(fields.take(*_CALL_IDS) or (kind and fields.take("id")))
        if kind == "function_response" and self._pair_by_name:
            call = call or as_str(fields.get("name"))
        if not call and self.calls and not (asked := self.calls[-1]).id:  # The provider ran it at once.
            call = f"{asked.name}-{crc32(asked.text.encode(errors='replace')):x}"
            self.calls[-1] = replace(asked, id=call)
        if kind == "retry_prompt" or (kind == "server_tool_call_response" and dig(fields, kind, "error")):
            fields["status"] = "error"
        is_recorded = not kind or not fields.keys().isdisjoint((*_OUTPUTS, kind))
        output: Json = fields.take(*_OUTPUTS, kind) if is_recorded else self._missing
        if not (is_recorded or _WITH_OWN_FIELDS.fullmatch(kind)):
            output = _take_rest(fields) or output
        if kind == "function_response" and as_dict(output).keys() == {"error"}:
            fields["error"], output = output["error"], None
        elif kind == "function_response" and as_dict(output).keys() == {"output"}:
            output = output["output"]
        self.results.append(parse_result(fields, output, call, self.unread))


def _take_rest(fields: Fields) -> dict[str, Json]:
    """Take out what a call or a result of an unknown kind holds under names of its own."""
    own = [key for key in fields if key not in (*_ENVELOPE, *_OUTPUTS) and fields[key] is not None]
    return {key: fields.pop(key) for key in own}
