"""How often an agent succeeds when it gets k attempts, and when it must not miss one."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import require_counts
from evalkit.analysis.calibration import Calibration
from evalkit.analysis.clearing import cleared
from evalkit.analysis.cutoffs import given_thresholds
from evalkit.analysis.groups import By, group_columns, group_name, groups
from evalkit.analysis.inputs import check_scores, pick_scorers
from evalkit.analysis.means import SAMPLE
from evalkit.analysis.wording import counted, sentence
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, like
from evalkit.stats.intervals import Floats, clustered_mean
from evalkit.stats.trials import all_of, any_of

_MEASURES = {"pass_at_k": any_of, "pass_hat_k": all_of}
_COLUMNS: dict[str, Any] = {
    "k": pl.Int64,
    **dict.fromkeys(_MEASURES, pl.Float64),
    **{f"{name}_{end}": pl.Float64 for name in _MEASURES for end in ("low", "high", "min", "max")},
    **dict.fromkeys(("n_samples", "n_short", "n_error"), pl.Int64),
    "finding": pl.String,
}


def pass_at_k(
    scores: Frame,
    k: int | Iterable[int],
    *,
    threshold: Any = None,
    scorers: Any = None,
    by: By = None,
) -> Frame:
    """The chance that one of `k` trials passes (`pass_at_k`) and that all do (`pass_hat_k`).

    Both are worked out for each sample and then averaged. Each has a 95% interval (`_low`,
    `_high`) and the range that error rows leave open (`_min`, `_max`). Samples with fewer than
    `k` scored trials are left out and counted in `n_short`.

    Scores other than 0 and 1 need `threshold`: a number in the scorer's own direction, a
    calibration, or a dict of those by scorer. A calibration or a dict also selects the scorers.
    """
    frame = check_scores(scores)
    ks = require_counts(k, "k")
    keys = ["scorer", *group_columns(frame, by, list(_COLUMNS))]
    if isinstance(threshold, Calibration | Mapping | list | tuple):
        cuts = given_thresholds(frame, threshold)
        chosen = pick_scorers(frame, list(cuts) if scorers is None else scorers)
    else:
        chosen = pick_scorers(frame, scorers)
        cuts = {scorer.name: threshold for scorer in chosen}

    rows, most_trials = [], 0
    for scorer in chosen:
        passed = cleared(frame, scorer, cuts.get(scorer.name))
        passed = passed.select(*keys, "score", SAMPLE, _failed=pl.col("status") == "error")
        for key, part in groups(passed, keys):
            samples = part.group_by("_sample", maintain_order=True).agg(
                pl.col("score").sum(), pl.col("score").count().alias("n"), pl.col("_failed").sum()
            )
            passes, trials, errors = samples.drop("_sample").to_numpy().T
            most_trials = max(most_trials, int((trials + errors).max()))
            rows += [key | _row(key, passes, trials, errors, one) for one in ks]
    if ks[-1] > most_trials:
        raise ArgumentError(
            f"`k` is {ks[-1]}, but no sample has more than {counted(most_trials, 'scored trial')}. "
            "Lower `k`, or run more trials of each case under the same `sample_id`."
        )
    schema = {key: frame.schema[key] for key in keys} | _COLUMNS
    return like(pl.DataFrame(rows, schema).fill_nan(None), scores)


def _row(
    key: dict[str, Any], passes: Floats, trials: Floats, errors: Floats, k: int
) -> dict[str, Any]:
    def mean(chances: Floats) -> tuple[float, float, float]:
        return clustered_mean(chances[~np.isnan(chances)])

    row: dict[str, Any] = {
        "k": k,
        "n_samples": int((trials >= k).sum()),
        "n_short": int(((trials < k) & (trials + errors > 0)).sum()),
        "n_error": int(errors.sum()),
    }
    for name, chance in _MEASURES.items():
        row[name], row[f"{name}_low"], row[f"{name}_high"] = mean(chance(passes, trials, k))
        for end, hits in (("min", passes), ("max", passes + errors)):
            row[f"{name}_{end}"] = mean(chance(hits, trials + errors, k))[0]
    return row | {"finding": _finding(group_name(key), row)}


def _finding(name: str, row: dict[str, Any]) -> str:
    def share(measure: str) -> str:
        low, high = row[f"{measure}_low"], row[f"{measure}_high"]
        return f"{row[measure]:.1%} (95% interval {low:.1%} to {high:.1%})"

    k = row["k"]
    if not row["n_samples"]:
        return f"On {name}, no sample has {counted(k, 'scored trial')}."
    return sentence(
        f"On {name}, one attempt passes with a chance of {share('pass_at_k')}"
        if k == 1
        else f"On {name}, at least one of {k} attempts passes with a chance of "
        f"{share('pass_at_k')}, and all {k} with {share('pass_hat_k')}",
        f"{counted(row['n_short'], 'sample')} had too few scored trials" if row["n_short"] else "",
        f"{counted(row['n_error'], 'scorer error')} could put the chance that all pass anywhere "
        f"from {row['pass_hat_k_min']:.1%} to {row['pass_hat_k_max']:.1%}"
        if row["n_error"]
        else "",
    )
