"""What tokens cost: the user's own price, or the list that ships inside genai-prices."""

import time
from datetime import UTC, datetime
from functools import cache, lru_cache
from numbers import Real
from typing import Any

from evalkit.errors import ArgumentError

Price = tuple[float, float]  # dollars for a million input tokens, and a million output tokens


def checked_price(price: float | Price | None) -> Price | None:
    if price is None:
        return None
    pair: Any = (price, price) if isinstance(price, Real) else price
    if not (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(part, Real) and float(part) >= 0 for part in pair)
    ):
        raise ArgumentError(
            "`price` must be the dollars for a million input and a million output tokens, "
            f"as in price=(0.15, 0.60), not {price!r}."
        )
    return float(pair[0]), float(pair[1])


def listed_cost(provider: str, model: str, read: int, written: int, cached: int) -> float | None:
    """The list price of one call; None if the model is not listed."""
    # Rates depend on the time of day and the prompt's length, but only in such steps.
    rates = _rates(
        provider, model, int(time.time()) // 1800 * 1800, -(-max(read, 1) // 1000) * 1000
    )
    if rates is None:
        return None
    cached = min(cached, read)
    return (read - cached) * rates[0] + written * rates[1] + cached * rates[2]


@lru_cache(maxsize=1024)
def _rates(provider: str, model: str, when: int, size: int) -> list[float] | None:
    """Dollars for one input, output and cached input token. Pricing each call would be slow."""
    from genai_prices import Usage

    if (listing := _listing(provider, model)) is None:
        return None
    prices = listing.get_prices(datetime.fromtimestamp(when, UTC))
    plain, with_output, all_cached = (
        prices.calc_price(Usage(input_tokens=size, **more))["total_price"]
        for more in ({}, {"output_tokens": size}, {"cache_read_tokens": size})
    )
    return [float(cost / size) for cost in (plain, with_output - plain, all_cached)]


@cache
def _listing(provider: str, model: str) -> Any:
    from genai_prices import Usage, calc_price

    try:
        found = calc_price(Usage(input_tokens=1000), model, provider_id=provider)
    except LookupError:
        return None
    # The list also has models whose price it does not know.
    return found.model if found.total_price or model.endswith(":free") else None
