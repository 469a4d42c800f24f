"""The kinds of content part, and the text of content that may also be a tool's data."""

from rootstep.messages.spelling import Fields, parse_arguments, snake
from rootstep.messages.unread import Unread, holds_content
from rootstep.model import Gap, Json, Result, Status, as_text
from rootstep.model.fields import as_bool, as_dict, as_int, as_list, as_str, dig
from rootstep.regexes import regex

TEXT = regex(r"(?:(?:input|output|summary|reasoning)_)?text|text_content|refusal")
MEDIA = regex(
    r"(?:input_|output_|uploaded_)?(?:image|audio|video|file|document)(?:_url|_file|_data|_id)?"
    r"|computer_screenshot|browser_page|container_upload|inline_data|binary|blob|uri|media|text_plain"
)
_CARRIERS = {"source", "data", "url", "uri", "image_url", "file_id", "file_data", "file_url", "base64"}
_KEYED = regex(
    rf"(?:function|tool)_(?:call|response|use|result)|executable_code|code_execution_result|{MEDIA.pattern}"
    r"|(?:reasoning|citations|guard)_content|search_result"
)
_AI_SDK_OUTPUTS = ("text", "json", "content", "error_text", "error_json", "execution_denied")
_STATUSES: dict[str | None, Status] = {
    **dict.fromkeys(("error", "failed", "retried", "error_text", "error_json", "output_error"), "error"),
    **dict.fromkeys(("outcome_failed", "outcome_deadline_exceeded"), "error"),
    **dict.fromkeys(("denied", "interrupted", "skipped", "execution_denied", "output_denied"), "refused"),
    **dict.fromkeys(("approval_requested", "cancelled", "canceled"), "refused"),
}


def open_part(part: Json) -> tuple[str, Fields]:
    """A part's kind and fields. Gemini's and Bedrock's have no type, and are named by their key."""
    fields = Fields(part)
    for key in ("part_kind", "type", "kind"):
        if isinstance(kind := fields.get(key), str):
            return snake(kind), fields
    for key, inner in fields.items():
        if isinstance(inner, dict) and _KEYED.fullmatch(key):
            return key, Fields(fields | inner | {key: None})
    if fields.get("text") is not None:
        return "reasoning" if fields.get("thought") else "text", fields
    return "message" if "role" in fields else "", fields


def content_text(content: Json) -> str:
    """The text of a string, a content block or a list of blocks. Any other value is data, given as JSON."""
    return text_of(content, Unread())


def read_content(content: Json) -> tuple[str, list[Gap]]:
    """What `content_text` gives, and a gap without a place for each kind of media in the content."""
    unread = Unread()
    return text_of(content, unread), unread.gaps()


def text_of(content: Json, unread: Unread) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    blocks = content if isinstance(content, list) else [content]
    texts = [_block_text(block, unread) for block in blocks]
    if texts.count(None) == len(texts):
        return as_text(content)
    shown = (
        as_text(block or "") if text is None else text for block, text in zip(blocks, texts, strict=True)
    )
    return "\n".join(filter(None, shown))


def _block_text(block: Json, unread: Unread) -> str | None:
    """The text of a block, or None for a tool's data. That may have a `type` too, as in a file listing."""
    if not isinstance(block, dict):
        return block if isinstance(block, str) else None
    kind, fields = open_part(block)
    if block.keys() == {"json"}:
        return as_text(block["json"])
    if TEXT.fullmatch(kind) and (text := fields.take("text", "refusal", "content")) is not None:
        return None if holds_content(fields) else text_of(text, unread)
    if MEDIA.fullmatch(kind) and (len(block) == 1 or kind in fields or _CARRIERS & fields.keys()):
        return media_text(kind, fields, unread)
    return None


def media_text(kind: str, fields: Fields, unread: Unread) -> str:
    """The text of a document that is given as text. Other media are noted as unread."""
    source = as_dict(fields.get("source"))
    text = source.get("data") if source.get("type") == "text" else source.get("text", source.get("content"))
    if text := text or fields.get("text"):
        return text_of(text, unread)
    unread.media(kind)
    return ""


def parse_result(fields: Fields, output: Json, call: str | None, unread: Unread) -> Result:
    """A tool's answer, without the wrapping that the AI SDK, MCP or a hosted shell puts around it."""
    error = fields.take("error_text", "error")
    flags = [fields.take("is_error"), error]
    words = [fields.get("status"), fields.get("outcome"), fields.get("state")]
    is_flagged = isinstance(output, str) and ('"isError"' in output or '"is_error"' in output)
    inner = as_dict(parse_arguments(output) if is_flagged else output)
    flags += (inner.get("isError"), inner.get("is_error"))
    if inner and inner.keys() - {"providerOptions"} in ({"type", "value"}, {"type", "reason"}, {"type"}):
        if (kind := snake(as_text(inner["type"]))) in _AI_SDK_OUTPUTS:
            words.append(kind)
            output = inner.get("value", inner.get("reason"))
    elif inner and _is_mcp_answer(inner):
        output = inner["content"]
    # A tool that Anthropic runs itself reports failure as typed content.
    code = as_str(inner.get("error_code")) if inner.get("type") else None
    exit_code = as_int(inner.get("return_code", fields.take("exit_code")))
    if isinstance(output, list) and output and all(dig(command, "outcome", "type") for command in output):
        code = "timeout" if any(command["outcome"]["type"] == "timeout" for command in output) else None
        exit_code = max((as_int(command["outcome"].get("exit_code")) or 0 for command in output), key=abs)
        flags.append(exit_code != 0)
        output = "\n".join(as_text(c[key]) for c in output for key in ("stdout", "stderr") if c.get(key))
    status: Status | None = "error" if code else None
    for flag in flags:
        status = "error" if flag and as_bool(flag) is not False else status
    for word in words:
        status = _STATUSES.get(snake(word), status) if isinstance(word, str) else status
    texts = [_output_text(output, unread)]
    if error and as_bool(error) is None and (said := text_of(error, unread)) not in texts[0]:
        texts.append(said)
    return Result(
        "\n".join(filter(None, texts)), call, status, code, None if code == "timeout" else exit_code
    )


def _is_mcp_answer(answer: dict[str, Json]) -> bool:
    others = (answer[key] for key in answer.keys() - {"content", "isError", "is_error", "_meta", "meta"})
    return all(dig(block, "type") for block in as_list(answer.get("content")) or [None]) and not any(others)


def _output_text(output: Json, unread: Unread) -> str:
    if isinstance(output, list | tuple):
        if not any(isinstance(part, dict) for part in output):
            return as_text(output)  # A list of strings is a tool's data, and no list of blocks.
        output = [
            {key: part[key] for key in part if key != "encrypted_content"} if isinstance(part, dict) else part
            for part in output
        ]
    return text_of(output, unread)
