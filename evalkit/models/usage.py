"""How a model call tells the trace being recorded, if there is one, what it used."""

from collections.abc import Callable
from contextvars import ContextVar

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
    if (notify := listener.get()) is not None:
        notify(input_tokens, output_tokens, cost_usd)
