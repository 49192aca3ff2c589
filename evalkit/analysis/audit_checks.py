"""The five checks of an audit. Each is flagged only when its whole interval is past a limit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from evalkit.analysis.arrays import codes_of, label_weights
from evalkit.analysis.inputs import ScorerInfo
from evalkit.analysis.labelled import Labelled
from evalkit.analysis.wording import percent
from evalkit.errors import DataError
from evalkit.stats.confusion import Estimate, excess_passes, share_of
from evalkit.stats.ranking import Levels, correlation

_LENGTH_LIMIT = 0.1
_BUNCHING_LIMIT = 0.8
_FAILURE_LIMIT = 0.01
_SELF_AGREEMENT_LIMIT = 0.9
_FEWEST = 10


class Check(NamedTuple):
    name: str
    detail: str  # follows the scorer's name in a sentence
    figure: Estimate = Estimate()
    n: int = 0
    flagged: bool | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    """One scorer's rows, each `ok` or an `error`."""

    rows: pl.DataFrame
    info: ScorerInfo
    threshold: float
    labelled: Labelled | None
    labels_are_random: bool

    @cached_property
    def coded(self) -> pl.DataFrame:
        return self.rows.with_columns(sample=codes_of(self.rows["sample_id"]))

    @cached_property
    def scored(self) -> pl.DataFrame:
        return self.coded.drop_nulls("score")

    def passes(self, score: pl.Expr) -> pl.Expr:
        verdict: pl.Expr = self.info.clears(score, self.threshold)
        return verdict


def run_checks(subject: Subject) -> list[Check]:
    checks = (_leniency, _length_bias, _bunching, _failure_rate, _self_agreement)
    return [check(subject) for check in checks]


def _share(rows: pl.DataFrame, hit: pl.Expr) -> Estimate:
    return share_of(rows.select(hit).to_series().to_numpy(), rows["sample"].to_numpy())


def _leniency(subject: Subject) -> Check:
    """The share that the scorer passes, minus the share that the labels pass."""
    rows = subject.scored.drop_nulls("label") if subject.labels_are_random else pl.DataFrame()
    if rows.height < _FEWEST:
        return Check("leniency", f"needs `labels` on {_FEWEST} or more traces drawn at random")
    passed = rows.select(subject.passes(pl.col("score"))).to_series().to_numpy()
    good, weights = rows["label"].to_numpy(), label_weights(rows, subject.labelled)
    figure = excess_passes(passed, good, rows["sample"].to_numpy(), weights)
    word = (
        "is lenient, passing"
        if figure.low > 0
        else "is harsh, passing"
        if figure.high < 0
        else "passes"
    )
    ours, theirs = (percent(float(np.average(side, weights=weights))) for side in (passed, good))
    detail = f"{word} {ours} of traces where the labels pass {theirs}"
    return Check("leniency", detail, figure, rows.height, word != "passes")


def _length_bias(subject: Subject) -> Check:
    """The rank correlation of score and length; with labels, among answers of the same label."""
    if "length" not in subject.rows.columns:
        return Check("length_bias", "needs `traces=`, to measure the answers")
    rows = subject.scored.drop_nulls("length")
    controlled = subject.labelled is not None and rows["label"].count() >= _FEWEST
    rows = rows.drop_nulls("label") if controlled else rows
    if rows.height < _FEWEST:
        return Check("length_bias", f"needs {_FEWEST} or more scored answers")
    sides = (subject.info.sign * rows["score"].to_numpy(), rows["length"].to_numpy())
    ranks = np.array([Levels.of(side).ranks() for side in sides])
    if controlled:
        good = rows["label"].to_numpy()
        for group in (good, ~good):
            if group.any():
                ranks[:, group] -= ranks[:, group].mean(axis=1, keepdims=True)
    figure = correlation(ranks[0].round(12), ranks[1].round(12), rows["sample"].to_numpy())
    if np.isnan(figure.low):
        return Check("length_bias", "needs scores and lengths that vary over several samples")
    flagged = figure.low > _LENGTH_LIMIT or figure.high < -_LENGTH_LIMIT
    detail = "shows no clear liking for long or short answers"
    if figure.low > 0 or figure.high < 0:
        among = (
            "that the labels rate the same"
            if controlled
            else "(which may be better: labels would tell)"
        )
        verb = "favours" if flagged else "shows a slight liking for"
        detail = f"{verb} {'longer' if figure.value > 0 else 'shorter'} answers {among}"
    return Check("length_bias", detail, figure, rows.height, flagged)


def _bunching(subject: Subject) -> Check:
    """The share of traces that get the commonest score."""
    rows = subject.scored
    if rows.is_empty():
        return Check("bunching", "needs traces that have a score")
    commonest = float(rows["score"].mode().sort()[-1])
    bunched = pl.col("score") == commonest
    figure = _share(rows, bunched)
    flagged = figure.low > _BUNCHING_LIMIT
    # Where nearly every trace is good, bunching is right, provided that the others stand apart.
    if flagged and subject.labelled is not None:
        classes = rows.drop_nulls("label").group_by("label").agg(share=bunched.mean())
        flagged = not (classes["share"] < 0.5).any()
    score = f"{subject.info.in_own_units(commonest):.3g}"
    detail = f"gives {percent(figure.value)} of traces the same score ({score})"
    return Check("bunching", detail, figure, rows.height, flagged)


def _failure_rate(subject: Subject) -> Check:
    rows = subject.coded
    if rows.is_empty():
        return Check("failure_rate", "needs traces that the scorer was run on")
    figure = _share(rows, pl.col("score").is_null())
    detail = f"failed to score {rows['score'].null_count():,} of {rows.height:,} traces"
    return Check("failure_rate", detail, figure, rows.height, figure.low > _FAILURE_LIMIT)


def _self_agreement(subject: Subject) -> Check:
    """The share of traces on which every repeat gives the same verdict."""
    rows, draws = subject.scored, pl.col("judge_draws")
    if "judge_draws" in rows.columns:
        try:
            decoded = draws.cast(pl.String).str.json_decode(pl.List(pl.Float64)).list.drop_nulls()
            rows = rows.drop_nulls("judge_draws").with_columns(decoded).filter(draws.list.len() > 1)
        except pl.exceptions.PolarsError as error:
            raise DataError("Column 'judge_draws' must hold JSON lists of scores.") from error
    if "judge_draws" not in rows.columns or rows.is_empty():
        return Check("self_agreement", "needs a judge that was run with `repeats=` of 2 or more")
    figure = _share(rows, subject.passes(draws.list.min()) == subject.passes(draws.list.max()))
    detail = f"changes its verdict between repeats on {percent(1 - figure.value)} of traces"
    return Check("self_agreement", detail, figure, rows.height, figure.high < _SELF_AGREEMENT_LIMIT)
