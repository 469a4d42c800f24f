"""A scripted model on a loopback server that speaks the OpenAI, Anthropic and Gemini protocols."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.runs import act, result, run, say, system, user

STAGES = {
    "triggers": 'Reply {"triggers"',
    "state": 'Reply {"errors"',
    "origin": "A search of the run found",
    "direct": '"critical": the error',
    "follow-up": 'Reply {"answer"',
    "causes": 'Reply {"causes"',
}


def refund_run(**fields):
    """The agent misreads the policy at step 4. No rule can see that."""
    return run(
        system("Opened items get store credit only. Sealed items get a refund."),
        user("I want my money back for the blender."),
        act("get_order", item="blender"),
        result("The blender was delivered, and its box is opened."),
        say("As the box is opened, you qualify for a full refund."),
        user("Great, go ahead."),
        act("issue_refund", item="blender"),
        result("Refund issued."),
        say("The refund is on its way."),
        **fields,
    )


def cite(step, quote):
    return {"step": step, "quote": quote}


def claim(wrong=(4, "you qualify for a full refund"), *evidence, **fields):
    evidence = evidence or [(0, "Opened items get store credit only")]
    return {
        **cite(*wrong),
        "problem": "It promised a refund for an opened item.",
        "evidence": [cite(*quote) for quote in evidence],
        "kind": "reason",
        "instead": "Offer store credit for opened items.",
        **fields,
    }


def direct(critical=None, **fields):
    return {"critical": critical or claim(), "sureness": 0.9, "pattern": "refunds opened items", **fields}


def course(*triggers, **fields):
    return {"triggers": triggers, "repaired": None, "impact": "semantic", **fields}


def origin(step):
    return direct(sureness=0.8) | ({} if step else {"critical": None})


@dataclass
class Raw:
    """An HTTP response as it is."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Ended:
    """A reply that ends as `refused` or `cut`."""

    how: str
    text: str = ""


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def text(self):
        return "\n".join(_strings({key: self.body.get(key) for key in _PROMPT_FIELDS}))

    @property
    def question(self):
        return self.text.rpartition(" end of the record")[2]

    @property
    def stage(self):
        return next(stage for stage, sign in STAGES.items() if sign in self.question)


_PROMPT_FIELDS = ("system", "systemInstruction", "messages", "contents", "instructions", "input")


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key not in ("role", "type")])


class ScriptedModel(ThreadingHTTPServer):
    """`script` has a reply for each stage, or a function from the request to one. `first` comes before it."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.first = []
        self.script = {
            "triggers": {"triggers": [claim()]},
            "state": {"errors": [course(1)]},
            "origin": origin(4),
            "direct": direct(),
        }
        self.lock = threading.Lock()

    @property
    def stages(self):
        return [request.stage for request in self.requests]

    def always(self, reply):
        self.script = dict.fromkeys(STAGES, reply)

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            reply = self.first.pop(0) if self.first else self.script[request.stage]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Raw):
            return reply
        if not isinstance(reply, Ended):
            reply = Ended("done", reply if isinstance(reply, str) else json.dumps(reply))
        if "/chat/completions" in request.path:
            return Raw(200, _openai(reply))
        if request.path.partition("?")[0].endswith(("/responses", "/converse")):
            return Raw(200, _responses(reply) if "/responses" in request.path else _bedrock(reply))
        return Raw(200, _gemini(reply) if ":generateContent" in request.path else _anthropic(reply))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.answer(Request(self.path, headers, body, time.monotonic()))
        is_text = isinstance(response.body, str)
        data = (response.body if is_text else json.dumps(response.body)).encode()
        kind = "text/html" if is_text else "application/json"
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(response.status)
            for name, value in {
                "Content-Type": kind,
                "Content-Length": len(data),
                **response.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _openai(reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.how == "refused":
        message = {"role": "assistant", "content": None, "refusal": "I can't help with that."}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "length" if reply.how == "cut" else "stop"}
        ],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050},
    }


def _responses(reply):
    content = [{"type": "output_text", "text": reply.text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "completed",
        "output": [
            {"id": "m", "type": "message", "role": "assistant", "status": "completed", "content": content}
        ],
        "usage": {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050},
    }


def _bedrock(reply):
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": reply.text}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 1000, "outputTokens": 50, "totalTokens": 1050},
    }


def _anthropic(reply):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [{"type": "text", "text": reply.text}] if reply.text else [],
        "stop_reason": {"done": "end_turn", "cut": "max_tokens", "refused": "refusal"}[reply.how],
        "stop_sequence": None,
        "usage": {"input_tokens": 1000, "output_tokens": 50},
    }


def _gemini(reply):
    ending = {"done": "STOP", "cut": "MAX_TOKENS", "refused": "SAFETY"}[reply.how]
    content = {"content": {"role": "model", "parts": [{"text": reply.text}]}} if reply.text else {}
    return {
        "candidates": [{**content, "finishReason": ending}],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 50, "totalTokenCount": 1050},
        "modelVersion": "scripted",
    }
