"""Quality against cost and latency: which variants are worth choosing between."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.groups import By, group_columns, group_name, groups
from evalkit.analysis.inputs import ScorerInfo, check_scores, listed, pick_scorer, rows_of
from evalkit.analysis.means import SAMPLE, mean_table
from evalkit.analysis.result import Result
from evalkit.analysis.wording import NAMED, counted, gaps, sentence
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like, to_polars
from evalkit.stats.intervals import clustered_mean
from evalkit.stats.quantiles import clustered_quantile

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COST = ("cost_usd", "cost_low", "cost_high")
_LATENCY = ("p95_ms", "p95_low", "p95_high")
_PRICES = {"cost": "cost_usd", "latency": "p95_ms"}
_QUALITY = ("quality", "low", "high")
_LEADING = (*_QUALITY, *_COST, *_LATENCY, "on_frontier", "beaten_by")


@dataclass(frozen=True, repr=False, eq=False)
class Pareto(Result):
    """A row per variant and suite, with 95% intervals on `quality`, `cost_usd` and `p95_ms`.

    A variant is `on_frontier` unless another (`beaten_by`) is at least as good on all three and
    better on one. `p95_high` is infinite until there are enough samples to bound it.
    """

    finding: str
    table: Frame
    scorer: str
    higher_is_better: bool

    @property
    def frontier(self) -> Frame:
        """The rows of `table` that nothing beats."""
        return like(to_polars(self.table).filter("on_frontier"), self.table)

    def plot(self, ax: "Axes | None" = None, *, against: str | None = None) -> "Axes | Figure":
        """Quality against "cost" or "latency"; by default a panel for each, and for each suite."""
        from evalkit.drawing import frontier

        table = to_polars(self.table)
        known = [name for name, column in _PRICES.items() if table[column].is_not_null().any()]
        if against is not None and against not in known:
            raise ArgumentError(
                f"`against` must be {' or '.join(map(repr, known))}, not {against!r}."
            )
        prices = [against] if against else known if ax is None else known[:1]
        return frontier.draw(table, self.scorer, self.higher_is_better, prices, ax)


def pareto(scores: Frame, *, scorer: Any = None, by: By = None) -> Pareto:
    """Set each variant's mean on `scorer` against its mean cost and its 95th-percentile latency.

    Variants compete within each suite, step and value of `by`. Cost and latency come from the
    `cost_usd` and `duration_ms` columns; unknown values are counted, never taken as 0.
    """
    frame = check_scores(scores)
    info = pick_scorer(frame, scorer)
    variants = frame["variant"].drop_nulls().unique(maintain_order=True)
    frame = rows_of(frame, info)
    prices = frame.select("cost_usd", "duration_ms").fill_nan(None)
    if all(column.null_count() == frame.height for column in prices):
        raise DataError(
            "`scores` has no `cost_usd` and no `duration_ms` to set against quality. "
            "Record either on the traces before scoring them."
        )
    for column in prices:
        if not (column.is_finite() & (column >= 0)).all():
            raise DataError(f"Column {column.name!r} of `scores` has negative or infinite values.")
    suites = ["suite"] if "suite" in frame.columns and frame["suite"].is_not_null().any() else []
    split = group_columns(frame, by, (*_LEADING, "score", "mean"))
    contests = [column for column in dict.fromkeys([*suites, *split]) if column != "variant"]
    keys = [*contests, "variant"]

    spending = frame.select(*keys, *prices, SAMPLE.rank("dense"))
    table = mean_table(frame, keys).rename(
        {"mean": "quality", "mean_min": "quality_min", "mean_max": "quality_max"}
    )
    spent = pl.DataFrame([_spent(rows) for _, rows in groups(spending, keys)]).fill_nan(None)
    parts = [(key, _ranked(rows, info.sign)) for key, rows in groups(table.hstack(spent), contests)]
    table = pl.concat(rows for _, rows in parts).select(
        *keys, *_LEADING, pl.exclude(*keys, *_LEADING)
    )
    scored = set(table.drop_nulls("quality")["variant"])
    finding = _finding(
        parts, table, info, [one for one in variants if scored and one not in scored]
    )
    return Pareto(finding, like(table, scores), info.name, info.sign > 0)


def _spent(rows: pl.DataFrame) -> dict[str, float]:
    costs, times = rows.drop_nulls("cost_usd"), rows.drop_nulls("duration_ms")
    cost = latency = (np.nan, np.nan, np.nan)
    if costs.height:
        # Costs have a long tail. As shares of a ceiling they take the bounded mean's interval,
        # whose padding then allows for a run dearer than any seen.
        values = costs["cost_usd"].to_numpy()
        ceiling = 1.5 * values.max()
        mean, low, high = clustered_mean(values / (ceiling or 1), costs["_sample"].to_numpy())
        cost = mean * ceiling, low * ceiling, high * ceiling
    if times.height:
        samples = times["_sample"].to_numpy().astype(np.intp)
        p95, low, high = clustered_quantile(times["duration_ms"].to_numpy(), samples, 0.95)
        latency = p95, max(low, 0.0), high
    return dict(zip((*_COST, *_LATENCY), (*cost, *latency), strict=True)) | {
        "n_cost_unknown": rows.height - costs.height,
        "n_duration_unknown": rows.height - times.height,
    }


def _ranked(rows: pl.DataFrame, sign: int) -> pl.DataFrame:
    """Mark the frontier. A figure that is unknown for a variant can't count for or against it."""
    prices = [column for column in _PRICES.values() if rows[column].is_not_null().any()]

    def losses(quality: str) -> Any:
        return rows.select(pl.col(quality) * -sign, *prices).to_numpy().round(12)

    # A variant is beaten only if it stays so whatever the scorer's errors would have been.
    best, worst = map(losses, ("quality_max", "quality_min")[::sign])
    beats = (worst[:, None] <= best).all(axis=2) & (worst[:, None] < best).any(axis=2)
    beats &= ~beats.any(axis=0)[:, None]
    winners = [rows["variant"][int(one.argmax())] if one.any() else None for one in beats.T]
    return rows.with_columns(
        on_frontier=pl.Series(~beats.any(axis=0)) & rows["quality"].is_not_null(),
        beaten_by=pl.Series(winners, dtype=pl.String),
    )


def _finding(
    parts: list[tuple[dict[str, Any], pl.DataFrame]],
    table: pl.DataFrame,
    scorer: ScorerInfo,
    unscored: list[str],
) -> str:
    clauses = [
        (f"in {group_name(key)}, " if group_name(key) else "") + _choice(rows, scorer)
        for key, rows in parts[:NAMED]
    ]
    if len(parts) > NAMED:
        clauses.append(f"the table has {len(parts) - NAMED} more")
    if table["cost_usd"].is_not_null().any() and (unknown := int(table["n_cost_unknown"].sum())):
        clauses.append(f"the cost of {counted(unknown, 'run')} is unknown")
    if unscored:
        clauses.append(f"{listed(unscored, NAMED)} can't compete without a score")
    text = sentence(*clauses, gaps(int(table["n_error"].sum())))
    # A variant's name keeps its own case.
    named = not group_name(parts[0][0]) and parts[0][1]["on_frontier"].any()
    return text if named else text[0].upper() + text[1:]


def _choice(rows: pl.DataFrame, scorer: ScorerInfo) -> str:
    frontier = rows.filter("on_frontier").sort("quality", descending=scorer.higher_is_better)
    if frontier.is_empty():
        return f"no variant has a score on {scorer.name}"
    best = frontier.row(0, named=True)
    name = best["variant"] or "the agent"
    text = f"{name} does best on {scorer.name} ({best['quality']:.3f})"
    text += _alternative(frontier, best)
    if beaten := rows.drop_nulls("beaten_by")["variant"].cast(pl.String).fill_null("?").to_list():
        names = ", ".join(beaten) if len(beaten) <= NAMED else counted(len(beaten), "variant")
        text += f", and {names} offer{'s' * (len(beaten) == 1)} nothing that another doesn't"
    return text


def _alternative(frontier: pl.DataFrame, best: dict[str, Any]) -> str:
    """The cheapest or fastest other choice, preferring one that scores about as well."""
    close = frontier.filter((pl.col("low") <= best["high"]) & (pl.col("high") >= best["low"]))
    for choices, quality in ((close, "and not clearly worse"), (frontier, "but worse")):
        for column, comparative in (("cost_usd", "cheaper"), ("p95_ms", "faster")):
            if best[column] and (rivals := choices.filter(pl.col(column) < best[column])).height:
                rival = rivals.sort(column).row(0, named=True)
                saving = f"{1 - rival[column] / best[column]:.0%} {comparative}"
                return f", while {rival['variant']} is {saving} {quality} ({rival['quality']:.3f})"
    return ""
