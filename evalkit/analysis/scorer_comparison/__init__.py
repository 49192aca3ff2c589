"""Which scorers agree, and which to believe."""

from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import checked_seed
from evalkit.analysis.arrays import Wide, widen
from evalkit.analysis.cutoffs import MIDDLE, given_thresholds
from evalkit.analysis.inputs import ESSENTIALS, check_scores, in_one_step, pick_scorers
from evalkit.analysis.labelled import NOT_RANDOM, Labelled, join_labels, require_both_classes
from evalkit.analysis.scorer_comparison import tables, wording
from evalkit.analysis.scorer_comparison.raters import rater_agreement
from evalkit.analysis.scorer_comparison.result import ScorerComparison
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like
from evalkit.stats.sweep import deal_buckets

__all__ = ["ScorerComparison", "compare_scorers"]

_MOST_SCORERS = 500


def compare_scorers(
    scores: Frame,
    labels: Any = None,
    *,
    scorers: Any = None,
    thresholds: Any = None,
    pass_when: Any = None,
    drawn: str | None = None,
    step: str | None = None,
    seed: int = 0,
) -> ScorerComparison:
    """Compare scorers with each other and, given `labels`, rank them against those.

    Labels may be pass/fail or ratings. Lower-is-better scores are turned round first, so a
    positive correlation always means agreement. Verdicts come from `thresholds`: a number, a
    calibration or a dict of those by scorer. A scorer with none is cut at its best balanced
    accuracy if there are pass/fail labels (its figures are then held out), and otherwise at 0.5.
    """
    frame = check_scores(scores)
    read = frame.select(
        *ESSENTIALS, "reason", "kind", "version", "^(scale_m(in|ax)|judge_cost_usd)$"
    )
    rows, chosen = in_one_step(read, pick_scorers(frame, scorers), step, named=scorers is not None)
    if len(chosen) > _MOST_SCORERS or (len(chosen) == 1 and labels is None):
        raise ArgumentError(
            f"`compare_scorers` takes 2 to {_MOST_SCORERS} scorers, or one with `labels`, and "
            f"was given {len(chosen):,}. Check the scores frame, and `scorers=`."
        )
    cuts = given_thresholds(frame, thresholds)
    prices, labelled = tables.costs(rows, chosen), None
    if labels is not None:
        labelled = join_labels(rows, labels, pass_when=pass_when, drawn=drawn, ratings=True)
        rows = labelled.rows
    wide = widen(rows, chosen, labelled)
    columns = tables.columns_of(wide, chosen)
    entries = [] if labelled is None else _against_labels(columns, wide, labelled, cuts, seed)
    cuts |= {entry["scorer"]: entry["threshold"] for entry in entries if "threshold" in entry}
    cuts = {one.name: cuts.get(one.name, MIDDLE) for one in chosen}
    pairs = tables.pairs(columns, cuts, wide) if labelled is None else None
    notes = []
    if errors := int(wide.errors.sum()):
        notes.append(f"{errors:,} rows on which a scorer failed are left out of its figures.")

    ranking = tests = ceiling = None
    if pairs is not None:
        finding = wording.without_labels(pairs, chosen)
        if thresholds is None and not rows["score"].is_in([0.0, 1.0]).all():
            notes.append("Verdicts are taken at a score of 0.5. Set other cuts with `thresholds=`.")
    if labelled is not None:
        measure = "spearman" if labelled.is_ratings else "auc"
        ceiling, with_one = rater_agreement(labelled, chosen, cuts)
        for entry in entries:
            entry["cost_per_1k_usd"] = prices[entry["scorer"]]
            entry |= {"with_one_rater": with_one.get(entry["scorer"])} if ceiling else {}
        ranking = _ranking(entries, measure)
        tests = tables.paired_tests(columns, wide, labelled.is_ratings)
        finding = wording.with_labels(ranking, tests, measure)
        notes += [wording.ceiling_note(ceiling)] if ceiling else []
        notes += [NOT_RANDOM] if labelled.looks_picked() else labelled.notes
    return ScorerComparison(
        finding=finding,
        notes=tuple(notes),
        _pairs=None if pairs is None else like(pairs, scores),
        ranking=None if ranking is None else like(ranking, scores),
        tests=None if tests is None else like(tests, scores),
        ceiling=ceiling,
        thresholds=cuts,
        scorers=tuple(chosen),
        rows=rows,
    )


def _against_labels(
    columns: list[tables.Column], wide: Wide, labelled: Labelled, cuts: dict[str, float], seed: int
) -> list[tables.Row]:
    known = ~np.isnan(wide.labels)
    if not labelled.is_ratings:
        require_both_classes(pl.Series(wide.labels[known] == 1))
    elif labelled.weighted:
        raise DataError(
            "Correlations with ratings need labels drawn with equal probabilities. Keep only "
            "those, or turn the ratings into pass/fail with `pass_when=`."
        )
    buckets = np.zeros(len(known), np.intp)
    rng = np.random.default_rng(checked_seed(seed))
    buckets[known] = deal_buckets(wide.samples[known], wide.labels[known] == 1, rng)

    def entry(column: tables.Column) -> tables.Row:
        name = column.info.name
        figures = (
            tables.against_ratings(column, wide)
            if labelled.is_ratings
            else tables.against_verdicts(column, wide, buckets, cuts.get(name), labelled.by_class)
        )
        errors = int(np.count_nonzero(column.errors & known))
        return {"scorer": name, "kind": column.info.kind, **figures, "n_error": errors}

    return tables.each(entry, columns, wide)


def _ranking(entries: list[tables.Row], measure: str) -> pl.DataFrame:
    others = {"scorer": pl.String, "kind": pl.String, "n": pl.Int64, "n_error": pl.Int64}
    schema = {name: others.get(name, pl.Float64) for name in entries[0]}
    table = pl.DataFrame(entries, schema).fill_nan(None)
    return table.sort(measure, descending=True, nulls_last=True, maintain_order=True)
