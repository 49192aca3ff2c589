"""What `run` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from evalkit.analysis.result import Result
from evalkit.analysis.summary import summarize
from evalkit.analysis.wording import counted
from evalkit.frames.boundary import Frame, like, to_polars


@dataclass(frozen=True, repr=False, eq=False)
class Run(Result):
    """An experiment's frames. `n_resumed` counts the traces that were taken from the store."""

    name: str
    dataset_version: str
    traces: Frame
    scores: Frame
    n_resumed: int

    @property
    def finding(self) -> str:
        runs = to_polars(self.traces).filter(pl.col("parent_id").is_null())
        cases = counted(runs["sample_id"].n_unique(), "case")
        text = f"Run {self.name} has {counted(len(runs), 'trace')} of {cases}"
        if self.n_resumed:
            text += f", {self.n_resumed:,} of them from the store"
        if len(errors := runs["error"].drop_nulls()):
            text += f"; {len(errors):,} failed, the first with {errors[0][:200]!r}"
        return f"{text}."

    @property
    def table(self) -> Frame:
        """Each scorer's mean and interval or, without scores, each variant's failures and time."""
        if len(self.scores):
            summary = to_polars(summarize(self.scores))
            quantiles = ("p05", "p25", "median", "p75", "p95")
            return like(summary.drop(quantiles), self.scores)
        runs = to_polars(self.traces).filter(pl.col("parent_id").is_null())
        table = runs.group_by("variant", maintain_order=True).agg(
            n_traces=pl.len(),
            n_run_failed=pl.col("error").count(),
            median_duration_ms=pl.col("duration_ms").median(),
        )
        return like(table, self.traces)

    def plot(self, **options: Any) -> Any:
        """The scores' distribution by variant. `options` are those of `plot.distribution`."""
        from evalkit import plot

        return plot.distribution(self.scores, **{"by": "variant", **options})
