"""What a combination reports about its parts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalkit.frames.objects import dictionary_encoded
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
    """Each row's entry as JSON. Entries repeat a lot, and each distinct one is encoded once."""
    score, reason = outcome["score"], outcome["reason"]
    if isinstance(part, Rule) and part.is_self_contained:  # at its best, it has nothing to add
        reason = reason.set(pl.Series(score.to_numpy() == float(part.higher_is_better)), None)
    entries = pl.DataFrame([score, reason]).rechunk()
    coded = dictionary_encoded(entries.hash_rows())
    code = np.frombuffer(coded.buffers()[1], np.uint32, len(coded))
    example = np.empty(len(coded.dictionary), np.uint32)
    example[code] = np.arange(len(code))
    entry = pl.struct(part=pl.lit(part.name), score="score", weight=pl.lit(weight), reason="reason")
    return entries[example].select(entry.struct.json_encode()).to_series()[code]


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
