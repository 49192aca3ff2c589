"""The true pass rate: many scores, corrected by a few labels."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import checked_seed
from evalkit.analysis.arrays import codes_of, widen
from evalkit.analysis.cutoffs import MIDDLE
from evalkit.analysis.groups import By, group_columns, group_name, groups, require_variants
from evalkit.analysis.inputs import ScorerInfo, check_scores, listed, pick_scorers, rows_of
from evalkit.analysis.labelled import NOT_RANDOM, Labelled, join_labels
from evalkit.analysis.wording import counted, sentence
from evalkit.errors import DataError, EvalkitWarning
from evalkit.frames.boundary import Frame, like
from evalkit.stats.corrected_rate import Rate, corrected_rate, rate_difference
from evalkit.stats.differences import Interval, subtract
from evalkit.stats.intervals import Floats
from evalkit.stats.selection import SUSPICIOUS

FEWEST_LABELS = 30

_ENDS = ("estimate", "low", "high")
_LABELS_ONLY = ("labels_only", "labels_low", "labels_high")
_COUNTS = ("n_labels", "n_traces", "n_samples", "n_ok", "n_skipped", "n_unsampled", "n_error")
_WORKING = ("score", "status", "label", "has_label", "probability", "drawn")
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys((*_ENDS, "raw_rate", *_LABELS_ONLY, "effective_labels"), pl.Float64),
    **dict.fromkeys(_COUNTS, pl.Int64),
    **dict.fromkeys(("raw_scorer", "finding"), pl.String),
}


@dataclass(frozen=True)
class GroupRate:
    """One group's row of the table. `rate` is None if its labels can't support an interval."""

    key: dict[str, Any]
    row: dict[str, Any]
    rate: Rate | None = None


def pass_rate(
    scores: Frame,
    labels: Any,
    *,
    by: By = None,
    scorers: Any = None,
    baseline: str | None = None,
    candidate: str | None = None,
    pass_when: Any = None,
    drawn: str | None = None,
    seed: int = 0,
) -> Frame:
    """The share of traces that would be labelled a pass, corrected for the scorers' mistakes.

    All the scorers, or those in `scorers`, predict the label of every trace, and the labels
    measure how far off that is. `estimate`, `low` and `high` hold however poor the scorers are;
    better ones narrow the interval. `raw_rate` is the share that the judge alone passes at 0.5,
    and `effective_labels` is how many labels it would take to do as well without scores.

    There is a row per variant, step and value of `by`, and each needs 30 random labels of its
    own. Labels with a `probability` are weighted by its inverse. Give `baseline` and `candidate`
    to add a row for the candidate's rate minus the baseline's.
    """
    frame = check_scores(scores)
    columns = group_columns(frame, by, [*_COLUMNS, *_WORKING])
    pair = None
    if baseline is not None or candidate is not None:
        pair = require_variants(frame, baseline, candidate)
        frame = frame.filter(pl.col("variant").is_in(pair))
        columns = list(dict.fromkeys(["variant", *columns]))
    found = group_rates(
        frame, labels, columns, scorers=scorers, pass_when=pass_when, drawn=drawn, seed=seed
    )
    if all(group.row.get("estimate") is None for group in found):
        raise DataError(max(found, key=lambda group: group.row["n_labels"]).row["finding"])
    if withheld := [group for group in found if group.rate is None]:
        warnings.warn(withheld[0].row["finding"], EvalkitWarning, stacklevel=2)
    if pair:
        found += _differences(found, *pair)
    schema = {column: frame.schema[column] for column in columns} | _COLUMNS
    return like(pl.DataFrame([group.key | group.row for group in found], schema), scores)


def group_rates(
    frame: pl.DataFrame,
    labels: Any,
    columns: Sequence[str],
    *,
    scorers: Any = None,
    pass_when: Any = None,
    drawn: str | None = None,
    seed: int = 0,
) -> list[GroupRate]:
    """The corrected rate of each group of a checked scores frame."""
    used, seed = pick_scorers(frame, scorers), checked_seed(seed)
    joined = join_labels(
        frame if scorers is None else rows_of(frame, *used),
        labels,
        pass_when=pass_when,
        drawn=drawn,
    )
    if joined.by_class:
        raise DataError(
            "These labels were drawn by class, so their share of passes was chosen and says "
            "nothing of the pass rate. Label a random sample."
        )
    needed = ("trace_id", "scorer", "score", "status", "higher_is_better", "label", "has_label")
    rows = joined.rows.select(
        *dict.fromkeys((*needed, "probability", "variant", *columns)),
        _sample=codes_of(joined.rows["sample_id"]),
    )
    return [
        _group_rate(key, replace(joined, rows=part.with_columns(sample_id="_sample")), used, seed)
        for key, part in groups(rows, columns)
    ]


def _group_rate(
    key: dict[str, Any], joined: Labelled, scorers: list[ScorerInfo], seed: int
) -> GroupRate:
    wide = widen(joined.rows, scorers, joined)
    labelled = np.flatnonzero(~np.isnan(wide.labels))
    statuses = dict(joined.rows["status"].value_counts().iter_rows())
    row: dict[str, Any] = {
        **{column: statuses.get(column.removeprefix("n_"), 0) for column in _COUNTS},
        "n_labels": labelled.size,
        "n_traces": wide.labels.size,
        "n_samples": int(wide.samples.max()) + 1,
        **_raw_rate(wide.scores, scorers),
    }
    subject = f"The true pass rate{f' of {group_name(key)}' if group_name(key) else ''}"
    if (short := FEWEST_LABELS - labelled.size) > 0:
        finding = (
            f"{subject} needs at least {FEWEST_LABELS} random labels on its own traces and has "
            f"{labelled.size}: label {short} more."
        )
        return GroupRate(key, row | {"finding": finding})

    if "variant" not in key and (missed := _unlabelled_variants(joined.rows)):
        finding = (
            f"{subject} can't pool the variants, as no label is on {listed(missed)}: label a "
            "random sample of all the traces, or keep the variants apart."
        )
        return GroupRate(key, row | {"finding": finding})
    # `wide` numbers this group's samples, and a difference needs one numbering for all groups.
    samples = joined.rows["sample_id"].to_numpy()[wide.places.max(axis=0)]
    weights = None if wide.weights is None else wide.weights[labelled]
    rate = corrected_rate(wide.scores.T, samples, labelled, wide.labels[labelled], weights, seed)
    if joined.looks_picked():
        finding = f"{subject} is given no interval. {NOT_RANDOM}"
        return GroupRate(key, row | {"estimate": rate.interval[0], "finding": finding})
    row |= _cells(rate.interval, rate.labels_only) | {"effective_labels": rate.effective_labels}
    finding = sentence(
        "{} is {:.1%} (95% interval {:.1%} to {:.1%})".format(subject, *rate.interval)
        + f", from {counted(labelled.size, 'label')} that count as {rate.effective_labels:,.0f}",
        f"{row['raw_scorer']} alone says {row['raw_rate']:.1%}" if row.get("raw_scorer") else "",
        f"the labels also correct for {counted(row['n_error'], 'scorer error')}"
        if row["n_error"]
        else "",
    )
    return GroupRate(key, row | {"finding": " ".join([finding, *joined.notes])}, rate)


def _unlabelled_variants(rows: pl.DataFrame) -> list[str | None]:
    """Variants with no label, if a random draw would hardly have missed them."""
    if rows["variant"].null_count() == rows.height:
        return []
    variants = rows.group_by("variant", maintain_order=True).agg(pl.len(), pl.col("label").count())
    missed = variants.filter(label=0)
    draws = rows["sample_id"].filter(rows["label"].is_not_null()).n_unique()
    chance = (1 - missed["len"].to_numpy().sum() / rows.height) ** draws
    return missed["variant"].to_list() if chance < SUSPICIOUS else []


def _raw_rate(matrix: Floats, scorers: list[ScorerInfo]) -> dict[str, Any]:
    """What the first judge, or else the first scorer, says when cut at the middle of its scale."""
    for info, column in sorted(
        zip(scorers, matrix, strict=True), key=lambda s: s[0].kind != "judge"
    ):
        if scored := np.count_nonzero(~np.isnan(column)):
            passed = np.count_nonzero(column >= MIDDLE * info.sign)
            return {"raw_scorer": info.name, "raw_rate": float(passed / scored)}
    return {}


def _cells(interval: Interval, labels_only: Interval) -> dict[str, Any]:
    return dict(zip((*_ENDS, *_LABELS_ONLY), (*interval, *labels_only), strict=True))


def _differences(found: list[GroupRate], baseline: str, candidate: str) -> list[GroupRate]:
    by_key = {tuple(group.key.values()): group for group in found}
    pairs = [
        (group, by_key.get((baseline, *rest)))
        for (variant, *rest), group in by_key.items()
        if variant == candidate
    ]
    return [_difference(after, before) for after, before in pairs if before]


def _difference(after: GroupRate, before: GroupRate) -> GroupRate:
    key = after.key | {"variant": f"{after.key['variant']} - {before.key['variant']}"}
    new, old = group_name(after.key), group_name(before.key)
    if after.rate is None or before.rate is None:
        finding = f"{new} can't be compared with {old} until both have enough random labels."
        return GroupRate(key, {"finding": finding})
    delta, low, high = interval = rate_difference(after.rate, before.rate)
    verdict = "more" if low > 0 else "less" if high < 0 else "neither clearly more nor less"
    row = _cells(interval, subtract(after.rate.labels_only, before.rate.labels_only))
    row["n_labels"] = after.row["n_labels"] + before.row["n_labels"]
    if after.row.get("raw_scorer") == before.row.get("raw_scorer", ""):
        row["raw_scorer"] = after.row["raw_scorer"]
        row["raw_rate"] = after.row["raw_rate"] - before.row["raw_rate"]
    row["finding"] = (
        f"{new} passes {verdict} often than {old}: {delta * 100:+.1f} points "
        f"(95% interval {low * 100:+.1f} to {high * 100:+.1f})."
    )
    return GroupRate(key, row)
