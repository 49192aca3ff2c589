"""Request and response bodies, in the OpenAI and the Anthropic dialect."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalkit.models.providers import Provider
from evalkit.models.reply import Reply, TransientFailure

Messages = list[dict[str, Any]]

_CUT_OFF = "it was cut off at the token limit (raise `max_tokens`)"
_REFUSED = "the model refused"
_FLAWS = {
    "length": _CUT_OFF,
    "max_tokens": _CUT_OFF,
    "model_context_window_exceeded": "it was cut off at the end of the model's context window",
    "content_filter": "the provider's content filter stopped it",
    "refusal": _REFUSED,
}
_COMPLETE = {None, "", "stop", "end_turn", "stop_sequence", "eos", "eos_token"}
_BOUND = re.compile("min|max|exclusive|multipleOf|uniqueItems")
_NEGLIGIBLE = -12  # a log probability
_SERVER_GAVE_UP = {"error", "insufficient_system_resource", "abort"}


@dataclass(frozen=True, slots=True)
class Request:
    """A chat request in no provider's terms."""

    messages: Messages
    options: Mapping[str, Any] = field(default_factory=dict)
    schema: Mapping[str, Any] | None = None  # of the JSON reply
    one_token: bool = False  # ask for a single token, with its rivals' probabilities


def chat_path(provider: Provider) -> str:
    return "messages" if provider.dialect == "anthropic" else "chat/completions"


def chat_body(provider: Provider, model: str, request: Request) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model, "messages": request.messages, **provider.chat_defaults}
    if provider.dialect == "anthropic":
        system = [message["content"] for message in request.messages if message["role"] == "system"]
        body["system"] = "\n\n".join(system) or None
        body["messages"] = [message for message in request.messages if message["role"] != "system"]
        if request.schema:
            schema = _without_bounds(request.schema)
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    elif request.schema and provider.json_mode:
        body["response_format"] = {"type": provider.json_mode}
        if provider.json_mode == "json_schema":
            strict = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"]["json_schema"] = strict
    options = dict(request.options)
    if request.one_token:
        body |= {"logprobs": True, "top_logprobs": 20, **(provider.logprobs or {})}
        options["max_tokens"] = 1
    if "max_tokens" in options:
        options[provider.token_limit] = options.pop("max_tokens")
    return {name: value for name, value in (body | options).items() if value is not None}


def read_chat(provider: Provider, body: Any, one_token: bool) -> tuple[Reply, int]:
    """The reply, and how many of its input tokens the provider had cached."""
    usage = body.get("usage") or {}
    logprobs = None
    if provider.dialect == "anthropic":
        text, stop = _text(body["content"]), body.get("stop_reason")
        cached = count(usage, "cache_read_input_tokens") or 0
        read, written = count(usage, "input_tokens"), count(usage, "output_tokens")
        if read is not None:
            read += cached + (count(usage, "cache_creation_input_tokens") or 0)
    else:
        choice = body["choices"][0]
        message, stop = choice["message"], choice.get("finish_reason")
        text = _text(message.get("content"))
        if message.get("refusal"):
            text, stop = str(message["refusal"]), "refusal"
        read, written = count(usage, "prompt_tokens") or None, count(usage, "completion_tokens")
        if read is not None:  # some providers count hidden reasoning only in the total
            written = max(written or 0, (count(usage, "total_tokens") or 0) - read) or written
        cached = count(usage.get("prompt_tokens_details") or {}, "cached_tokens") or 0
        if tokens := (choice.get("logprobs") or {}).get("content"):
            logprobs = {
                rival["token"]: round(rival["logprob"], 6)
                for rival in tokens[0].get("top_logprobs") or ()
                if rival["logprob"] is not None and rival["logprob"] > _NEGLIGIBLE
            }
        if one_token and logprobs:  # the token that happened to be drawn would only mislead
            text = max(logprobs, key=logprobs.__getitem__)
    stop = stop and stop.lower()
    if stop in _SERVER_GAVE_UP:
        raise TransientFailure(f"The server gave up on the reply ({stop}).")
    complete = stop in _COMPLETE or (one_token and stop == "length")
    flaw = None if complete else _FLAWS.get(stop, f"it ended early ({stop})")
    return Reply(text, read, written, None, logprobs or None, flaw), cached


def count(usage: Mapping[str, Any], name: str) -> int | None:
    value = usage.get(name)
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


def _without_bounds(node: Mapping[str, Any]) -> dict[str, Any]:
    """Anthropic refuses a schema with bounds. The reply is checked against them all the same."""
    plain = {key: value for key, value in node.items() if not _BOUND.match(key)}
    if "properties" in plain:
        plain["properties"] = {k: _without_bounds(v) for k, v in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = _without_bounds(plain["items"])
    if "anyOf" in plain:
        plain["anyOf"] = [_without_bounds(choice) for choice in plain["anyOf"]]
    return plain


def _text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(block["text"] for block in content if block.get("type") == "text")
