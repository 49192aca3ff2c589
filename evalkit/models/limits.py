"""Concurrency and rate limits. They live on the request loop, so every caller shares them."""

import asyncio
import os
from dataclasses import dataclass

from aiolimiter import AsyncLimiter

from evalkit.errors import ModelError


@dataclass(frozen=True)
class Limits:
    concurrency: int
    requests_per_minute: float | None
    tokens_per_minute: float | None


class Lane:
    """What the calls to one model wait for. Rates are paced evenly, never spent in a burst."""

    def __init__(self, limits: Limits, workers: int) -> None:
        self.slots = asyncio.Semaphore(max(1, limits.concurrency // workers))
        self.fatal: ModelError | None = None  # the latest; calls queued before it stop with it
        self.heard = 0  # how often the server has responded, well or badly
        self.owed_tokens = 0.0  # used beyond the estimates, and made up for by the next call
        self._turn = asyncio.Lock()
        self._requests = self._tokens = None
        if limits.requests_per_minute:
            self._requests = AsyncLimiter(1, 60 * workers / limits.requests_per_minute)
        if limits.tokens_per_minute:
            self._tokens = AsyncLimiter(limits.tokens_per_minute / workers / 60, 1)

    async def pace(self, tokens: float) -> None:
        async with self._turn:
            if self._tokens:
                tokens, self.owed_tokens = tokens + self.owed_tokens, 0
                while tokens > 0:
                    await self._tokens.acquire(min(tokens, self._tokens.max_rate))
                    tokens -= self._tokens.max_rate
            if self._requests:
                await self._requests.acquire()


_lanes: dict[tuple[object, ...], Lane] = {}


def lane_for(model: str, limits: Limits, workers: int) -> Lane:
    """The same lane for every copy of a model in this process."""
    key = (os.getpid(), model, limits, workers)
    if key not in _lanes:
        _lanes[key] = Lane(limits, workers)
    return _lanes[key]
