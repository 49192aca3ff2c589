"""What a combination reports about its parts."""

from collections.abc import Sequence

import polars as pl

from evalkit.frames.literals import dumps
from evalkit.frames.schemas import JUDGE_COLUMNS
from evalkit.scoring.protocol import Rule, Scorer


def part_settings(part: Scorer) -> list[object]:
    """What a part adds to its combination's version. Dropping out changes the combined score."""
    return [part.version, part.condition]


def summary_columns(
    parts: Sequence[Scorer],
    outcomes: Sequence[pl.DataFrame],
    weights: Sequence[float] | None = None,
) -> list[pl.Series]:
    """The `breakdown` of a combination, and the usage of the judges among its parts."""
    encoded = list(map(_encoded, parts, outcomes, weights or [1.0] * len(parts)))
    breakdown = pl.format("[" + ",".join(["{}"] * len(parts)) + "]", *encoded)
    return pl.select(breakdown.alias("breakdown"), *judge_usage(outcomes)).get_columns()


def _encoded(part: Scorer, outcome: pl.DataFrame, weight: float) -> pl.Series:
    entry = pl.struct(part=pl.lit(part.name), score="score", weight=pl.lit(weight), reason="reason")
    if not (isinstance(part, Rule) and part.is_self_contained):
        return outcome.select(entry.struct.json_encode()).to_series()
    # At its best score a built-in rule has nothing to add, and those rows can share one text.
    best = float(part.higher_is_better)
    is_short = outcome["score"].ne_missing(best)
    texts = outcome.filter(is_short).select(entry.struct.json_encode()).to_series()
    flawless = pl.Series([dumps({"part": part.name, "score": best, "weight": weight})])
    short = is_short.to_numpy()
    return pl.concat([flawless, texts], rechunk=True).gather(short.cumsum() * short)


def judge_usage(outcomes: Sequence[pl.DataFrame]) -> list[pl.Expr]:
    """The `judge_*` columns of several outcomes as one: models and keys joined, the rest summed."""
    outcomes = [outcome for outcome in outcomes if "judge_model" in outcome.columns]
    if not outcomes:
        return []
    called = [outcome["judge_model"].is_not_null() for outcome in outcomes]

    def values(column: str) -> list[pl.Expr]:
        return [
            pl.lit(o.get_column(column, default=None)).cast(JUDGE_COLUMNS[column]) for o in outcomes
        ]

    def total(column: str) -> pl.Expr:
        """Unknown if that of any judge which was called is."""
        terms = [
            pl.when(c).then(v).otherwise(0) for c, v in zip(called, values(column), strict=True)
        ]
        return pl.sum_horizontal(terms, ignore_nulls=False)

    def joined(column: str, separator: str) -> pl.Expr:
        return pl.concat_str(values(column), separator=separator, ignore_nulls=True)

    columns = {
        "judge_model": joined("judge_model", ", "),
        "judge_keys": joined("judge_keys", " "),
        "judge_cached": pl.all_horizontal(v.fill_null(True) for v in values("judge_cached")),
        **{c: total(c) for c in ("judge_input_tokens", "judge_output_tokens", "judge_cost_usd")},
    }
    return [pl.when(pl.any_horizontal(called)).then(v).alias(c) for c, v in columns.items()]
