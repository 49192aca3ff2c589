"""How well raters agree with each other: about the most that a scorer can be expected to reach."""

from typing import NamedTuple

import numpy as np
import polars as pl

from evalkit.analysis.arrays import codes_of, number
from evalkit.analysis.inputs import ORIENTED, ScorerInfo, has_repeats
from evalkit.analysis.labelled import Labelled
from evalkit.stats.confusion import kappa, rater_alpha
from evalkit.stats.ranking import pearson


class Ceiling(NamedTuple):
    """Krippendorff's alpha between raters, over the `n` traces that more than one rated."""

    alpha: float
    n: int


def rater_agreement(
    labelled: Labelled, scorers: list[ScorerInfo], thresholds: dict[str, float]
) -> tuple[Ceiling | None, dict[str, float | None]]:
    """The ceiling, and each scorer's agreement with single raters on the same traces.

    A majority is steadier than any one rater, so agreement with it can't be set beside alpha.
    """
    votes = labelled.votes.select("trace_id", vote=pl.col("label").cast(pl.Float64))
    if not has_repeats(votes["trace_id"].hash()):
        return None, {}
    scored = labelled.rows.select("trace_id", "scorer", score=ORIENTED)
    votes = votes.filter(pl.col("trace_id").is_duplicated()).join(scored, on="trace_id", how="semi")
    alpha = rater_alpha(votes["vote"].to_numpy(), codes_of(votes["trace_id"]))
    if np.isnan(alpha):
        return None, {}
    parts = scored.drop_nulls().join(votes, on="trace_id").partition_by("scorer", as_dict=True)
    with_one = {}
    for scorer in scorers:
        if (part := parts.get((scorer.name,))) is None:
            continue
        scores, given = part["score"].to_numpy(), part["vote"].to_numpy()
        if labelled.is_ratings:
            with_one[scorer.name] = number(pearson(scores, given))
        else:
            passed = scores >= scorer.sign * thresholds[scorer.name]
            cells = np.bincount(2 * (given == 1) + passed, minlength=4).astype(float)
            with_one[scorer.name] = number(kappa(cells))
    return Ceiling(alpha, votes["trace_id"].n_unique()), with_one
