"""What `Model` and `Embedder` share: settings, and a call's way past limits and retries."""

import asyncio
import os
import random
import re
from collections.abc import Awaitable, Callable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from evalkit.errors import ArgumentError, ModelError
from evalkit.models.cache import cache_path, open_cache
from evalkit.models.fingerprint import fingerprint
from evalkit.models.functions import function_name
from evalkit.models.limits import Lane, Limits, lane_for
from evalkit.models.loop import stop_if_abandoned
from evalkit.models.prices import Price, checked_price, listed_cost
from evalkit.models.providers import PROVIDERS, Endpoint, split_name
from evalkit.models.recording import open_recording
from evalkit.models.reply import CallFailed, Reply, TimedOut, TransientFailure, Unreachable
from evalkit.models.session import Session
from evalkit.models.shelf import Shelf, digest
from evalkit.secrets import redact

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0
_TRIES_OF_A_HANG = 2
_TRIES_OF_A_SILENT_ADDRESS = 3
# Other clients' settings. In a request they would do nothing, or carry a key to a server's logs.
_NOT_FOR_THE_BODY = re.compile(
    r"stream|messages|model|key|token|\w*(api_?key|headers|api_base|endpoint|_url|_retries)", re.I
)
_jitter = random.Random()  # a user's seeded generator is left alone


class Client:
    def __init__(
        self,
        model: str | Callable[..., Any],
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int | None = None,
        cache: bool | str | os.PathLike[str] = True,
        replies: str | os.PathLike[str] | None = None,
        price: float | Price | None = None,
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        timeout: float = 180,
        retries: int = 6,
        name: str | None = None,
        **options: Any,
    ) -> None:
        if isinstance(model, str):
            provider, self.model_id = split_name(model)
            self.function = None
        elif callable(model):
            provider, self.model_id = PROVIDERS["compatible"], name or function_name(model)
            self.function = model
        else:
            raise ArgumentError(
                "A model is a name such as 'openai/gpt-4o-mini' or a function, "
                f"not {type(model).__name__}."
            )
        concurrency = provider.concurrency if concurrency is None else concurrency
        check_count("concurrency", concurrency, 1)
        check_count("retries", retries, 0)
        _check_positive("timeout", timeout)
        if not isinstance(cache, bool | str | os.PathLike | None):
            raise ArgumentError(f"`cache` must be True, False or a path, not {cache!r}.")
        if not isinstance(replies, str | os.PathLike | None):
            raise ArgumentError(f"`replies` must be a path, not {type(replies).__name__}.")
        _check_positive("requests_per_minute", requests_per_minute)
        _check_positive("tokens_per_minute", tokens_per_minute)
        self.name = name or (model.strip() if isinstance(model, str) else self.model_id)
        self.provider = provider
        self.endpoint = Endpoint(provider, base_url, api_key)
        self.limits = Limits(concurrency, requests_per_minute, tokens_per_minute)
        self.cache = cache
        self.replies = None if replies is None else Path(replies).expanduser().absolute()
        self.price = checked_price(price)
        self.timeout, self.retries = timeout, retries
        self.options = checked_options(options)
        code = None if self.function is None else fingerprint(self.function)
        self.source = digest([provider.name, self.endpoint.url, code])[:12]
        self.version = digest([self.model_id, self.options, code])[:12]
        if not (self.function or self.endpoint.url or self._recording_path()):
            raise ArgumentError(
                f"Set {provider.url_variable} or pass `base_url=` for {self.name!r}."
                if provider.url_variable
                else f"{redact(self.name)!r} names no provider. Write 'provider/model', with "
                f"one of {', '.join(list(PROVIDERS)[:-1])}, or pass your server's `base_url=`."
            )

    def __repr__(self) -> str:
        address = f", base_url={self.endpoint.url!r}" if self.endpoint.url else ""
        return redact(f"{type(self).__name__}({self.name!r}{address})")

    def cost(self, read: int | None, written: int | None, cached: int = 0) -> float | None:
        """The dollars for one call with these token counts; None if unknown."""
        if self.price == (0, 0):
            return 0.0
        if read is None or written is None:
            return None
        if self.price:
            return (read * self.price[0] + written * self.price[1]) / 1e6
        price_list = self.provider.price_list
        return listed_cost(price_list, self.model_id, read, written, cached) if price_list else None

    def prepare(self, session: Session) -> None:
        """Refuse a run that this model can't serve."""
        replaying = self.shelf().recording is not None
        if session.budget.usd is not None and not replaying and self.cost(1, 1) is None:
            raise ArgumentError(
                f"`budget_usd` can't be kept, because the price of {self.name} is unknown. Give it "
                "`price=(input, output)` in dollars a million tokens, or use `budget_tokens=`."
            )

    def shelf(self, cached: bool = True) -> Shelf:
        if path := self._recording_path():
            return Shelf(None, open_recording(path))
        return Shelf(open_cache(cache_path(self.cache)) if cached and self.cache else None, None)

    def key(self, *request: Any) -> str:
        return f"{self.source}:{digest([self.model_id, request])}"

    def _recording_path(self) -> Path | None:
        from_environment = os.environ.get("EVALKIT_REPLIES")
        return self.replies or (Path(from_environment).absolute() if from_environment else None)

    async def call(
        self, send: Callable[[], Awaitable[Reply]], size: tuple[int, int], session: Session
    ) -> Reply:
        """`send`, within the limits and retried. `size` guesses its input and output tokens.

        Runs on the request loop, and returns without yielding to it after the reply has come.
        """
        lane = lane_for(f"{self.source}:{self.model_id}", self.limits, session.workers)
        earlier_fatal, heard_before = lane.fatal, lane.heard
        tokens = sum(size)
        usd = (self.cost(*size) or 0) if session.budget.usd is not None else 0

        async def attempt() -> Reply:
            async with lane.slots, session.budget.charge(self.name, usd, tokens) as charge:
                await lane.pace(tokens)
                stop_if_abandoned()
                if lane.fatal is not earlier_fatal:
                    raise ModelError(str(lane.fatal))
                try:
                    async with asyncio.timeout(self.timeout):
                        reply = await send()
                except TimeoutError:
                    raise TimedOut(f"No reply within `timeout={self.timeout:g}` seconds.") from None
                except ModelError as error:
                    lane.fatal = error
                    raise error.with_traceback(None) from None  # those frames hold the key
                except CallFailed as error:
                    lane.heard += not isinstance(error, Unreachable)
                    raise
                lane.heard += 1
                session.unpriced |= reply.cost_usd is None
                charge.answered = True
                charge.usd = usd if reply.cost_usd is None else reply.cost_usd
                if reply.input_tokens is not None:
                    charge.tokens = reply.input_tokens + (reply.output_tokens or 0)
                    lane.owed_tokens += max(0, charge.tokens - tokens)
                return reply

        tries = 0
        while True:  # a retry library's bookkeeping would add a tenth to the work of each call
            tries += 1
            try:
                return await attempt()
            except TransientFailure as failure:
                if tries < self._most_tries(failure, lane):
                    await asyncio.sleep(_pause(failure, tries))
                elif isinstance(failure, Unreachable) and lane.heard == heard_before:
                    advice = "Check `base_url`, the network, and that the server is running."
                    raise ModelError(f"{failure} {advice}") from None
                else:
                    raise CallFailed(f"{failure} Gave up at try {tries}.") from None

    def _most_tries(self, failure: TransientFailure, lane: Lane) -> int:
        if isinstance(failure, TimedOut):
            return min(self.retries + 1, _TRIES_OF_A_HANG)
        if isinstance(failure, Unreachable) and not lane.heard:
            return min(self.retries + 1, _TRIES_OF_A_SILENT_ADDRESS)
        return self.retries + 1


def _pause(failure: TransientFailure, tries: int) -> float:
    backoff = min(FIRST_BACKOFF * 2.0 ** min(tries - 1, 20), LONGEST_BACKOFF)
    return max(failure.retry_after or 0, backoff * _jitter.uniform(0.5, 1))


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """Generation options, which must fit in a JSON body."""
    if isinstance(options.get("extra_body"), dict):  # as OpenAI's client means it
        options = {k: v for k, v in options.items() if k != "extra_body"} | options["extra_body"]
    options = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
    if options.get("max_tokens") is not None:
        check_count("max_tokens", options["max_tokens"], 1)
    for option, value in options.items():
        if _NOT_FOR_THE_BODY.fullmatch(option):
            raise ArgumentError(
                f"`{option}` is not a generation option. A Model's own settings include "
                "`api_key`, `base_url`, `retries` and `timeout`."
            )
        try:
            digest(value)
        except TypeError:
            raise ArgumentError(
                f"The option `{option}` must be JSON data, not {type(value).__name__}."
            ) from None
    return options


def check_count(argument: str, value: int, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise ArgumentError(f"`{argument}` must be a whole number from {least} up, not {value!r}.")


def _check_positive(argument: str, value: float | None) -> None:
    if value is not None and not (isinstance(value, Real) and value > 0):
        raise ArgumentError(f"`{argument}` must be a number above 0, not {value!r}.")
