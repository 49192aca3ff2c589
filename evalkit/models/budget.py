"""A cap on the dollars and tokens that one run spends."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from numbers import Real

from evalkit.errors import ArgumentError
from evalkit.models.reply import CallFailed


@dataclass
class Charge:
    """What one call costs: an estimate until its reply says otherwise."""

    usd: float
    tokens: float
    answered: bool = False


class Budget:
    """Admits a call only if it fits beside those in flight. Used on the request loop."""

    def __init__(self, usd: float | None, tokens: int | None) -> None:
        for argument, value in (("budget_usd", usd), ("budget_tokens", tokens)):
            if value is not None and not (isinstance(value, Real) and value >= 0):
                raise ArgumentError(f"`{argument}` must be a number, 0 or more, not {value!r}.")
        self.usd, self.tokens = usd, tokens
        self.spent_usd = self.spent_tokens = 0.0
        self.refused = 0
        self._held: dict[int, Charge] = {}
        # By model: the highest ratio so far of actual to estimated dollars, and tokens.
        self._overrun: dict[str, tuple[float, float]] = {}
        self._settled = asyncio.Event()

    @property
    def capped(self) -> bool:
        return self.usd is not None or self.tokens is not None

    def exceeded_by(self, usd: float, tokens: float) -> str | None:
        """The cap that a total would break, as the user wrote it."""
        if self.usd is not None and usd > self.usd and not math.isclose(usd, self.usd):
            return f"budget_usd={self.usd:g}"
        if self.tokens is not None and round(tokens) > self.tokens:
            return f"budget_tokens={self.tokens}"
        return None

    @asynccontextmanager
    async def charge(self, model: str, usd: float, tokens: float) -> AsyncIterator[Charge]:
        """Hold room for a call of this estimated size; the caller fills in what it really cost."""
        charge = Charge(usd, tokens)
        if self.capped:
            self._held[id(charge)] = await self._admit(model, usd, tokens)
        try:
            yield charge
        finally:
            if charge.answered:
                self.spent_usd += charge.usd
                self.spent_tokens += charge.tokens
                by_usd, by_tokens = self._overrun.get(model, (0, 0))
                self._overrun[model] = (
                    max(by_usd, charge.usd / usd if usd else 0),
                    max(by_tokens, charge.tokens / tokens),
                )
            self._held.pop(id(charge), None)
            self._settled.set()

    async def _admit(self, model: str, usd: float, tokens: float) -> Charge:
        while True:
            by_usd, by_tokens = self._overrun.get(model, (1, 1))
            wanted = Charge(usd * by_usd, tokens * by_tokens)
            claims = [wanted, *self._held.values()]
            cap = self.exceeded_by(
                self.spent_usd + sum(claim.usd for claim in claims),
                self.spent_tokens + sum(claim.tokens for claim in claims),
            )
            # A model's first call goes alone, to learn how far off the estimate is.
            if cap is None and (model in self._overrun or not self._held):
                return wanted
            if not self._held:
                self.refused += 1
                raise CallFailed(f"Not sent: {cap} is spent. Run again to score the rest.")
            self._settled.clear()
            await self._settled.wait()
