"""What `datasets.load` returns."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """Traces, the scores that were recorded for them, and one label a trace."""

    name: str
    credit: str
    traces: pl.DataFrame
    scores: pl.DataFrame
    labels: pl.DataFrame
    rater_labels: pl.DataFrame | None = None  # each person's own label, where there are several
    replies: Path | None = None  # the judges' recorded replies, for `Model(..., replies=)`

    def __repr__(self) -> str:
        scorers = ", ".join(self.scores["scorer"].unique(maintain_order=True))
        return (
            f"{self.name}: {self.traces.height:,} traces of "
            f"{self.traces['sample_id'].n_unique():,} samples, with {self.labels.height:,} labels "
            f"and scores from {scorers}.\n{self.credit}"
        )
