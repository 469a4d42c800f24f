"""Each provider's own protocol, on a loopback server, and each way in which it can fail."""

import json
import socket
import threading

import pytest
from msgspec.structs import replace

import rootstep
from rootstep import RootstepError
from rootstep.judge import Judge, Usage
from tests.judge.scripted import Ended, Raw, _openai, direct, refund_run

KEYS = {
    "openai:gpt-4.1": "OPENAI_API_KEY",
    "anthropic:claude-sonnet-4-6": "ANTHROPIC_API_KEY",
    "gemini:gemini-3.8-flash": "GEMINI_API_KEY",
    "compatible:scripted": "ROOTSTEP_API_KEY",
}
KEY = "plain-words-as-a-key"
every_provider = pytest.mark.parametrize("name", KEYS)


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def assert_keyless(diagnosis, cause):
    keyless = rootstep.diagnose(refund_run())
    assert replace(diagnosis, judgement=None, warnings=(), engine=keyless.engine) == keyless
    assert diagnosis.judgement.step is None
    [warning] = diagnosis.warnings
    assert cause in warning


def batch(size):
    return [(refund_run(id=f"run-{index}", instructions=f"Shop {index}"), ()) for index in range(size)]


@pytest.mark.parametrize(
    ("name", "path", "header", "schema", "limit"),
    [
        (
            "openai:gpt-4.1",
            "/v1/chat/completions",
            "authorization",
            lambda body: body["response_format"]["json_schema"]["schema"],
            lambda body: body["max_completion_tokens"],
        ),
        (
            "anthropic:claude-sonnet-4-6",
            "/v1/messages",
            "authorization",
            lambda body: body["output_config"]["format"]["schema"],
            lambda body: body["max_tokens"],
        ),
        (
            "gemini:gemini-3.8-flash",
            "/v1beta/models/gemini-3.8-flash:generateContent",
            "x-goog-api-key",
            lambda body: body["generationConfig"]["responseJsonSchema"],
            lambda body: body["generationConfig"]["maxOutputTokens"],
        ),
        (
            "compatible:scripted",
            "/v1/chat/completions",
            "authorization",
            lambda body: body["response_format"]["json_schema"]["schema"],
            lambda body: body["max_tokens"],
        ),
    ],
)
def test_speaks_each_protocol(model, judge, monkeypatch, recwarn, name, path, header, schema, limit):
    monkeypatch.setenv(KEYS[name], KEY)
    judging = judge(name, context_tokens=20_000, max_tokens=100_000)
    diagnosis = judging.diagnose(refund_run())
    assert (diagnosis.critical_step, diagnosis.warnings) == (4, ())
    assert judging.spent == Usage(1, 1000, 50)
    request = model.requests[0]
    assert request.path.partition("?")[0] == path
    assert request.headers[header].endswith(KEY)
    assert {"critical", "sureness"} <= set(schema(request.body)["required"])
    assert limit(request.body) == 5000
    assert not [warning for warning in recwarn if "schema" in str(warning.message).lower()]


@pytest.mark.parametrize("name", ["compatible:scripted", "openai:qwen3:8b"])
def test_a_server_of_ones_own_needs_no_key(model, judge, name):
    assert judge(name).diagnose(refund_run()).critical_step == 4
    assert model.requests[0].body["model"] == name.partition(":")[2]


@pytest.mark.parametrize(
    ("name", "variable"), [("compatible:m", "ROOTSTEP_API_KEY"), ("vllm:m", "VLLM_API_KEY")]
)
def test_another_server_is_given_nothing_of_openais(model, judge, monkeypatch, name, variable):
    for suffix in ("API_KEY", "ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{suffix}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: Bearer private")
    monkeypatch.setenv(variable, KEY)
    judge(name).diagnose(refund_run())
    [request] = model.requests
    assert "private" not in str(request.headers)
    assert request.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("name", "address", "path"),
    [
        ("compatible:m", "/d/m?api-version=2025-01-01", "/d/m/chat/completions?api-version=2025-01-01"),
        (
            "azure:m",
            "?api-version=2025-01-01",
            "/openai/deployments/m/chat/completions?api-version=2025-01-01",
        ),
        ("openai-responses:scripted", "/v1", "/v1/responses"),
        ("bedrock:amazon.nova-pro-v1:0", "", "/model/amazon.nova-pro-v1%3A0/converse"),
        ("vertex:gemini-3.8-flash", "", "/models/gemini-3.8-flash:generateContent"),
    ],
)
def test_the_clouds_and_the_responses_api(model, monkeypatch, name, address, path):
    for variable in ("AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    diagnosis = Judge(name, base_url=model.url + address).diagnose(refund_run())
    assert (diagnosis.warnings, diagnosis.judgement.step, diagnosis.judgement.output_tokens) == ((), 4, 50)
    assert model.requests[0].path.endswith(path)
    assert model.requests[0].body.get("store", False) is False


def test_reasoning_has_no_limit_of_ours_but_an_effort(model, judge):
    judge(effort="low").diagnose(refund_run())
    [request] = model.requests
    assert request.body["reasoning_effort"] == "low" and "max_tokens" not in request.body


@pytest.mark.parametrize("details", [None, {"reasoning_tokens": 5000}])
@pytest.mark.parametrize("name", ["compatible:m", "openai:m", "ollama:m"])
def test_reasoning_that_only_the_total_shows_is_counted(model, judge, details, name):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 6010}
    reply = _openai(Ended("done", json.dumps(direct())))
    model.always(Raw(200, reply | {"usage": usage | {"completion_tokens_details": details}}))
    assert judge(name).diagnose(refund_run()).judgement.output_tokens == 5010


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("openai:gpt-4.1", error(401, f"Incorrect API key provided: {KEY}", code="invalid_api_key")),
        ("anthropic:claude-sonnet-4-6", error(401, "invalid x-api-key", type="authentication_error")),
        (
            "gemini:gemini-3.8-flash",
            Raw(
                400,
                {
                    "error": {
                        "code": 400,
                        "message": "API key not valid. Please pass a valid API key.",
                        "status": "INVALID_ARGUMENT",
                        "details": [
                            {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
                        ],
                    }
                },
            ),
        ),
        ("compatible:scripted", Raw(401, "Unauthorized")),
    ],
)
def test_a_wrong_key_stops_the_batch_at_once(model, judge, monkeypatch, name, refusal):
    monkeypatch.setenv(KEYS[name], KEY)
    model.always(refusal)
    with pytest.raises(RootstepError, match=f"refused the key in {KEYS[name]}") as raised:
        list(judge(name, concurrency=2).diagnose_all(batch(30)))
    assert len(model.requests) <= 2
    assert KEY not in str(raised.value)


def test_a_wrong_key_does_not_wait_for_a_slow_call(model, judge):
    released = threading.Event()
    model.always(lambda request: Raw(401) if "Shop 1" in request.text else released.wait(20) and Raw(500))
    with pytest.raises(RootstepError, match="needs a key: set ROOTSTEP_API_KEY"):
        list(judge().diagnose_all(batch(2)))
    released.set()
    assert len(model.requests) <= 2


@every_provider
def test_an_unknown_model_stops_the_batch(model, judge, name):
    model.always(Raw(404, {"error": {"code": 404, "message": "no such model", "status": "NOT_FOUND"}}))
    with pytest.raises(RootstepError, match=r"was not found \(HTTP 404: no such model\)"):
        judge(name).diagnose(refund_run())


@every_provider
def test_a_busy_server_is_asked_again(model, judge, monkeypatch, name):
    monkeypatch.setattr("rootstep.judge.providers._RETRIES", 1)
    model.first = [error(429, "slow down", {"retry-after-ms": 150})]
    assert judge(name).diagnose(refund_run()).judgement.step == 4
    assert model.requests[1].time - model.requests[0].time >= 0.15


def test_nothing_more_is_asked_where_waiting_cannot_help(model, judge):
    model.always(error(429, "no credit", code="insufficient_quota", type="insufficient_quota"))
    diagnoses = [diagnosis for _, diagnosis in judge(concurrency=1).diagnose_all(batch(5))]
    assert len(model.requests) == 1
    assert all("quota is used up" in diagnosis.warnings[0] for diagnosis in diagnoses)


@every_provider
@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (Ended("refused"), "it refused to answer", 1),
        (Ended("cut", '{"triggers": [{"commi'), "was cut off", 1),
        ("Step 4 looks wrong to me.", "not in the form asked for", 2),
        ({"triggers": "step 4"}, "not in the form asked for", 2),
        (error(500, "out of memory"), "its server failed (HTTP 500: out of memory)", 1),
        (error(429, "slow down"), "its rate limit was reached", 1),
        (Raw(200, "<html>Sign in</html>"), "could not be read", 1),
    ],
)
def test_a_failing_model_leaves_the_keyless_diagnosis(model, judge, name, reply, cause, requests):
    model.always(reply)
    assert_keyless(judge(name).diagnose(refund_run()), cause)
    assert len(model.requests) == requests


@pytest.mark.parametrize("stage", ["state", "origin"])
def test_a_failure_in_a_later_stage_does_too(model, judge, stage):
    model.script[stage] = Ended("refused")
    assert_keyless(judge(strategy="windows").diagnose(refund_run()), "refused")


@every_provider
def test_an_unreachable_model_leaves_the_keyless_diagnosis(name):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        diagnosis = Judge(name, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}").diagnose(refund_run())
    assert_keyless(diagnosis, "could not be reached")


def test_a_silent_model_times_out(model, judge):
    released = threading.Event()
    model.always(lambda _: released.wait(20) and Raw(500))
    diagnosis = judge(timeout_s=0.05).diagnose(refund_run())
    released.set()
    assert_keyless(diagnosis, "timed out")


def test_a_dead_server_is_not_tried_for_every_run(model, judge):
    model.always(Raw(502))
    diagnoses = [diagnosis for _, diagnosis in judge(concurrency=1).diagnose_all(batch(20))]
    assert len(model.requests) == 3
    assert all("its server failed" in diagnosis.warnings[0] for diagnosis in diagnoses)


def test_a_prompt_too_long_for_the_model_names_the_option(model, judge):
    model.always(error(400, "maximum context length is 8192 tokens", code="context_length_exceeded"))
    assert_keyless(judge().diagnose(refund_run()), "lower --context-tokens")


@pytest.mark.parametrize("field", ["response_format", "max_tokens"])
def test_what_a_server_refuses_is_not_sent_again(model, judge, field):
    model.always(
        lambda request: error(400, f"{field} is not supported") if field in request.body else direct()
    )
    judging = judge(max_tokens=1_000_000)
    assert [judging.diagnose(run).judgement.step for run, _ in batch(3)] == [4, 4, 4]
    assert [len({"response_format", "max_tokens"} & request.body.keys()) for request in model.requests] == [
        2,
        1,
        1,
        1,
    ]


def test_a_malformed_reply_gets_a_second_try(model, judge):
    model.first = [{"critical": {"step": "the fourth"}}]
    diagnosis = judge().diagnose(refund_run())
    assert (diagnosis.judgement.step, diagnosis.judgement.calls) == (4, 2)
    assert "$.critical.step" in model.requests[1].question


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("gpt-4.1", {}, "PROVIDER:NAME"),
        ("acme:qwen3", {}, "Unknown provider"),
        ("command:no-such-program", {}, "there is no program"),
        ("command:'", {}, "no command line"),
        ("compatible:qwen3", {}, "needs the server's address"),
        ("compatible:qwen3", {"base_url": "localhost:8000"}, "not an address"),
        ("openai:gpt-4.1", {"strategy": "fast"}, "no strategy"),
        ("openai:gpt-4.1", {"context_tokens": 100}, "4,096 tokens or more"),
        ("openai:gpt-4.1", {"concurrency": 0}, "above 0"),
        ("openai:gpt-4.1", {}, "needs a key: set OPENAI_API_KEY"),
        ("google:gemini-3.8-flash", {}, "needs a key: set GEMINI_API_KEY"),
    ],
)
def test_a_wrong_setup_is_named(name, options, message):
    with pytest.raises(RootstepError, match=message):
        list(Judge(name, **options).diagnose_all([]))
