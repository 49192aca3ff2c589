"""Joining labels to scores, and what the way they were drawn allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.inputs import ATTEMPTED, has_repeats, listed
from evalkit.errors import DataError
from evalkit.readers.labels import read_labels
from evalkit.stats.lookup import positions
from evalkit.stats.selection import SUSPICIOUS, selection_p_value

_JOINED = ("label", "drawn", "probability")

NOT_RANDOM = (
    "The labelled traces score differently from the rest, so they don't look like a random "
    "sample. Label a random sample, or say how these were drawn with `drawn=`."
)


@dataclass(frozen=True)
class Labelled:
    """Scores with their labels.

    `rows` is every score row, in order, with `label`, `drawn` and `probability`. `label` is
    null where the trace has no label, its raters are tied, or it was hand-picked.
    `votes` has a row per trace and rater, for the labels that were not picked.
    """

    rows: pl.DataFrame
    votes: pl.DataFrame
    n_labels: int
    n_ties: int
    n_picked: int
    n_unmatched: int
    assumed_random: bool  # some labels carry no record of how they were drawn
    by_class: bool  # some were drawn by class: good for error rates, not for rates or precision
    weighted: bool  # inclusion probabilities differ between labels
    vouched: bool  # the user said how they were drawn, so their scores need not look typical

    @property
    def is_ratings(self) -> bool:
        return self.rows.schema["label"] != pl.Boolean

    @property
    def notes(self) -> list[str]:
        """Sentences on what was assumed or left out."""
        counts = {
            "with tied raters": self.n_ties,
            "picked rather than drawn": self.n_picked,
            "matching no scored trace": self.n_unmatched,
        }
        left_out = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
        notes = ["The labels are taken to be a random sample."] if self.assumed_random else []
        return [*notes, f"Labels left out: {left_out}."] if left_out else notes

    def looks_picked(self, rows: pl.DataFrame | None = None) -> bool:
        """Whether labels that should be a uniform draw sit on unusual scores (p < 0.001).

        `rows` is part of `self.rows`, such as one variant's; the default is all of it.
        """
        rows = self.rows if rows is None else rows
        if self.vouched or self.weighted or self.by_class or not rows["label"].has_nulls():
            return False
        scorers = (
            rows.lazy()
            .filter(ATTEMPTED & (pl.col("label").is_not_null() | ~pl.col("has_label")))
            .select(
                "has_label", pl.col("score").fill_null(-1), pl.col("scorer", "sample_id").hash()
            )
            .collect()
            .partition_by("scorer")
        )
        return any(_selection_p(part) * len(scorers) < SUSPICIOUS for part in scorers)


def _selection_p(rows: pl.DataFrame) -> float:
    chosen, scores = rows["has_label"].to_numpy(), rows["score"].to_numpy()
    counts = [rows["sample_id"].filter(side).n_unique() for side in (chosen, ~chosen)]
    return selection_p_value(scores[chosen], scores[~chosen], *counts)


def join_labels(
    frame: pl.DataFrame,
    labels: Any,
    *,
    pass_when: Any = None,
    drawn: str | None = None,
    ratings: bool = False,
) -> Labelled:
    """Join a labels frame, file or widget to a checked scores frame.

    Several raters reduce to their majority. With `ratings`, numeric labels are accepted, and
    reduce to their mean.
    """
    votes = _read(labels, pass_when, drawn)
    if votes.schema["label"] != pl.Boolean and not ratings:
        raise DataError(
            "The labels are ratings, not pass/fail. Say which ratings pass with `pass_when=`, "
            "as in `pass_when=lambda rating: rating >= 4`."
        )
    n_unknown = 0
    # Labels read from a table of traces have ids made from its content, which may not be ours.
    if "sample_id" in votes.columns and not votes["trace_id"].has_nulls():
        shared = frame.select("trace_id").join(votes, on="trace_id", how="semi").height
        if not shared and not votes["sample_id"].has_nulls():
            votes = votes.with_columns(trace_id=pl.lit(None, pl.String))
    if votes["trace_id"].has_nulls():
        votes, n_unknown = _find_traces(votes, frame)
    traces = _one_per_trace(votes)
    picked = pl.col("drawn").eq_missing("picked")
    places = pl.Series(positions(*(side["trace_id"].hash().to_numpy() for side in (frame, traces))))
    places = places.cast(pl.UInt32, strict=False)  # -1 becomes null
    usable = traces.select("drawn", "probability", label=pl.when(~picked).then("label"))
    rows = frame.with_columns(
        *usable.select(pl.col(_JOINED).gather(places)), has_label=places.is_not_null()
    )
    found = np.zeros(traces.height, bool)
    found[places.drop_nulls().to_numpy()] = True
    matched = traces.filter(found)
    if matched.is_empty():
        raise _no_match("trace_id", traces, frame)
    n_picked = matched.select(picked.sum()).item()
    used = matched.filter(~picked & pl.col("label").is_not_null())
    n_ties = matched.height - n_picked - used.height
    if used.is_empty():
        raise DataError(
            f"No label can be used: {n_picked:,} were picked rather than drawn at random, which "
            f"would bias any estimate, and {n_ties:,} have tied raters. Label a random sample."
        )
    return Labelled(
        rows=rows,
        votes=votes.filter(~picked),
        n_labels=used.height,
        n_ties=n_ties,
        n_picked=n_picked,
        n_unmatched=traces.height - matched.height + n_unknown,
        assumed_random=used.select(
            (pl.col("drawn").is_null() & pl.col("probability").is_null()).any()
        ).item(),
        by_class=bool((used["drawn"] == "by_class").any()),
        weighted=used["probability"].drop_nulls().round(12).n_unique() > 1,
        # The widget's file gives a probability, but only within the traces that it was shown.
        vouched=drawn is not None
        or used.select(
            (pl.col("drawn").is_not_null() & pl.col("probability").is_null()).all()
        ).item(),
    )


def _read(labels: Any, pass_when: Any, drawn: Any) -> pl.DataFrame:
    votes: pl.DataFrame = read_labels(labels, pass_when=pass_when, drawn=drawn)
    if votes.is_empty():
        raise DataError("`labels` holds no labels yet. Label some traces first.")
    return votes


def _find_traces(votes: pl.DataFrame, frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Fill `trace_id` from the sample, variant and trial. Also counts labels that find no trace."""
    loose = votes.filter(pl.col("trace_id").is_null()).drop("trace_id")
    keys = [
        key
        for key in ("sample_id", "variant", "trial", "step")
        if key in loose.columns and loose[key].null_count() < loose.height
    ]
    if "sample_id" not in keys:
        raise DataError(f"{loose.height:,} labels have neither a `trace_id` nor a `sample_id`.")
    loose = loose.cast({key: frame.schema[key] for key in keys})
    if "step" not in keys and frame["step"].has_nulls():
        frame = frame.filter(pl.col("step").is_null())
    traces = frame.select("trace_id", *keys).join(loose, on=keys, how="semi", nulls_equal=True)
    traces = traces.unique("trace_id", maintain_order=True)
    if not (shared := traces.filter(traces.select(keys).is_duplicated())).is_empty():
        raise DataError(
            f"The label for sample {shared['sample_id'][0]!r} fits more than one trace. Add "
            "`variant` and `trial` columns to the labels, or label by `trace_id`."
        )
    located = loose.join(traces, on=keys, nulls_equal=True, maintain_order="left")
    known = pl.concat([votes.drop_nulls("trace_id"), located], how="diagonal_relaxed")
    if known.is_empty():
        raise _no_match("sample_id", loose, frame)
    return known, loose.select(keys).n_unique() - traces.height


def _one_per_trace(votes: pl.DataFrame) -> pl.DataFrame:
    if not has_repeats(votes["trace_id"].hash()):
        return votes.select("trace_id", *_JOINED)
    # Once a trace has been drawn, every rater's vote on it counts, however they came to it.
    picked = pl.col("drawn").eq_missing("picked")
    mean = pl.col("label").mean()
    majority = pl.when(mean != 0.5).then(mean > 0.5)
    return votes.group_by("trace_id", maintain_order=True).agg(
        label=majority if votes.schema["label"] == pl.Boolean else mean,
        drawn=pl.when(picked.all())
        .then(pl.lit("picked"))
        .otherwise(pl.when(~picked).then("drawn").min()),
        probability=pl.col("probability").max(),
    )


def _no_match(key: str, labels: pl.DataFrame, frame: pl.DataFrame) -> DataError:
    theirs, ours = (
        listed(side[key].head(50).unique(maintain_order=True)[:3]) for side in (labels, frame)
    )
    return DataError(
        f"No label matches a scored trace. The labels have {key} values like {theirs}; the "
        f"scores have {ours}. Check that both come from the same traces."
    )


def require_both_classes(labels: pl.Series, scorer: str | None = None) -> None:
    """Refuse pass/fail labels that can't tell a good scorer from a constant one."""
    where = f" that {scorer!r} scored" if scorer else ""
    labels = labels.drop_nulls()
    if labels.is_empty():
        raise DataError(f"None of the traces{where} has a label. Label some of them.")
    if labels.all() or not labels.any():
        found, missing = ("pass", "fail") if labels[0] else ("fail", "pass")
        raise DataError(
            f"The labels hold one class only: all {len(labels):,} labelled traces{where} are "
            f"'{found}'. Label more, until some are '{missing}'."
        )
