"""Builds small traces for tests. `Trace` plays an agent loop, and writes its spans in a chosen dialect."""

import json
from itertools import count

from msgspec.structs import replace

from rootstep.readers.spans import Span, SpanEvent, Telemetry, build_runs
from rootstep.readers.spans.build import build_run, read_traces
from rootstep.readers.spans.grouping import group

_clock = count(1)


def tick():
    return 1_700_000_000 * 10**9 + next(_clock) * 10**6


def calls_of(message):
    return [
        (c["id"], c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls", ())
    ]


def parts(message):
    if message["role"] == "tool":
        found = [
            {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        ]
    else:
        found = [{"type": "text", "content": message["content"]}] if message["content"] else []
    found += ({"type": "tool_call", "id": i, "name": n, "arguments": a} for i, n, a in calls_of(message))
    return {"role": message["role"], "parts": found}


def flat(messages, prefix, call_keys):
    attributes = {}
    for number, message in enumerate(messages):
        start = prefix.format(number)
        attributes |= {
            start + key: message[key] for key in ("role", "content", "tool_call_id") if message.get(key)
        }
        for position, call in enumerate(calls_of(message)):
            keys = (f"{start}tool_calls.{position}.{key}" for key in call_keys)
            attributes |= dict(zip(keys, call, strict=True))
    return attributes


def langchain(message):
    kind = {"user": "Human", "assistant": "AI", "system": "System", "tool": "Tool"}[message["role"]]
    calls = [{"id": i, "name": n, "args": json.loads(a)} for i, n, a in calls_of(message)]
    fields = {"content": message["content"], "tool_calls": calls, "tool_call_id": message.get("tool_call_id")}
    return {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": fields}


def vercel(message):
    if message["role"] == "tool":
        output = {"type": "text", "value": message["content"]}
        return {
            "role": "tool",
            "content": [{"type": "tool-result", "toolCallId": message["tool_call_id"], "output": output}],
        }
    calls = [
        {"type": "tool-call", "toolCallId": i, "toolName": n, "input": a} for i, n, a in calls_of(message)
    ]
    return {"role": message["role"], "content": [{"type": "text", "text": message["content"]}, *calls]}


_OPENINFERENCE_CALL = ("tool_call.id", "tool_call.function.name", "tool_call.function.arguments")
REQUESTS = {
    "genai": lambda history, reply: {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([parts(message) for message in history]),
        "gen_ai.output.messages": json.dumps([parts(reply)]),
    },
    "openinference": lambda history, reply: {
        "openinference.span.kind": "LLM",
        **flat([reply], "llm.output_messages.{}.message.", _OPENINFERENCE_CALL),
        **flat(history, "llm.input_messages.{}.message.", _OPENINFERENCE_CALL),
    },
    "traceloop": lambda history, reply: {
        **flat(history, "gen_ai.prompt.{}.", ("id", "name", "arguments")),
        **flat([reply], "gen_ai.completion.{}.", ("id", "name", "arguments")),
    },
    "langfuse": lambda history, reply: {
        "langfuse.observation.type": "generation",
        "langfuse.observation.input": json.dumps({"tools": [], "messages": history}),
        "langfuse.observation.output": json.dumps(reply),
    },
    "mlflow": lambda history, reply: {
        "mlflow.spanType": '"CHAT_MODEL"',
        "mlflow.spanInputs": json.dumps({"messages": history}),
        "mlflow.spanOutputs": json.dumps({"choices": [{"message": reply}]}),
    },
    "langsmith": lambda history, reply: {
        "langsmith.span.kind": "llm",
        "langsmith.inputs": {"messages": [[langchain(message) for message in history]]},
        "langsmith.outputs": {"generations": [[{"message": langchain(reply)}]]},
    },
    "vercel": lambda history, reply: {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.prompt.messages": json.dumps([vercel(message) for message in history]),
        "ai.response.text": reply["content"],
        "ai.response.toolCalls": json.dumps(
            [{"toolCallId": i, "toolName": n, "input": a} for i, n, a in calls_of(reply)]
        ),
    },
}
TOOLS = {
    "genai": lambda call, name, arguments, answer: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.id": call,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": answer,
    },
    "openinference": lambda call, name, arguments, answer: {
        "openinference.span.kind": "TOOL",
        "tool.name": name,
        "input.value": arguments,
        "output.value": answer,
    },
    "traceloop": lambda call, name, arguments, answer: {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": name,
        "traceloop.entity.input": f'{{"args": [], "kwargs": {arguments}}}',
        "traceloop.entity.output": json.dumps(answer),
    },
    "langfuse": lambda call, name, arguments, answer: {
        "langfuse.observation.type": "tool",
        "langfuse.observation.input": f'{{"args": [], "kwargs": {arguments}}}',
        "langfuse.observation.output": answer,
    },
    "mlflow": lambda call, name, arguments, answer: {
        "mlflow.spanType": '"TOOL"',
        "mlflow.spanInputs": arguments,
        "mlflow.spanOutputs": json.dumps(answer),
    },
    "langsmith": lambda call, name, arguments, answer: {
        "langsmith.span.kind": "tool",
        "langsmith.inputs": json.loads(arguments),
        "langsmith.outputs": {"type": "tool", "content": answer, "tool_call_id": call},
    },
    "vercel": lambda call, name, arguments, answer: {
        "ai.operationId": "ai.toolCall",
        "ai.toolCall.name": name,
        "ai.toolCall.id": call,
        "ai.toolCall.args": arguments,
        "ai.toolCall.result": json.dumps(answer),
    },
}


class Trace:
    def __init__(self, task="Book the cheapest seat.", dialect="genai", system="You book seats.", under=None):
        self.dialect, self.spans = dialect, []
        self.trace_id = under.trace_id if under else f"{tick():032x}"
        self.history = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        self.root = under.span_id if under else None
        self.root = self.root or self.span("agent", {}, end_ns=2 * 10**18).span_id

    def span(self, name, attributes, **fields):
        start = tick()
        fields = {"parent_id": self.root, "start_ns": start, "end_ns": start + 500, **fields}
        self.spans.append(Span(self.trace_id, f"{start:016x}", name=name, attributes=attributes, **fields))
        return self.spans[-1]

    def ask(self, text):
        self.history.append({"role": "user", "content": text})
        return self

    def say(self, text, *calls):
        """A model request. Each call is a tool's name and its arguments."""
        requests = [
            {
                "id": f"call_{len(self.history)}_{n}",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for n, (name, arguments) in enumerate(calls)
        ]
        reply = {"role": "assistant", "content": text, "tool_calls": requests}
        self.span("chat", REQUESTS[self.dialect](self.history, reply))
        self.history.append(reply)
        self.pending = calls_of(reply)
        return self

    def answer(self, text, position=0, extra=None, **fields):
        call, name, arguments = self.pending[position]
        self.span(name, TOOLS[self.dialect](call, name, arguments, text) | (extra or {}), **fields)
        self.history.append({"role": "tool", "tool_call_id": call, "content": text})
        return self

    def act(self, text, tool, arguments, answer, **fields):
        return self.say(text, (tool, arguments)).answer(answer, **fields)


def booking(dialect="genai"):
    return (
        Trace(dialect=dialect)
        .act("Looking.", "list_seats", {"row": 4}, "4A costs 30, 4B costs 25")
        .act("", "book", {"seat": "4A"}, "busy", failed=True)
        .act("", "book", {"seat": "4A"}, "booked 4A")
        .say("I booked 4A.")
    )


BOOKING = [
    ("system", "You book seats."),
    ("user", "Book the cheapest seat."),
    ("agent", "Looking.\nlist_seats(row=4)"),
    ("tool", "4A costs 30, 4B costs 25"),
    ("agent", 'book(seat="4A")'),
    ("tool", "busy"),
    ("agent", 'book(seat="4A")'),
    ("tool", "booked 4A"),
    ("agent", "I booked 4A."),
]


def exception(kind, message):
    stack = 'Traceback (most recent call last):\n  File "tool.py", line 9\n    secret_line()'
    fields = {"exception.type": kind, "exception.message": message, "exception.stacktrace": stack}
    return (SpanEvent("exception", fields),)


def runs(spans, logs=()):
    return list(build_runs(Telemetry(list(spans), list(logs)), "test"))


def scored_run(found, score_name="outcome"):
    """The one run in what a platform gave, with the outcome that this score holds."""
    (operations,) = group(read_traces(found.spans, ()))
    return build_run(operations, "test", found.scores, score_name)


def only_run(spans, logs=()):
    (run,) = runs(spans, logs)
    return run


def said(run):
    return [(step.role, step.text) for step in run.steps]


def hidden(run):
    return [(gap.kind, gap.step) for gap in run.gaps if gap.hides]


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": key_values(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {
        {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}[type(value)]: value
    }


def key_values(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def otlp_request(spans):
    records = [
        {
            "traceId": span.trace_id,
            "spanId": span.span_id,
            "parentSpanId": span.parent_id or "",
            "name": span.name,
            "startTimeUnixNano": str(span.start_ns),
            "endTimeUnixNano": span.end_ns,
            "attributes": key_values(span.attributes),
            "status": {"code": 2 if span.failed else 0},
        }
        for span in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": records}]}]}


def lone_requests():
    """A run with no agent framework: each model request is a trace of its own."""
    chats = (span for span in booking().spans if span.name == "chat")
    return [replace(span, trace_id=span.span_id, parent_id=None) for span in chats]
