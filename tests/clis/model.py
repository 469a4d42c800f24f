"""A scripted model on loopback that speaks the four APIs which coding CLIs use."""

import json
from collections import namedtuple
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread

Use = namedtuple("Use", "tool arguments namespace", defaults=[None])
"""A reply that calls a tool. A string is a reply in words, and a number is an HTTP error."""


class Cut(str):
    """A reply in words that ends at the token limit."""


_ids = count(1)


def anthropic(reply, n, model):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": model, "content": []}
    if isinstance(reply, Use):
        block = {"type": "tool_use", "id": f"toolu_{n}", "name": reply.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    stop = "max_tokens" if isinstance(reply, Cut) else stop
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def responses(reply, n, model):
    if not isinstance(reply, Use):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply.arguments, str):
        item = {"type": "custom_tool_call", "input": reply.arguments}
    else:
        item = {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    if isinstance(reply, Use):
        item |= {"name": reply.tool, "namespace": reply.namespace, "call_id": f"call_{n}"}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    yield {"type": "response.created", "response": {"id": f"resp_{n}"}}
    yield {"type": "response.output_item.done", "item": {**item, "id": f"item_{n}"}}
    response = {"id": f"resp_{n}", "usage": usage}
    if isinstance(reply, Cut):
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield {
        "type": "response.incomplete" if isinstance(reply, Cut) else "response.completed",
        "response": response,
    }


def gemini(reply, n, model):
    is_call = isinstance(reply, Use)
    part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if is_call else {"text": reply}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    candidate = {
        "content": {"role": "model", "parts": [part]},
        "finishReason": "MAX_TOKENS" if isinstance(reply, Cut) else "STOP",
    }
    yield {"candidates": [candidate], "usageMetadata": usage}


def chat(reply, n, model):
    delta, stop = {"content": reply}, "length" if isinstance(reply, Cut) else "stop"
    if isinstance(reply, Use):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{n}", "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": f"chat_{n}", "object": "chat.completion.chunk", "created": 1, "model": model}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}


APIS = {
    "/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/completions": chat,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.requests.append((self.path, body))
        api = next((api for end, api in APIS.items() if self.path.partition("?")[0].endswith(end)), None)
        # A request without tools is the CLI's own, such as for a title.
        script = next((replies for prompt, replies in self.server.scripts.items() if prompt in body), None)
        scripted = script and '"tools"' in body and '"tools":[]' not in body
        reply = script[0] if scripted else self.server.aside
        if api is None or isinstance(reply, int):
            error = {"type": "error", "error": {"type": "api_error", "message": "The service is down."}}
            self.send(404 if api is None else reply, "application/json", json.dumps(error))
            return
        if scripted and not isinstance(reply, Cut):
            script.pop(0)
        text = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in api(reply, next(_ids), json.loads(body).get("model"))
        )
        self.send(200, "text/event-stream", text + ("data: [DONE]\n\n" if api is chat else ""))

    def send(self, status, content_type, text):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", len(text.encode()))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve(scripts):
    """Answer each request with the next reply of the first script whose prompt it holds.

    An error or a cut reply is given again however often the CLI retries.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.scripts, server.requests = {prompt: list(replies) for prompt, replies in scripts.items()}, []
        server.aside = "Notes"
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
