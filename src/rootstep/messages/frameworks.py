"""What agent frameworks save, respelled as chat messages. Fields that are not taken here are passed on."""

import re
from typing import TypeAlias

from rootstep.messages.content import content_text
from rootstep.messages.spelling import Fields
from rootstep.model import Json, as_text
from rootstep.model.fields import as_dict, as_list, as_str, dig
from rootstep.regexes import regex

Chat: TypeAlias = list[dict[str, Json]]

_LANGCHAIN = regex(r"(human|ai|system|tool|function|chat|user|assistant)(?:Message)?(?:Chunk)?", re.I)


def respelled(record: Fields) -> Chat | None:
    """The chat messages that a framework's record stands for. None if it is no framework's."""
    kind = (as_str(record.get("type")) or "").partition("[")[0]  # A generic class names its parameter.
    if record.get("kind") in ("request", "response") and isinstance(record.get("parts"), list):
        return _pydantic_ai(record)
    if kind.endswith(("Message", "Event")) and ("source" in record or kind.startswith("FunctionExecution")):
        return _autogen(kind, record)
    if "author" in record and ("invocation_id" in record or "parts" in as_dict(record.get("content"))):
        return _adk(record)
    if {"model_output", "result", "state"} <= record.keys():
        return _browser_use(record)
    return _smolagents(record) or langchain(record)


def langchain(record: dict[str, Json]) -> Chat | None:
    """A LangChain message: itself, or as `messages_to_dict` or `dumpd` wraps it."""
    fields = as_dict(record.get("kwargs") if "lc" in record else record.get("data")) or record
    kind = _LANGCHAIN.fullmatch(as_text(fields.get("type") or dig(record, "id", -1) or record.get("type")))
    if kind is None or "content" not in fields:
        return None
    extra, reply = as_dict(fields.get("additional_kwargs")), as_dict(fields.get("response_metadata"))
    calls = [*as_list(fields.get("tool_calls")), *as_list(fields.get("invalid_tool_calls"))]
    about = ("finish_reason", "stop_reason", "stopReason", "done_reason", "model_name", "model")
    message = {key: reply[key] for key in about if key in reply} | extra | fields
    message["usage"] = fields.get("usage_metadata") or reply.get("token_usage") or reply.get("usage")
    message["tool_calls"] = [as_dict(call) | {"error": None} for call in calls] or extra.get("tool_calls")
    dropped = ["additional_kwargs", "invalid_tool_calls", "tool_call_chunks"] + ["function_call"] * bool(
        calls
    )
    return [message | dict.fromkeys(dropped) | {"role": fields.get("role") or kind[1].lower()}]


def _pydantic_ai(record: Fields) -> Chat:
    if record.take("kind") == "response":
        return [record | {"role": "assistant"}]
    instructions = {"role": "system", "content": record.take("instructions"), "step_kind": "instructions"}
    return [instructions] * bool(instructions["content"]) + [record | {"role": "user"}]


def _autogen(kind: str, record: Fields) -> Chat:
    source, content = record.take("source"), record.take("content")
    message = {"role": "assistant", "name": source, "reasoning": record.take("thought")}
    if source in ("user", "user_proxy") or kind == "UserMessage":
        message = {"role": "user"}
    if kind == "ModelClientStreamingChunkEvent" or (kind.endswith("Event") and content == ""):
        return []  # The whole message follows its chunks.
    if "Execution" in kind:
        ran = as_dict(record.take("result"))
        answers = content or [{"content": ran.get("output"), "exit_code": ran.get("exit_code")}]
        return [record | {"role": "tool", "tool_responses": answers}]
    if dig(content, 0, "arguments") is not None:
        message["tool_calls"], content = content, None
    elif kind == "ThoughtEvent":
        message["reasoning"], content = content, None
    elif blocks := as_list(record.take("code_blocks")):
        code = "\n".join(as_text(dig(block, "code")) for block in blocks)
        is_python = dig(blocks, 0, "language") in ("python", "py")
        name, key = ("python", "code") if is_python else ("bash", "command")
        message["tool_calls"] = [{"name": name, "arguments": {key: code}}]
    elif kind == "ToolCallSummaryMessage":  # It repeats the events before it.
        message |= {"step_kind": "bookkeeping", "tool_calls": None, "results": None}
    elif kind == "HandoffMessage":
        message |= {"step_kind": "handoff", "handoff_to": record.take("target"), "context": None}
    elif kind.endswith("Event") and kind != "CodeGenerationEvent":
        message, content = {"role": "system", "step_kind": "bookkeeping"}, as_text(content or "")
    elif isinstance(content, dict):  # The application's own fields, of which `type` may be one.
        content, message["format_string"] = as_text(content), None
    elif isinstance(content, list):
        content = [{"type": "image"} if dig(part, "data") else part for part in content]
    return [record | message | {"content": content}]


def _adk(event: Fields) -> Chat:
    author, actions = event.take("author"), Fields(event.take("actions"))
    summary = Fields(actions.get("compaction")).get("compacted_content")
    parts = dig(event.take("content") or summary, "parts")
    if event.get("partial"):
        return []  # The whole event follows its chunks.
    if summary:
        return [event | {"role": "system", "parts": parts, "step_kind": "compaction"}]
    event["error"] = event.take("error_message", "error_code")
    if not parts and not event["error"]:
        state = actions.get("state_delta")
        return [event | {"role": "system", "content": as_text(state), "step_kind": "bookkeeping"}] * bool(
            state
        )
    speaker = {"role": "user"} if author == "user" else {"role": "assistant", "name": author}
    return [event | speaker | {"parts": parts}]


def _smolagents(step: Fields) -> Chat | None:
    if step.keys() == {"system_prompt"}:
        return [{"role": "system", "content": step["system_prompt"], "step_kind": "instructions"}]
    if step.keys() == {"task", "task_images"}:
        return [{"role": "user", "content": step["task"], "images": step["task_images"]}]
    if "model_output_message" not in step or not ("plan" in step or "observations" in step):
        return None
    # The input repeats the earlier steps, after a system prompt that the file has nowhere else.
    first = as_dict(dig(step.take("model_input_messages"), 0))
    prompt = [first | {"step_kind": "instructions"}] if first.get("role") == "system" else []
    return prompt + _smolagents_turn(step)


def _smolagents_turn(step: Fields) -> Chat:
    reply = as_dict(step.take("model_output_message"))
    calls = as_list(step.take("tool_calls") or reply.get("tool_calls"))
    kind = "plan" if "plan" in step else "answer" if step.get("is_final_answer") else None
    text = step.take("plan", "model_output") or reply.get("content")
    seen, output, error = step.take("observations"), step.take("action_output"), step.take("error")
    images, error = step.take("observations_images"), dig(error, "message") or error
    time = dig(step.take("timing"), "start_time")
    said = step | {"role": "assistant", "content": text, "tool_calls": calls, "timestamp": time}
    if not calls:  # The reply could not be parsed, or the run was stopped.
        note = {"role": "system", "content": error, "step_kind": "error"}
        return [said | {"content": text or output, "step_kind": kind}] + [note] * bool(error)
    content = [{"type": "text", "text": as_text(seen or output or "")}] + [{"type": "image"}] * bool(images)
    # One text covers all of the step's calls, and does not say which of them printed what.
    answers = [{"call_id": dig(call, "id"), "content": content, "error": error} for call in calls]
    return [said | {"step_kind": kind}, {"role": "tool", "tool_responses": answers}]


def _browser_use(item: Fields) -> Chat:
    output, state = Fields(item.take("model_output")), Fields(item.take("state"))
    page = item.take("state_message")
    listed = (pair for each in as_list(output.take("action")) for pair in as_dict(each).items())
    actions = [(name, arguments) for name, arguments in listed if arguments is not None]
    thoughts = (output.take("current_state") or output).values()
    answers: Chat = []
    for result in map(Fields, as_list(item.take("result"))):
        texts = dict.fromkeys(map(content_text, map(result.get, ("extracted_content", "long_term_memory"))))
        content = ["\n".join(filter(None, texts)), *[{"type": "image"}] * len(as_list(result.get("images")))]
        answers.append({"content": content if content[1:] else content[0], "error": result.get("error")})
    failure = answers.pop()["error"] if answers and not actions else None  # The model gave no reply.
    # An action that fails or changes the page ends the step, and those after it never run.
    answers += [{"status": "skipped"}] * (len(actions) - len(answers)) * bool(answers)
    seen = [page] if page else [state.get("title"), state.get("url"), {"type": "browser_page"}]
    said = {
        "role": "assistant",
        "error": failure,
        "reasoning": "\n".join(content_text(each) for each in thoughts if each and not isinstance(each, int)),
        "tool_calls": [{"name": name, "arguments": arguments} for name, arguments in actions],
        "timestamp": dig(item.get("metadata"), "step_start_time"),
        "step_kind": "answer" if "done" in dict(actions) else None,
    }
    request, is_closed, _ = as_text(page).partition("<user_request>")[2].partition("</user_request>")
    task = [{"role": "user", "content": request.strip(), "step_kind": "instructions"}] if is_closed else []
    shown = {"role": "system", "content": seen, "step_kind": "bookkeeping"}
    turns: Chat = [*task, shown, item | said, {"role": "tool", "tool_responses": answers}]
    return turns if answers else turns[:-1]
