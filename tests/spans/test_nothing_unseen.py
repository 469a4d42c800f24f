"""Text that is planted anywhere in a span's content shows in a step, or is counted in a gap."""

import json

import pytest
from msgspec.structs import replace

from tests.planting import unseen
from tests.spans.traces import REQUESTS, Trace, only_run, runs


def opened(value):
    """The JSON in strings is parsed, so that text is planted inside it, and in each copy alike."""
    if isinstance(value, dict):
        return {key: opened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(opened, value))
    is_json = isinstance(value, str) and value.startswith(('{"', "[{", '"'))
    return {"json_value": opened(json.loads(value))} if is_json else value


def closed(value):
    if isinstance(value, dict):
        inner = {key: closed(item) for key, item in value.items()}
        return json.dumps(inner["json_value"]) if "json_value" in inner else inner
    return list(map(closed, value)) if isinstance(value, list) else value


def lost_in(spans):
    def read(sample):
        attributes = ({key: closed(holder["value"]) for key, holder in own.items()} for own in sample)
        return runs([replace(span, attributes=own) for span, own in zip(spans, attributes, strict=True)])

    sample = [{key: {"value": opened(value)} for key, value in span.attributes.items()} for span in spans]
    return unseen(sample, read, skip=r"(id|Id|name|role|kind|type|Type)/value(/json_value)?$")


@pytest.mark.parametrize("dialect", REQUESTS)
def test_planted_text_is_never_lost(dialect):
    trace = Trace(dialect=dialect).act("Looking now.", "list_seats", {"row": "the fourth"}, "4A is free")
    assert lost_in(trace.say("I found 4A.").spans) == []


@pytest.mark.parametrize(
    ("dialect", "attributes"),
    [
        (
            "genai",
            {"gen_ai.output.messages": '[{"role": "ai", "parts": [{"type": "hologram", "x": "A b c"}]}]'},
        ),
        (
            "openinference",
            {
                "llm.output_messages.0.message.contents.0.message_content.type": "hologram",
                "llm.output_messages.0.message.contents.0.message_content.x": "A b c",
            },
        ),
    ],
)
def test_a_part_of_an_unknown_type_is_a_gap_that_names_it(dialect, attributes):
    root, request = Trace(dialect=dialect).say("Done.").spans
    run = only_run([root, replace(request, attributes=request.attributes | attributes)])
    assert [(gap.kind, gap.step, "hologram" in gap.reason) for gap in run.gaps] == [
        ("unknown_record", 2, True)
    ]


@pytest.mark.parametrize("name", ["retrieval", "rerank"])
def test_another_operation_that_names_a_model_is_no_request(name):
    trace = Trace()
    trace.span(name, {"gen_ai.operation.name": name, "gen_ai.request.model": "embedder"})
    run = only_run(trace.say("Done.").spans)
    assert (len(run.steps), run.gaps) == (3, ())
