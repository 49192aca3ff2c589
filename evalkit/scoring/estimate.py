"""What scoring would cost, worked out without sending anything."""

from collections.abc import Iterable

import polars as pl

from evalkit.frames.boundary import Frame, like
from evalkit.models.forecast import Forecast
from evalkit.scoring.engine import plan
from evalkit.scoring.protocol import Scorer

_COLUMNS = pl.Schema(
    {
        "scorer": pl.String(),
        "model": pl.String(),
        "traces": pl.Int64(),
        "calls": pl.Int64(),
        "cached": pl.Int64(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cost_usd": pl.Float64(),
    }
)


def estimate(traces: Frame, scorers: Scorer | Iterable[Scorer]) -> Frame:
    """The calls, tokens and dollars that `score` would spend: one row for each judge.

    `calls` are those still to be sent; `cached` are answered by the cache or by an identical
    request. Tokens are guessed from the length of the text, and hidden reasoning is not counted.
    `cost_usd` is null where the price is unknown. It needs no key and no network.
    """
    rows = []
    foreseen: set[str] = set()
    for scorer, lot in plan(traces, scorers):
        if isinstance(forecast := scorer.estimate(lot), Forecast):
            rows.append({"scorer": scorer.name, "traces": lot.height, **forecast.totals(foreseen)})
    cost = pl.col("cost_usd")
    table = (
        pl.DataFrame(rows, _COLUMNS)
        .group_by("scorer", "model", maintain_order=True)
        .agg(pl.exclude("cost_usd").sum(), pl.when(~cost.has_nulls()).then(cost.sum()))
    )
    return like(table, traces)
