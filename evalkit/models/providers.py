"""How providers differ, as data, and which address and key a model's name leads to."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import SplitResult, parse_qsl, urlsplit

from evalkit.errors import ArgumentError, ModelError
from evalkit.secrets import Secret, remember


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str | None = None
    key_variables: tuple[str, ...] = ()
    url_variable: str | None = None
    base_path: str = ""  # added to an address that has no path
    own_domains: tuple[str, ...] = ()  # where each customer has a host of their own
    dialect: Literal["openai", "anthropic"] = "openai"
    key_header: str = "authorization"
    headers: Mapping[str, str] = field(default_factory=dict)
    token_limit: str = "max_tokens"
    json_mode: Literal["json_schema", "json_object"] | None = "json_schema"
    chat_defaults: Mapping[str, Any] = field(default_factory=dict)
    logprobs: Mapping[str, Any] | None = field(default_factory=dict)  # extra fields; None: has none
    embeds: bool = True
    price_list: str | None = None  # the provider's id in genai-prices
    concurrency: int = 16
    self_hosted: bool = False


_NO_THINKING = {"thinking": {"type": "disabled"}}
_ALL = [
    Provider(
        "openai",
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        token_limit="max_completion_tokens",
        price_list="openai",
    ),
    Provider(
        "anthropic",
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        base_path="/v1",
        dialect="anthropic",
        key_header="x-api-key",
        headers={"anthropic-version": "2023-06-01"},
        chat_defaults={"max_tokens": 4096},
        logprobs=None,
        embeds=False,
        price_list="anthropic",
    ),
    Provider(
        "azure",
        None,
        ("AZURE_OPENAI_API_KEY",),
        url_variable="AZURE_OPENAI_ENDPOINT",
        base_path="/openai/v1",
        own_domains=(".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"),
        key_header="api-key",
        token_limit="max_completion_tokens",
        price_list="azure",
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
    ),
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        ("DEEPSEEK_API_KEY",),
        json_mode="json_object",
        logprobs=_NO_THINKING,
        embeds=False,
        price_list="deepseek",
    ),
    Provider(
        "doubao",
        "https://ark.cn-beijing.volces.com/api/v3",
        ("ARK_API_KEY",),
        json_mode=None,  # only some of its models have one
        logprobs=_NO_THINKING,
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_API_KEY",),
        chat_defaults={"provider": {"require_parameters": True}},
        price_list="openrouter",
    ),
    Provider(
        "ollama", "http://localhost:11434/v1", base_path="/v1", concurrency=2, self_hosted=True
    ),
    Provider("compatible", base_path="/v1", concurrency=8, self_hosted=True),
]
PROVIDERS = {provider.name: provider for provider in _ALL}


def split_name(name: str) -> tuple[Provider, str]:
    """The provider that `name` starts with, and the rest. Other names are a server's own."""
    prefix, slash, rest = name.strip().partition("/")
    if slash and prefix.lower() in PROVIDERS:
        provider, model = PROVIDERS[prefix.lower()], rest
    else:
        provider, model = PROVIDERS["compatible"], name.strip()
    if not model:
        raise ArgumentError(f"{name!r} names no model. Write it as in 'openai/gpt-4o-mini'.")
    return provider, model


class Endpoint:
    """One provider at one address."""

    def __init__(self, provider: Provider, base_url: str | None, api_key: str | None) -> None:
        self.provider = provider
        self._key = None if api_key is None else _checked_key(api_key, "`api_key`")
        own = provider.base_url or os.environ.get(provider.url_variable or "")
        self.url = base_url or own or ""
        self.query = None
        self._is_own = False
        if not self.url:
            return
        parts = _checked_url(self.url)
        if parts.username or parts.password:
            raise ArgumentError("`base_url` must hold no credentials. Pass the key as `api_key=`.")
        origin = f"{parts.scheme}://{parts.netloc}"
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = origin + (path or provider.base_path)
        self.query = Secret(parts.query) if parts.query else None
        for name, value in parse_qsl(parts.query):
            if name != "api-version":
                remember(value)
        self._is_own = bool(own and urlsplit(own)[:2] == parts[:2]) or (
            parts.scheme == "https" and str(parts.hostname).endswith(provider.own_domains)
        )

    def address(self, path: str) -> str:
        return f"{self.url}/{path}" + (f"?{self.query.reveal()}" if self.query else "")

    def headers(self) -> dict[str, str]:
        provider = self.provider
        headers = {"content-type": "application/json", "user-agent": "evalkit", **provider.headers}
        if key := self._key or self._key_from_environment():
            scheme = "Bearer " if provider.key_header == "authorization" else ""
            headers[provider.key_header] = scheme + key.reveal()
        return headers

    def key_advice(self) -> str:
        variables = self.provider.key_variables
        if self._key or not variables:
            return "Check `api_key=`."
        if self._is_own:
            return f"Check {variables[0]}, or pass `api_key=`."
        return f"Pass `api_key=`: {variables[0]} is only sent to the provider's own address."

    def _key_from_environment(self) -> Secret | None:
        variables = self.provider.key_variables
        if not (self._is_own and variables):
            return None
        for variable in variables:
            if key := _checked_key(os.environ.get(variable, ""), variable):
                return key
        raise ModelError(
            f"There is no key for {self.provider.name}. Set {variables[0]}, or pass `api_key=`."
        )


def _checked_url(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(str(url).strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise ArgumentError("`base_url` must be an address such as 'http://localhost:8000/v1'.")


def _checked_key(key: str, source: str) -> Secret | None:
    if not isinstance(key, str):
        raise ArgumentError(f"{source} must be text, not {type(key).__name__}.")
    key = key.strip()
    secret = Secret(key)
    if not (key.isascii() and key.isprintable()):
        raise ArgumentError(f"{source} holds a line break or another character that no key has.")
    return secret if key else None
