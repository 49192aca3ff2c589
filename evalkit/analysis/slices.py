"""Where a scorer, or its agreement with labels, is weak."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import column_names, require_counts
from evalkit.analysis.cutoffs import cuts_for
from evalkit.analysis.groups import By, group_name, groups
from evalkit.analysis.inputs import (
    ATTEMPTED,
    ScorerInfo,
    check_scores,
    pick_scorers,
    rows_of,
    split_columns,
)
from evalkit.analysis.labelled import NOT_RANDOM, Labelled, join_labels
from evalkit.analysis.result import Result
from evalkit.analysis.slicing import Members, Slicer
from evalkit.analysis.trace_text import check_traces
from evalkit.analysis.wording import counted, sentence
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like, to_polars
from evalkit.stats.contrasts import against_the_rest
from evalkit.stats.multiplicity import holm

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALPHA = 0.05


@dataclass(frozen=True, repr=False, eq=False)
class Slices(Result):
    """Each slice against the rest, weakest first. `measure` is "score" or "agreement"."""

    finding: str
    table: Frame
    measure: str
    notes: tuple[str, ...] = ()

    @property
    def weak(self) -> Frame:
        """The slices that are worse than the rest by more than chance."""
        return like(to_polars(self.table).filter("weak"), self.table)

    def plot(self, ax: "Axes | None" = None, *, most: int = 20) -> "Axes":
        """The `most` weakest slices, each with its interval, beside the rest of the traces."""
        from evalkit.drawing.slices import draw

        table = to_polars(self.table)
        shown = table.drop_nulls("mean").head(require_counts(most, "most")[0])
        keys = [key for key in ("scorer", "variant", "step") if key in table.columns]
        varying = [key for key in keys if table[key].n_unique() > 1]
        owners = [group_name({key: row[key] for key in varying}) for row in shown.to_dicts()]
        return draw(shown.with_columns(owner=pl.Series(owners)), table, self.measure, ax)


def slices(
    scores: Frame,
    labels: Any = None,
    *,
    by: By = None,
    traces: Frame | None = None,
    scorer: Any = None,
    thresholds: Any = None,
    pass_when: Any = None,
    drawn: str | None = None,
    min_samples: int = 5,
) -> Slices:
    """Find the slices of the traces that score worse than the rest.

    With `labels`, find instead where each scorer's verdict at `thresholds` (a number, a
    calibration, or a dict of them by scorer; 0.5 by default) agrees less with the labels.

    `by` names columns of `scores` or `traces`. Numbers are cut into quarters, and a list puts a
    trace in a slice for each item. The default is your own columns of categories and, given
    `traces`, the tools called and the input and output lengths.

    `p_value` is one-sided, clustered by sample and Holm-corrected over the whole table. A slice
    is tested if it and the rest each have `min_samples` samples.
    """
    frame = check_scores(scores)
    scorers = pick_scorers(frame, scorer, "scorer")
    least = max(require_counts(min_samples, "min_samples")[0], 2)
    slicer = Slicer(
        rows_of(frame, *scorers), None if traces is None else check_traces(traces, frame)
    )
    splits = split_columns(slicer.rows)
    notes: list[str] = []
    if labels is None:
        if thresholds is not None:
            raise ArgumentError("`thresholds` is for agreement with labels. Pass `labels` too.")
        rows = slicer.rows.filter(ATTEMPTED).with_columns(_value="score")
    else:
        labelled = join_labels(slicer.rows, labels, pass_when=pass_when, drawn=drawn)
        rows, notes = _agreement(labelled, scorers, cuts_for(frame, thresholds))
    columns = _columns(by, slicer, "variant" in splits and labels is not None)
    # Agreement belongs to the scorer, so it pools the variants; scores belong to a variant.
    pooled = labels is not None or "variant" in columns
    keys = ["scorer", *(key for key in splits if key != "variant" or not pooled)]
    members = {column: slicer.members(column) for column in columns}
    signs = {info.name: info.sign if labels is None else 1 for info in scorers}
    rows = rows.select(*keys, "sample_id", "status", "_trace", "_value")
    parts = [
        part.with_columns(
            *(pl.lit(value, pl.String).alias(name) for name, value in key.items()),
            _sign=signs[key["scorer"]],
        )
        for key, group in groups(rows, keys)
        if group["_value"].null_count() < group.height
        for part in _compare(group, members, slicer.count)
    ]
    if not parts:
        raise DataError("No row has a score to slice. Check the `status` and `reason` columns.")
    table = _tested(pl.concat(parts), keys, least)
    measure = "score" if labels is None else "agreement"
    finding = _finding(table, keys, measure, least, rows)
    return Slices(finding, like(table, scores), measure, tuple(notes))


def _columns(by: By, slicer: Slicer, with_variant: bool) -> list[str]:
    if by is not None:
        columns = column_names(by)
    else:
        columns = ["variant"] * with_variant + slicer.suggested()
    if not columns:
        raise ArgumentError(
            "There is nothing to slice by. Name columns with `by=`, keep some when scoring "
            "(`keep=`), or pass `traces=`."
        )
    return columns


def _agreement(
    labelled: Labelled, scorers: list[ScorerInfo], cuts: dict[str, float]
) -> tuple[pl.DataFrame, list[str]]:
    rows = labelled.rows.filter(ATTEMPTED & pl.col("label").is_not_null())
    parts = [
        own.with_columns(
            _value=scorer.clears(own["score"], cuts[scorer.name]).fill_null(False) == own["label"]
        )
        for scorer in scorers
        if (own := rows_of(rows, scorer)).height
    ]
    if not parts:
        raise DataError("None of the scored traces has a label. Label some of them.")
    used = {cuts[scorer.name] for scorer in scorers}
    where = f"a threshold of {used.pop():g}" if len(used) == 1 else "each scorer's threshold"
    notes = [f"Verdicts are taken at {where}.", *labelled.notes]
    if labelled.by_class or labelled.weighted:
        notes.append("The labels are no uniform sample, so the rates describe those traces only.")
    elif labelled.looks_picked():
        notes.append(NOT_RANDOM)
    return pl.concat(parts).cast({"_value": pl.Float64}), notes


def _compare(rows: pl.DataFrame, members: dict[str, Members], n_traces: int) -> list[pl.DataFrame]:
    valued = rows.drop_nulls("_value")
    values = valued["_value"].to_numpy()
    samples = np.unique(valued["sample_id"].hash().to_numpy(), return_inverse=True)[1]
    place, failed = np.full(n_traces, -1), np.zeros(n_traces)
    place[valued["_trace"].to_numpy()] = np.arange(valued.height)
    failed[rows["_trace"].to_numpy()] = (rows["status"] == "error").to_numpy()
    tables = []
    for column, member in members.items():
        at, count = place[member.traces], len(member.names)
        found = against_the_rest(values, samples, at[at >= 0], member.slices[at >= 0], count)
        errors = np.bincount(member.slices, failed[member.traces], count)
        table = pl.DataFrame(
            {"column": column, "slice": member.names, **vars(found), "n_error": errors}
        )
        # An error row that has no value could be anywhere from 0 to 1.
        total = np.nan_to_num(found.mean) * found.n_rows
        unknown = errors if valued.height < rows.height else 0
        attempted = np.maximum(found.n_rows + unknown, 1)
        table = table.with_columns(
            mean_min=total / attempted, mean_max=(total + unknown) / attempted
        )
        tables.append(table.filter(pl.col("n_rows") + pl.col("n_error") > 0).fill_nan(None))
    return tables


def _tested(table: pl.DataFrame, keys: list[str], least: int) -> pl.DataFrame:
    from scipy.special import stdtr

    freedom = table["freedom"].to_numpy()
    raw = stdtr(
        np.where(freedom >= least - 1, freedom, np.nan), (table["t"] * table["_sign"]).to_numpy()
    )
    adjusted = pl.Series(holm(raw)).fill_nan(None)
    return (
        table.with_columns(_raw=pl.Series(raw).fill_nan(None), p_value=adjusted)
        .sort("_raw", nulls_last=True, maintain_order=True)
        .select(
            *keys,
            *("column", "slice", "mean", "low", "high", "rest"),
            (pl.col("mean") - pl.col("rest")).alias("delta"),
            "p_value",
            (pl.col("p_value") <= _ALPHA).fill_null(False).alias("weak"),
            pl.col("n_rows", "n_samples", "n_error").cast(pl.Int64),
            *("mean_min", "mean_max"),
            higher_is_better=pl.col("_sign") > 0,
        )
    )


def _finding(
    table: pl.DataFrame, keys: list[str], measure: str, least: int, rows: pl.DataFrame
) -> str:
    tested, weak = table["p_value"].count(), table["weak"].sum()
    if not tested:
        main = f"No slice can be tested, as none has {least} samples both in it and outside it"
    else:
        row = table.row(0, named=True)
        who = group_name({key: row[key] for key in keys})
        verb, form = ("averages", ".2f") if measure == "score" else ("agrees on", ".0%")
        worst = (
            f"{row['column']} = {row['slice']}, where {who} {verb} {row['mean']:{form}} "
            f"against {row['rest']:{form}} elsewhere"
        )
        among = counted(tested, "slice")
        main = (
            f"{weak:,} of {among} {'is' if weak == 1 else 'are'} weak; the clearest is {worst}"
            if weak
            else f"No slice is worse than the rest by more than chance, among {among} tested"
        )
    untested = table.height - tested if tested else 0
    errors = int((rows["status"] == "error").sum())
    treated = "left out" if measure == "score" else "taken as fails"
    return sentence(
        main,
        f"{counted(untested, 'slice')} had too few samples to test" if untested else "",
        f"{counted(errors, 'error row')} {treated}" if errors else "",
    )
