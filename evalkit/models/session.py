"""What the model calls of one run share: a budget, a progress bar and each other's replies."""

import asyncio
import threading
import warnings
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from evalkit.errors import EvalkitWarning
from evalkit.models.budget import Budget

T = TypeVar("T")

_REMEMBERED_REPLIES = 100_000


class Session:
    """One run's budget, progress bar and de-duplication. Enter it with `with` or `async with`.

    It may serve many batches, from any event loop, and closes when its outermost block ends.
    `workers=n` gives this process a 1/n share of every model's concurrency and rate limits.
    """

    def __init__(
        self,
        budget_usd: float | None = None,
        progress: bool = True,
        *,
        budget_tokens: int | None = None,
        workers: int = 1,
    ) -> None:
        self.budget = Budget(budget_usd, budget_tokens)
        self.workers = workers
        self.expected = self.done = self.cached = self.failed = 0
        self.unpriced = False
        self._progress = progress
        self._bar: Any = None
        self._lock = threading.Lock()
        self._depth = 0
        self._planned_usd = self._planned_tokens = 0.0
        self._warned = False
        self._in_flight: dict[str, asyncio.Event] = {}
        self._finished: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self._depth += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.close()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.set_postfix_str(self._status(), refresh=False)
                self._bar.close()
                self._bar = None
        refused, self.budget.refused = self.budget.refused, 0
        if refused:
            _warn(
                f"The budget is spent: {refused:,} calls were not sent, and their rows are errors. "
                "Run again to pay only for those."
            )

    def plan(self, usd: float, tokens: float) -> None:
        """Note the estimated size of coming work, and warn once if it will outrun the budget."""
        self._planned_usd += usd
        self._planned_tokens += tokens
        cap = self.budget.exceeded_by(self._planned_usd, self._planned_tokens)
        if cap and not self._warned:
            self._warned = True
            dollars = f" (${self._planned_usd:,.4g})" if self._planned_usd else ""
            _warn(
                f"This run needs about {self._planned_tokens:,.0f} tokens{dollars} or more, which "
                f"is over {cap}. It will stop there and keep what it has scored."
            )

    def expect(self, calls: int) -> None:
        """Add `calls` to the bar's total. The bar appears with the first of them."""
        with self._lock:
            self.expected += calls
            if self._bar is not None:
                self._bar.total = self.expected
            elif self._progress and calls:
                from tqdm.auto import tqdm

                self._bar = tqdm(
                    total=self.expected, initial=self.done, desc="Judging", unit="call"
                )

    def advance(self, calls: int = 1, *, cached: bool = False, failed: bool = False) -> None:
        """Count finished calls."""
        with self._lock:
            self.done += calls
            self.cached += calls * cached
            self.failed += calls * failed
            if self._bar is not None:
                self._bar.postfix = self._status()
                self._bar.update(calls)

    async def once(self, key: str, work: Callable[[], Awaitable[T]], keep: bool) -> tuple[T, bool]:
        """Do `work` after any with the same key. Returns its result and whether that was reused.

        Without `keep` the result is not held, and `work` finds it in the cache itself.
        Used on the request loop.
        """
        while key in self._in_flight:
            await self._in_flight[key].wait()
        if key in self._finished:
            return self._finished[key], True
        self._in_flight[key] = asyncio.Event()
        try:
            result = await work()
        finally:
            self._in_flight.pop(key).set()
        if keep:
            if len(self._finished) >= _REMEMBERED_REPLIES:
                self._finished.clear()
            self._finished[key] = result
        return result, False

    def _status(self) -> str:
        spend = f"${self.budget.spent_usd:,.4f}"
        if self.unpriced:
            spend = f"{spend} + unknown" if self.budget.spent_usd else "cost unknown"
        return f"{self.cached:,} cached, {self.failed:,} failed, {spend}"


def _warn(message: str) -> None:
    warnings.warn(message, EvalkitWarning, stacklevel=3)
