"""What the user asks of a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, Literal

from evalkit.analysis.arguments import require_rate
from evalkit.errors import ArgumentError

USUAL_TARGET = {"max_false_pass": 0.10}  # of the report and the labelling widget, if none is given

Method = Literal["balanced_accuracy", "costs", "error_rates", "precision", "baseline", "by_eye"]
GUARANTEED: tuple[Method, ...] = ("error_rates", "precision", "baseline")

_BASELINE_FALSE_FAIL = 0.10
_COSTS = ("false_pass", "false_fail")


@dataclass(frozen=True)
class Target:
    method: Method
    max_false_pass: float | None = None
    max_false_fail: float | None = None
    min_precision: float | None = None
    costs: tuple[float, float] | None = None  # of a false pass, and of a false fail


def read_target(asked: Mapping[str, Any]) -> Target:
    """Check `calibrate`'s arguments, given by name, and settle the method."""
    given = {name: value for name, value in asked.items() if value is not None}
    rates = {
        name: require_rate(given[name], name)
        for name in ("max_false_pass", "max_false_fail", "min_precision")
        if name in given
    }
    allowed: list[tuple[Method, set[str]]] = [
        ("balanced_accuracy", set()),
        ("error_rates", {"max_false_pass", "max_false_fail"}),
        ("baseline", {"baseline", "max_false_fail"}),
        ("precision", {"min_precision"}),
        ("costs", {"costs"}),
        ("by_eye", {"threshold"}),
    ]
    method = next((method for method, names in allowed if set(given) <= names), None)
    if method is None:
        raise ArgumentError(
            f"{' and '.join(f'`{name}`' for name in given)} can't be used together. Give one, or "
            "`max_false_fail` with either `max_false_pass` or `baseline`."
        )
    if method == "baseline":
        rates.setdefault("max_false_fail", _BASELINE_FALSE_FAIL)
    return Target(method, costs=_costs(given["costs"]) if method == "costs" else None, **rates)


def _costs(costs: Any) -> tuple[float, float]:
    named = isinstance(costs, Mapping) and set(costs) == set(_COSTS)
    pair = [costs[name] for name in _COSTS] if named else costs
    if not (
        isinstance(pair, Sequence)
        and len(pair) == 2
        and all(isinstance(cost, Real) and 0 < float(cost) < inf for cost in pair)
    ):
        raise ArgumentError(
            '`costs` must be two positive numbers, as in {"false_pass": 5, "false_fail": 1}, '
            f"not {costs!r}."
        )
    return float(pair[0]), float(pair[1])
