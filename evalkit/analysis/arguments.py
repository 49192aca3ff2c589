"""Checks on the arguments that several analyses take."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from evalkit.errors import ArgumentError


def require_share(value: object, argument: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ArgumentError(f"`{argument}` must be a number from 0 to 1, not {value!r}.")
    return float(value)


def require_rate(value: Any, name: str) -> float:
    """A target for an error rate, which no number of labels could show to be 0 or 1."""
    if not isinstance(value, Real) or not 1e-6 <= float(value) <= 1 - 1e-6:
        raise ArgumentError(
            f"`{name}` must be a share above 0 and below 1, such as 0.1 for 10%, not {value!r}."
        )
    return float(value)


def require_counts(value: Any, argument: str) -> list[int]:
    """One positive whole number or several, as a sorted list."""
    values = list(value) if hasattr(value, "__iter__") else [value]
    if not values or not all(isinstance(one, Integral) and int(one) >= 1 for one in values):
        raise ArgumentError(
            f"`{argument}` must be a whole number from 1 up, or several of them, not {value!r}."
        )
    return sorted({int(one) for one in values})


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ArgumentError(f"`seed` must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def name_of(value: object) -> str | None:
    """A variant or step as frames hold it, so that 2 finds the variant "2"."""
    return None if value is None else str(value)


def column_names(by: Any) -> list[str]:
    names = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    if not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"`by` takes a column's name or a list of names, not {by!r}.")
    return list(dict.fromkeys(names))


def scorer_name(scorer: Any, argument: str = "scorer") -> str:
    name = getattr(scorer, "name", None) or getattr(scorer, "scorer", scorer)
    if not isinstance(name, str):
        raise ArgumentError(
            f"`{argument}` takes a scorer or its name, not {type(scorer).__name__}."
        )
    return name
