"""Gathering what is known of each scorer: its labelled rows, and all its scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arrays import codes_of, in_fixed_order, label_weights, scorer_places, some
from evalkit.analysis.inputs import ATTEMPTED, ORIENTED, STATUSES, ScorerInfo, listed
from evalkit.analysis.labelled import Labelled
from evalkit.errors import ArgumentError
from evalkit.stats.intervals import Floats
from evalkit.stats.sweep import Sweep, deal_buckets


@dataclass(frozen=True, eq=False)
class Evidence:
    scorer: ScorerInfo
    sweep: Sweep
    seen: Floats  # every score, labelled or not: oriented and sorted
    counts: dict[str, int]
    by_class: bool

    @property
    def span(self) -> tuple[float, float]:
        """The worst and the best possible score, oriented."""
        return (0.0, 1.0) if self.scorer.higher_is_better else (-1.0, 0.0)

    @property
    def has_both_classes(self) -> bool:
        return bool(self.sweep.good.any() and not self.sweep.good.all())


def gather(
    rows: pl.DataFrame, scorers: list[ScorerInfo], labelled: Labelled | None, seed: int
) -> list[Evidence]:
    """`rows` are the scorers' rows with a `label` column. All the scorers share their folds."""
    everyone = scorer_places(rows, scorers)
    rows = rows.select(
        "trace_id",
        "sample_id",
        "label",
        "status",
        "^probability$",
        scorer=pl.Series(everyone),
        score=ORIENTED.fill_null(-np.inf),
    )
    known = in_fixed_order(rows.filter(ATTEMPTED & pl.col("label").is_not_null()))
    scores, good = known["score"].to_numpy(), known["label"].to_numpy().astype(bool)
    samples, weights = codes_of(known["sample_id"]), label_weights(known, labelled)
    buckets = deal_buckets(samples, good, np.random.default_rng(seed))
    owners, all_scores = known["scorer"].to_numpy(), rows["score"].to_numpy()
    statuses = {name: (rows["status"] == name).to_numpy() for name in STATUSES}
    gathered = []
    for index, scorer in enumerate(scorers):
        mine, anywhere = np.flatnonzero(owners == index), everyone == index
        sweep = Sweep(scores[mine], good[mine], samples[mine], buckets[mine], some(weights, mine))
        counts: dict[str, Any] = {
            "n_labels": len(mine),
            "n_good": np.count_nonzero(sweep.good),
            "n_bad": np.count_nonzero(~sweep.good),
            "n_samples": np.count_nonzero(np.bincount(sweep.samples)),
            **{f"n_{name}": np.count_nonzero(anywhere & has) for name, has in statuses.items()},
        }
        seen = np.sort(all_scores[anywhere & statuses["ok"]])
        by_class = labelled is not None and labelled.by_class
        gathered.append(
            Evidence(scorer, sweep, seen, {key: int(n) for key, n in counts.items()}, by_class)
        )
    return gathered


def label_baseline(rows: pl.DataFrame, baseline: Any) -> pl.DataFrame:
    """Label as good the rows of the variant named `baseline`, or all of them if it is True."""
    if baseline is True:
        return rows.with_columns(label=True)
    variants = rows["variant"].drop_nulls().unique(maintain_order=True)
    if (baseline := str(baseline)) not in variants:
        raise ArgumentError(
            "`baseline` must be True, if every trace is known to be good, or the name of a "
            f"variant ({listed(variants) or 'the scores have none'})."
        )
    return rows.with_columns(label=pl.when(pl.col("variant") == baseline).then(True))
