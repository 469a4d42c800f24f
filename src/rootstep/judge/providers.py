"""Asks a model through pydantic-ai. This is the only module that needs the `judge` extra."""

import os
from contextlib import suppress
from contextvars import ContextVar
from inspect import signature
from typing import Any
from urllib.parse import parse_qsl

from rootstep.errors import RootstepError, needs_extra
from rootstep.judge.endpoint import Completion, Endpoint, Reach, Unanswered
from rootstep.judge.prompts import Prompt
from rootstep.judge.replies import schema_of
from rootstep.judge.tokens import line, tokens
from rootstep.model import Usage
from rootstep.redaction import Redactor

with needs_extra("judge"):
    import httpx2
    from pydantic_ai import exceptions
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart
    from pydantic_ai.models import Model, ModelRequestParameters, infer_model
    from pydantic_ai.output import OutputObjectDefinition
    from pydantic_ai.providers import infer_provider_class

_KEY_VARIABLES = {
    **dict.fromkeys(("openai", "openai-chat", "openai-responses"), ("OPENAI_API_KEY",)),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "compatible": ("ROOTSTEP_API_KEY",),
}
"""For any other provider, pydantic-ai finds the credentials."""
_NO_KEY = "none"
_RETRIES = 5
_ANTHROPIC_REPLY_TOKENS = 64_000
"""Its protocol wants a limit. pydantic-ai lowers it to the model's own."""
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_DETAIL_TOKENS = 60
_TOTAL_TOKENS = ContextVar[int]("total_tokens")
"""Of the task's latest reply. Some servers count reasoning only there, and pydantic-ai drops the figure."""
_REJECTED = "it rejected the request"
_FAULTS: tuple[tuple[type[Exception], Reach, str], ...] = (
    (exceptions.ContentFilterError, "question", "it refused to answer"),
    (exceptions.ModelQuotaExceededError, "batch", "the account's quota is used up"),
    (exceptions.ModelContextWindowExceededError, "question", "it needs a lower --context-tokens"),
    (exceptions.ModelRequestRejectedError, "question", _REJECTED),
    (exceptions.ModelRateLimitError, "server", "its rate limit was reached"),
    (exceptions.ModelTimeoutError, "server", "it timed out"),
    (exceptions.ModelConnectionError, "server", "it could not be reached"),
    (exceptions.ModelHTTPError, "server", "its server failed"),
    (Exception, "server", "its server's answer could not be read"),
)


class Provider:
    """`unsupported` holds what the server has refused, `schema` or `limit`, and outlasts a batch."""

    def __init__(self, endpoint: Endpoint, unsupported: set[str]) -> None:
        self._endpoint, self._unsupported = endpoint, unsupported
        self._key_variable, self._key = _key(endpoint)
        self._address, _, query = (endpoint.base_url or "").partition("?")
        self._query = dict(parse_qsl(query))
        hooks: dict[str, list[Any]] = {"request": [self._prepare], "response": [_note_total]}
        self.http = httpx2.AsyncClient(timeout=endpoint.timeout_s, event_hooks=hooks)
        try:
            with needs_extra("judge"):
                self._model = self._build()
        except RootstepError:
            raise
        except Exception as error:  # Each provider's SDK has exceptions of its own for a wrong set-up.
            raise RootstepError(f"{endpoint} cannot be used: {error}") from None
        if not self._model.profile.get("supports_json_schema_output"):
            unsupported.add("schema")

    async def send(self, prompt: Prompt[Any], limit: int | None) -> Completion:
        """Send a prompt, and again without a part that the server refuses. The SDK retries the rest."""
        dropped = set(self._unsupported)
        _TOTAL_TOKENS.set(0)
        while True:
            try:
                response = await self._request(prompt, limit, dropped)
                break
            except Exception as error:  # A server that is not what it claims fails in the SDKs in any way.
                part = "limit" if any(field in str(error) for field in _LIMIT_FIELDS) else "schema"
                if not str(fault := self._explain(error)).startswith(_REJECTED) or part in dropped:
                    raise fault from None
                dropped.add(part)
        self._unsupported |= dropped
        text, used = response.text or "", response.usage
        written = max(used.output_tokens, _TOTAL_TOKENS.get() - used.input_tokens)
        usage = Usage(1, used.input_tokens or prompt.size, written or tokens(text))
        return Completion(text, usage, response.finish_reason)

    async def _request(self, prompt: Prompt[Any], limit: int | None, dropped: set[str]) -> ModelResponse:
        endpoint, limit = self._endpoint, None if "limit" in dropped else limit
        settings: Any = {
            "timeout": endpoint.timeout_s,
            "max_retries": _RETRIES,
            "thinking": endpoint.effort,
            "max_tokens": limit or (_ANTHROPIC_REPLY_TOKENS if endpoint.provider == "anthropic" else None),
            # The Responses API keeps what it is sent, unless it is told not to.
            "openai_store": False if "Responses" in type(self._model).__name__ else None,
        }
        if endpoint.provider == "bedrock":  # Its client takes these when it is made.
            del settings["timeout"], settings["max_retries"]
        form = OutputObjectDefinition(schema_of(prompt.form), prompt.form.__name__, strict=True)
        native = ModelRequestParameters(output_mode="native", output_object=form)
        settings = {name: value for name, value in settings.items() if value is not None}
        return await model_request(
            self._model,
            [ModelRequest([SystemPromptPart(prompt.system), UserPromptPart(prompt.text)])],
            model_settings=settings,
            model_request_parameters=None if "schema" in dropped else native,
            instrument=False,
        )

    async def _prepare(self, request: httpx2.Request) -> None:
        """Add the base URL's query. Keep from other servers what OpenAI's SDK reads in the environment."""
        request.url = request.url.copy_merge_params(self._query) if self._query else request.url
        if self._endpoint.provider.startswith("openai") or not hasattr(self._client, "organization"):
            return
        custom = (row.partition(":")[0] for row in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
        for name in ("openai-organization", "openai-project", *map(str.strip, custom)):
            request.headers.pop(name, None)
        if not {"authorization", "api-key"} & request.headers.keys():
            request.headers["authorization"] = f"Bearer {self._client.api_key}"

    def _build(self) -> Model:
        provider, name, _, _, timeout_s = self._endpoint
        if provider == "openai" and (self._address or os.environ.get("OPENAI_BASE_URL")):
            provider = "openai-chat"  # Every gateway speaks it, and few speak Responses.
        provider = {"gemini": "google", "compatible": "openai-chat"}.get(provider, provider)
        maker: Any = infer_provider_class(provider)
        offered: dict[str, Any] = dict.fromkeys(("base_url", "azure_endpoint"), self._address)
        offered |= {"api_key": self._key_variable and (self._key or _NO_KEY), "http_client": self.http}
        offered |= {"api_version": self._query.get("api-version"), "aws_read_timeout": timeout_s}
        arguments = {key: offered[key] for key in signature(maker).parameters if offered.get(key)}
        if self._address and self._address not in arguments.values():
            raise RootstepError(f"{provider} takes no base URL: for your own server, use compatible:NAME")
        server = maker(**arguments)
        self._client = server.client
        if self._endpoint.provider == "compatible":
            return _compatible(name, server.client)
        return infer_model(f"{provider}:{name}", lambda _: server)

    def _explain(self, error: Exception) -> RootstepError:
        endpoint, detail = self._endpoint, self._detail(error)
        if isinstance(error, exceptions.ModelAuthenticationError):
            problem = "refused the key in" if self._key else "needs a key: set"
            problem = f"{problem} {self._key_variable}" if self._key_variable else "refused the credentials"
            return RootstepError(f"{endpoint} {problem}{detail}")
        if isinstance(error, exceptions.ModelNotFoundError):
            address = ", and --base-url, which often ends in /v1" if endpoint.base_url else ""
            return RootstepError(f"{endpoint} was not found{detail}. Check the model's name{address}")
        reach, cause = next((reach, cause) for kind, reach, cause in _FAULTS if isinstance(error, kind))
        return Unanswered(cause + detail, reach)

    def _detail(self, error: Exception) -> str:
        """The server's own words, which may echo the key."""
        if not isinstance(error, exceptions.ModelHTTPError):
            return ""
        body = error.body
        while isinstance(body, dict):
            body = next(filter(None, map(body.get, ("error", "message", "detail", "Error", "Message"))), None)
        key = self._key or getattr(self._client, "api_key", None)
        said = str(body or "").replace(key, "[key]") if key and key != _NO_KEY else str(body or "")
        return f" (HTTP {error.status_code}: {line(Redactor().text(said), _DETAIL_TOKENS)}".rstrip(": ") + ")"


def _key(endpoint: Endpoint) -> tuple[str | None, str]:
    """The key's variable and value. A server of the user's own may need none."""
    if (names := _KEY_VARIABLES.get(endpoint.provider)) is None:
        return None, ""
    name = next((name for name in names if os.environ.get(name, "").strip()), names[0])
    key = os.environ.get(name, "").strip()
    if not key and endpoint.base_url is None:
        raise RootstepError(f"{endpoint} needs a key: set {name}")
    if not (key.isascii() and key.isprintable()):
        raise RootstepError(f"{name} holds characters that no key has")
    return name, key


def _compatible(name: str, client: Any) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # Servers ignore a field that they do not know, and all of them know the older `max_tokens`.
    profile = OpenAIModelProfile(supports_json_schema_output=True, supports_thinking=True)
    profile["openai_chat_supports_max_completion_tokens"] = False
    server = OpenAICompatibleProvider("compatible", openai_client=client, profile=profile)
    return OpenAIChatModel(name, provider=server)


async def _note_total(response: httpx2.Response) -> None:
    if "event-stream" not in response.headers.get("content-type", ""):  # A stream is left to its reader.
        await response.aread()
        with suppress(ValueError, LookupError, TypeError):
            _TOTAL_TOKENS.set(int(response.json()["usage"]["total_tokens"]))
