"""Checks on the arguments that rules are made with."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from evalkit.errors import ArgumentError

Texts = str | Iterable[str]


def one_of(argument: str, value: Any, *allowed: str) -> Any:
    if value not in allowed:
        raise ArgumentError(
            f"`{argument}` must be one of {', '.join(map(repr, allowed))}, not {value!r}."
        )
    return value


def whole_number(argument: str, value: Any, least: int = 0) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ArgumentError(f"`{argument}` must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def number(argument: str, value: Any, most: float = math.inf, above_zero: bool = False) -> float:
    finite = isinstance(value, Real) and math.isfinite(value)
    if not finite or not 0 <= value <= most or (above_zero and value == 0):
        bounds = "above 0" if above_zero else "0 or more" if most == math.inf else f"0 to {most:g}"
        raise ArgumentError(f"`{argument}` must be a number, {bounds}, not {value!r}.")
    return float(value)


def text(argument: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ArgumentError(f"`{argument}` must be non-empty text, not {value!r}.")
    return value


def texts(argument: str, value: Texts | None, required: bool = False) -> tuple[str, ...]:
    """A text or several as a tuple; `None` is none at all."""
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items: Any = value if several else () if value is None else (value,)
    checked = tuple(text(argument, item) for item in items)
    if required and not checked:
        raise ArgumentError(f"`{argument}` is empty. Give at least one.")
    return checked
