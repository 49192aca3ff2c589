"""A chat model: a provider's, one on your own server, or a function."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from evalkit.errors import ArgumentError
from evalkit.models.client import Client, checked_options
from evalkit.models.functions import as_reply, call_function
from evalkit.models.loop import request_loop, run_on
from evalkit.models.reply import CallFailed, Reply
from evalkit.models.session import Session
from evalkit.models.tokens import guess_tokens, was_shortened
from evalkit.models.usage import record_usage
from evalkit.models.wire import Request, chat_body, chat_path, read_chat
from evalkit.secrets import redact_keys

_USUAL_REPLY_TOKENS = 200


class Model(Client):
    """A chat model, for judges and as an agent.

    Args:
        model: "provider/model" (openai, anthropic, azure, gemini, deepseek, doubao, openrouter,
            ollama); any name that the server at `base_url` knows; or a plain or async function
            from a list of messages to text, or to a `Reply`.
        base_url: An OpenAI-compatible server, or another address for the provider.
        api_key: By default the provider's usual variable, which goes to its own address only.
        concurrency: The most calls in flight.
        cache: False, or a folder or file for the reply cache.
        replies: A file from `export_replies`. Replies come from it, and nothing is sent.
        price: Dollars for a million input and a million output tokens; 0 for a free model.
        requests_per_minute, tokens_per_minute: Rate limits.
        timeout: Seconds to wait for one reply.
        retries: Further tries after a 429, a 5xx or a broken connection.
        name: What frames call this model.
        **options: Sent with every request, such as `temperature`, `max_tokens` or `seed`.
    """

    async def chat(self, messages: str | Sequence[Mapping[str, Any]], **options: Any) -> Reply:
        """Send `messages`, or one user message, within the limits and without the cache.

        Raises `CallFailed` if no complete reply comes, and `ModelError` if none ever will.
        """
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        if not messages or not all(isinstance(m, Mapping) and "role" in m for m in messages):
            raise ArgumentError(
                "`messages` must be text, or a list of dicts with role and content."
            )
        request = Request([dict(m) for m in messages], self.options | checked_options(options))
        shelf = self.shelf(cached=False)
        key = ""
        if shelf.recording or shelf.is_logging:  # the same request again is another draw
            key = self.key(request.messages, request.options)
            self._chats[key] += 1
            key = self.key(request.messages, request.options, "chat", self._chats[key])
        if (reply := shelf.get(key)) is None:
            shelf.check_may_send()
            home, session = asyncio.get_running_loop(), Session(progress=False)
            reply = await run_on(request_loop(), self.complete(request, session, home))
        shelf.used(key, reply)
        record_usage(reply.input_tokens, reply.output_tokens, reply.cost_usd)
        if reply.flaw:
            raise CallFailed(f"The reply is incomplete: {reply.flaw}.", reply)
        return reply

    async def complete(
        self, request: Request, session: Session, home: asyncio.AbstractEventLoop
    ) -> Reply:
        """One uncached reply, which may have a flaw. Runs on the request loop."""
        reply = await self.call(lambda: self._send(request, home), size_of(request), session)
        read = reply.input_tokens
        if read and was_shortened(_prompt(request), read, self.provider.self_hosted):
            raise CallFailed(
                f"The server shortened the prompt: it read {read:,} tokens of about "
                f"{size_of(request)[0]:,}. Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH).",
                reply,
            )
        return reply

    async def _send(self, request: Request, home: asyncio.AbstractEventLoop) -> Reply:
        cached = 0
        if self.function:
            messages = [dict(message) for message in request.messages]
            reply = as_reply(await call_function(self.function, messages, home))
        else:
            from evalkit.models.transport import post

            reply, cached = await post(
                self.endpoint,
                chat_path(self.provider),
                chat_body(self.provider, self.model_id, request),
                lambda body: read_chat(self.provider, body, request.one_token),
            )
        cost = reply.cost_usd
        if cost is None:
            cost = self.cost(reply.input_tokens, reply.output_tokens, cached)
        text = reply.text.encode(errors="replace").decode()
        return replace(reply, text=redact_keys(text), cost_usd=cost)

    @cached_property
    def _chats(self) -> Counter[str]:
        return Counter()


def size_of(request: Request) -> tuple[int, int]:
    """A guess at the input and output tokens."""
    limit = 1 if request.one_token else request.options.get("max_tokens") or _USUAL_REPLY_TOKENS
    read = guess_tokens(_prompt(request)) + 4 * len(request.messages)
    return read, min(limit, _USUAL_REPLY_TOKENS)


def _prompt(request: Request) -> str:
    contents = (message.get("content") for message in request.messages)
    return "\n".join(content for content in contents if isinstance(content, str))
