"""What `run` returns."""

from dataclasses import dataclass

import polars as pl

from evalkit.frames.boundary import Frame, to_polars


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """An experiment's frames. `n_resumed` counts the traces that were taken from the store."""

    name: str
    dataset_version: str
    traces: Frame
    scores: Frame
    n_resumed: int

    @property
    def finding(self) -> str:
        runs = to_polars(self.traces).filter(pl.col("parent_id").is_null())
        text = f"Run {self.name} has {len(runs):,} traces of {runs['sample_id'].n_unique():,} cases"
        if self.n_resumed:
            text += f", {self.n_resumed:,} of them from the store"
        if len(errors := runs["error"].drop_nulls()):
            text += f"; {len(errors):,} failed, the first with {errors[0][:200]!r}"
        return f"{text}."

    def __repr__(self) -> str:
        return self.finding
