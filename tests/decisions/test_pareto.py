import numpy as np
import polars as pl
import pytest

import evalkit as ek
from benchmarks.simulations.worlds import scores_of


def agent(name, quality, cost, ms, **columns):
    spread = np.linspace(0.5, 1.5, 100)
    values = np.arange(100) < 100 * quality
    return scores_of(
        values, variant=name, cost_usd=cost * spread, duration_ms=ms * spread, **columns
    )


def fleet(**columns):
    specs = [
        ("big", 0.9, 0.1, 900),
        ("small", 0.86, 0.02, 900),
        ("old", 0.6, 0.2, 950),
        ("quick", 0.5, 0.3, 100),
    ]
    return pl.concat(agent(*spec, **columns) for spec in specs)


def test_the_frontier_weighs_quality_cost_and_latency():
    result = ek.pareto(fleet())
    assert result.frontier["variant"].to_list() == ["big", "small", "quick"]
    assert result.table["beaten_by"].to_list() == [None, None, "big", None]
    big = result.table.row(0, named=True)
    assert big["cost_low"] < big["cost_usd"] == pytest.approx(0.1)
    assert big["p95_low"] < big["p95_ms"] == pytest.approx(900 * 1.45)
    assert big["p95_ms"] < big["p95_high"] < np.inf
    assert "small is 80% cheaper and not clearly worse" in result.finding
    apart = ek.pareto(fleet().filter(pl.col("variant") != "small"))
    assert "quick is 89% faster but worse" in apart.finding


def test_direction_is_obeyed():
    flipped = fleet().with_columns(score=1 - pl.col("score"), higher_is_better=False)
    result = ek.pareto(flipped.to_pandas())
    assert result.frontier["variant"].tolist() == ["big", "small", "quick"]
    assert result.finding.startswith("big does best")


def test_variants_compete_within_a_suite():
    specs = [("a", 0.9, "chat"), ("b", 0.5, "chat"), ("a", 0.2, "code"), ("b", 0.4, "code")]
    result = ek.pareto(pl.concat(agent(n, q, 1, 1, suite=s, prefix=s) for n, q, s in specs))
    assert result.frontier.select("suite", "variant").rows() == [("chat", "a"), ("code", "b")]


def test_an_unknown_cost_is_not_free():
    result = ek.pareto(pl.concat([agent("known", 0.5, 1, 1), agent("local", 0.9, np.nan, 1)]))
    assert result.table["cost_usd"][1] is None
    assert result.table["on_frontier"].all()
    assert "the cost of 100 runs is unknown" in result.finding


def test_errors_cannot_win_a_contest():
    lucky = agent("lucky", 0.5, 1, 1).with_columns(pl.col("score").replace(0, None))
    assert ek.pareto(pl.concat([lucky, agent("solid", 0.9, 1, 1)])).table["on_frontier"].all()


def test_missing_or_bad_figures_are_named():
    with pytest.raises(ek.DataError, match="cost_usd"):
        ek.pareto(scores_of([1, 0]))
    with pytest.raises(ek.DataError, match="negative"):
        ek.pareto(agent("a", 1, -1, 1))
    with pytest.raises(ek.ArgumentError, match="scorer="):
        ek.pareto(pl.concat([fleet(), fleet(scorer="other")]))
