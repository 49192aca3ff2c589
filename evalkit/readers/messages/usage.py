"""Token counts in every provider's spelling, with cached input always included."""

from typing import Any

from evalkit.readers.messages.values import Record, count, plain, plus

_NAMES = (
    ("prompt_tokens", "completion_tokens"),
    ("input_tokens", "output_tokens"),
    ("inputTokens", "outputTokens"),
    ("promptTokens", "completionTokens"),
    ("prompt_token_count", "candidates_token_count"),
    ("promptTokenCount", "candidatesTokenCount"),
)
# Anthropic, Inspect and Bedrock count these apart from their input tokens.
_CACHED = frozenset(
    (
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
        "input_tokens_cache_read",
        "input_tokens_cache_write",
        "cacheReadInputTokens",
        "cacheWriteInputTokens",
    )
)


def tokens(usage: Any) -> tuple[int | None, int | None]:
    """Input and output tokens of one usage object."""
    if type(usage) is not dict and type(usage := plain(usage)) is not dict:
        return None, None
    for input_name, output_name in _NAMES:
        sent, received = usage.get(input_name), usage.get(output_name)
        if sent is None and received is None:
            continue
        sent, received = count(sent), count(received)
        if input_name in ("input_tokens", "inputTokens"):
            for name in _CACHED.intersection(usage):
                sent = plus(sent, count(usage[name]) or None)
        elif input_name != "prompt_tokens":
            received = plus(received, _thoughts(usage))
        return sent, received
    return None, None


def _thoughts(usage: Record) -> int | None:
    """Gemini counts reasoning apart from its output."""
    return count(usage.get("thoughts_token_count") or usage.get("thoughtsTokenCount"))
