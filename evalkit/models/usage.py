"""How a model call tells the trace being recorded, if there is one, what it used."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from evalkit.errors import EvalkitWarning

UsageListener = Callable[[int | None, int | None, float | None], None]

listener: ContextVar[UsageListener | None] = ContextVar("evalkit_usage", default=None)


def record_usage(
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    cost_usd: float | None = None,
) -> None:
    """Add one model call to the current trace and its current step. Outside a trace, do nothing.

    `Model.chat` does this by itself; call it after a call made with another client. A figure left
    out of any call is unknown for the whole trace.
    """
    tokens = _figure("input_tokens", input_tokens), _figure("output_tokens", output_tokens)
    cost = _figure("cost_usd", cost_usd)
    if (notify := listener.get()) is not None:
        tokens_in, tokens_out = (None if count is None else round(count) for count in tokens)
        notify(tokens_in, tokens_out, cost)


def _figure(name: str, value: Any) -> float | None:
    """Headers and some clients give numbers as text. A bad figure mustn't fail the agent's run."""
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= (number := float(value)) < 1e15:
            return number
    message = f"record_usage: `{name}` is no number from 0 up, so it is recorded as unknown."
    warnings.warn(message, EvalkitWarning, stacklevel=3)
    return None
