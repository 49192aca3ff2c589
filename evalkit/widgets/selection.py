"""Which rows the explorer's filters leave."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.cutoffs import cuts_for
from evalkit.analysis.groups import group_name, groups
from evalkit.analysis.inputs import ORIENTED, ScorerInfo, describe_scorers, split_columns
from evalkit.analysis.slicing import Slicer
from evalkit.stats.histogram import Bins, fitting_bins

_KEPT = ("_row", "_trace", "scorer", "sample_id", "variant", "status", "score")


@dataclass(frozen=True)
class Filters:
    """Empty text means no filter. `slice` is the position of one of `column`'s slices."""

    scorer: str
    other: str = ""
    variant: str = ""
    column: str = ""
    slice: str = ""
    status: str = ""
    search: str = ""
    low: float = 0.0
    high: float = 1.0

    @property
    def ranged(self) -> bool:
        return (self.low, self.high) != (0, 1)

    @property
    def narrowed(self) -> bool:
        return self != Filters(self.scorer, column=self.column)


@dataclass(frozen=True, eq=False)
class Column:
    """One scorer's rows for one step, worst score first, each with its verdict in `_passed`."""

    info: ScorerInfo
    step: str | None
    rows: pl.DataFrame
    threshold: float

    @cached_property
    def bins(self) -> Bins:
        return fitting_bins(self.rows["score"].drop_nulls().to_numpy())


class Selector:
    def __init__(self, scores: pl.DataFrame, traces: pl.DataFrame | None, thresholds: Any) -> None:
        cuts = cuts_for(scores, thresholds)
        self._scores, self._has_traces = scores, traces is not None
        self.slicer = Slicer(scores, traces)
        self.members = lru_cache(maxsize=None)(self.slicer.members)
        self._matching = lru_cache(maxsize=1)(self._matching_rows)
        scorers = describe_scorers(scores)
        self.columns: dict[str, Column] = {}
        keys = ["scorer", *split_columns(scores, [])]
        for key, rows in groups(self.slicer.rows.with_row_index("_row"), keys):
            info = scorers[key["scorer"]]
            passed = info.clears(pl.col("score"), cuts[info.name])
            narrow = rows.select(*_KEPT, _passed=passed, _rank=ORIENTED)
            self.columns[group_name(key)] = Column(
                info,
                key.get("step"),
                narrow.sort("_rank", nulls_last=True, maintain_order=True),
                cuts[info.name],
            )

    def pool(self, filters: Filters) -> pl.DataFrame:
        """The rows that every filter leaves, except the score range: the chart shows them all."""
        rows = self.columns[filters.scorer].rows
        for name in ("variant", "status"):
            if value := getattr(filters, name):
                rows = rows.filter(pl.col(name) == value)
        if filters.slice:
            members = self.members(filters.column)
            inside = np.zeros(self.slicer.count, bool)
            inside[members.traces[members.slices == int(filters.slice)]] = True
            rows = rows.filter(inside[rows["_trace"].to_numpy()])
        if filters.search:
            rows = rows.filter(pl.col("_row").is_in(self._matching(filters.scorer, filters.search)))
        if filters.other:
            theirs = self.columns[filters.other].rows.select(
                "_trace", _their_row="_row", _theirs="_passed"
            )
            paired = rows.join(theirs, on="_trace", maintain_order="left")
            rows = paired.filter(pl.col("_passed") != pl.col("_theirs"))
        return rows

    def _matching_rows(self, scorer: str, text: str) -> pl.Series:
        rows = self.columns[scorer].rows
        pattern = f"(?i){pl.escape_regex(text)}"

        def holds(*names: str) -> pl.Expr:
            return pl.any_horizontal(pl.col(names).str.contains(pattern).fill_null(False))

        places = rows["_row"].sort()
        own = self._scores.select("trace_id", "sample_id", "reason")[places]
        found = places.filter(own.select(holds(*own.columns)).to_series())
        if self._has_traces:
            quoted = self.slicer.of_traces(holds("input", "output")).gather(rows["_trace"])
            found = found.append(rows["_row"].filter(quoted))
        return found.implode()


def within_range(rows: pl.DataFrame, filters: Filters) -> pl.DataFrame:
    if not filters.ranged:
        return rows
    return rows.filter(pl.col("score").round(9).is_between(filters.low, filters.high))
