"""Rules on how much a run wrote and spent."""

from dataclasses import dataclass

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.scorers.rules import arguments
from evalkit.scorers.rules.text import TextRule, output_length
from evalkit.scoring.protocol import Need, Rule, Scorer
from evalkit.scoring.rows import Rows

# The columns that add up to each budgeted figure, and its unit.
_FIGURES = {
    "max_tokens": (("input_tokens", "output_tokens"), "tokens"),
    "max_cost_usd": (("cost_usd",), "USD"),
    "max_duration_ms": (("duration_ms",), "ms"),
    "max_steps": (("steps",), "steps"),
}


def final_answer_length(
    min_chars: int = 200, max_chars: int | None = None, *, name: str = "final_answer_length"
) -> Scorer:
    """1 within the range; length over `min_chars` below it; falling to 0 at twice `max_chars`."""
    least = arguments.whole_number("min_chars", min_chars)
    most = None if max_chars is None else arguments.whole_number("max_chars", max_chars, 1)
    if most is not None and most < least:
        raise ArgumentError(f"`max_chars` ({most}) is below `min_chars` ({least}). Set both.")
    return Length(name=name, min_chars=least, max_chars=most)


def efficiency(
    *,
    max_tokens: float | None = None,
    max_cost_usd: float | None = None,
    max_duration_ms: float | None = None,
    max_steps: float | None = None,
    name: str = "efficiency",
) -> Scorer:
    """The geometric mean over budgets, each of which is 1 up to its limit and 0 at twice that.

    A trace for which a budgeted figure is unknown is skipped.
    """
    limits = zip(_FIGURES, (max_tokens, max_cost_usd, max_duration_ms, max_steps), strict=True)
    budgets = {
        argument: arguments.number(argument, limit, above_zero=True)
        for argument, limit in limits
        if limit is not None
    }
    if not budgets:
        raise ArgumentError(f"efficiency needs a budget: give one of {', '.join(_FIGURES)}.")
    return Efficiency(name=name, budgets=budgets)


def _within(used: pl.Expr, limit: float) -> pl.Expr:
    return (1 - (used - limit) / limit).clip(0, 1)


@dataclass(frozen=True, kw_only=True)
class Length(TextRule):
    min_chars: int
    max_chars: int | None

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        length = pl.col("length")
        above = 1.0 if self.max_chars is None else _within(length, self.max_chars)
        wanted = f"{self.min_chars} " + (f"to {self.max_chars}" if self.max_chars else "or more")
        return pl.DataFrame({"length": output_length(rows).cast(pl.Int64)}).select(
            score=pl.when(length < self.min_chars).then(length / self.min_chars).otherwise(above),
            reason=pl.format(f"Length is {{}} characters; wanted {wanted}.", length),
        )


@dataclass(frozen=True, kw_only=True)
class Efficiency(Rule):
    is_self_contained = True

    budgets: dict[str, float]

    @property
    def needs(self) -> tuple[Need, ...]:
        return self._columns

    @property
    def _columns(self) -> tuple[str, ...]:
        return tuple(column for budget in self.budgets for column in _FIGURES[budget][0])

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        product, overruns = pl.lit(1.0), []
        for budget, limit in self.budgets.items():
            columns, unit = _FIGURES[budget]
            used = pl.sum_horizontal(columns)
            product *= _within(used, limit)
            shown = used.round(6) if unit == "USD" else used.ceil().cast(pl.Int64, strict=False)
            overrun = pl.format(
                f"Used {{}} {unit} of {limit:.12g}.", pl.when(used > limit).then(shown)
            )
            overruns.append(overrun)
        over = pl.concat_str(overruns, separator=" ", ignore_nulls=True)
        return (
            rows.frame(*self._columns)
            .select(score=product ** (1 / len(self.budgets)), reason=over)
            .with_columns(pl.col("reason").replace("", "Within budget."))
        )
