"""Measuring a cut, and putting the result together."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arrays import number, spread_out
from evalkit.analysis.calibration import wording
from evalkit.analysis.calibration.cuts import Cut
from evalkit.analysis.calibration.evidence import Evidence
from evalkit.analysis.calibration.result import Calibration
from evalkit.analysis.calibration.target import Target
from evalkit.analysis.inputs import ScorerInfo
from evalkit.stats.confusion import Estimate
from evalkit.stats.probability import probability_curve
from evalkit.stats.sweep import held_out_metrics, shares_failed
from evalkit.stats.thresholds import Gap

# These depend on the mix of good and bad traces, which labels drawn by class don't show.
NEED_RANDOM_LABELS = ("precision", "accuracy", "f1", "kappa")


def threshold_of(gap: Gap, scorer: ScorerInfo) -> tuple[float, float]:
    """The threshold in the scorer's direction: from 0 to 1, and in the user's own units."""
    sign = scorer.sign
    own = Gap(*(sign * scorer.in_own_units(sign * end) for end in gap))
    threshold, in_units = sign * gap.threshold() + 0.0, sign * own.threshold() + 0.0
    low, high = scorer.scale or (0.0, 1.0)
    # Where the user's own figure is a short decimal on our scale too, the two can be one cut.
    same = round((in_units - low) / (high - low), 3) + 0.0
    if scorer.in_own_units(same) == in_units and gap.below < sign * same <= gap.above:
        return same, in_units
    return threshold, in_units


def measure(
    evidence: Evidence, cut: Cut, held_out: dict[str, Estimate] | None = None
) -> dict[str, float | None]:
    sweep, seen = evidence.sweep, evidence.seen
    edge = np.inf if cut.gap is None else cut.gap.threshold()
    figures = sweep.metrics(sweep.scores >= edge)
    if cut.rule is not None:
        figures = held_out_metrics(figures, held_out or sweep.metrics(sweep.held_out(cut.rule)))
    attempted = len(seen) + evidence.counts["n_error"]
    cleared = len(seen) - np.searchsorted(seen, edge)
    figures["share_cleared"] = Estimate(cleared / attempted if attempted else np.nan)
    unknown = NEED_RANDOM_LABELS if evidence.by_class or not evidence.has_both_classes else ()
    figures |= dict.fromkeys(figures if cut.gap is None else unknown, Estimate())
    return spread_out({**figures, "auc": sweep.auc})


def _counts(evidence: Evidence, cut: Cut) -> dict[str, int]:
    if cut.gap is None:
        return evidence.counts
    passed = evidence.sweep.scores >= cut.gap.threshold()
    cells = np.bincount(2 * evidence.sweep.good + passed, minlength=4).tolist()
    names = ("bad_failed", "bad_passed", "good_failed", "good_passed")
    return evidence.counts | dict(zip(names, cells, strict=True))


def _curve(evidence: Evidence) -> pl.DataFrame:
    sweep, seen = evidence.sweep, evidence.seen
    cuts = sweep.levels.values[1:]
    totals = sweep.counts.sum(axis=1, keepdims=True)
    bad, good = np.where(totals > 0, 1 - shares_failed(sweep.counts)[:, 1:-1], np.nan)
    passed = np.array([bad, good]) * totals
    attempted = max(len(seen) + evidence.counts["n_error"], 1)
    return pl.DataFrame(
        {
            "threshold": evidence.scorer.sign * cuts + 0.0,
            "false_pass": bad,
            "false_fail": 1 - good,
            "balanced_accuracy": (1 - bad + good) / 2,
            "precision": passed[1] / passed.sum(axis=0) * (np.nan if evidence.by_class else 1),
            "share_cleared": (len(seen) - np.searchsorted(seen, cuts)) / attempted,
        },
        nan_to_null=True,
    )


def _probabilities(evidence: Evidence) -> tuple[tuple[float, float], ...]:
    if evidence.by_class or not evidence.has_both_classes or not len(evidence.seen):
        return ()
    sweep = evidence.sweep
    knots, chances = probability_curve(
        sweep.levels.values[1:],
        sweep.counts[:, 1:],
        int(np.isfinite(sweep.scores).sum()),
        evidence.span,
    )
    scores = np.round(evidence.scorer.sign * knots, 12) + 0.0
    return tuple(sorted(zip(scores.tolist(), np.round(chances, 6).tolist(), strict=True)))


def _stability(
    evidence: Evidence, cut: Cut, threshold: float, seed: int
) -> tuple[float, float] | None:
    if cut.rule is None or cut.gap is None:
        return None
    edges = evidence.sweep.resampled(cut.rule, np.random.default_rng(seed))
    # Every resample that lands in the same gap between labelled scores has found this same cut.
    values = evidence.sweep.levels.values
    same = np.searchsorted(values, edges) == np.searchsorted(values, cut.gap.above)
    cuts = np.where(same, threshold, np.round(evidence.scorer.sign * edges, 4) + 0.0)
    low, high = np.quantile(cuts, [0.05, 0.95], method="nearest")
    return min(float(low), threshold), max(float(high), threshold)


def assemble(
    evidence: Evidence,
    target: Target,
    cut: Cut,
    *,
    seed: int,
    held_out: dict[str, Estimate] | None = None,
    **context: Any,
) -> Calibration:
    """`context` holds the fields that come from the call: `step`, `notes` and so on."""
    scorer = evidence.scorer
    threshold, in_units = threshold_of(cut.gap, scorer) if cut.gap else (None, None)
    result = Calibration(
        scorer=scorer.name,
        version=scorer.version,
        higher_is_better=scorer.higher_is_better,
        scale=scorer.scale,
        target=target,
        threshold=number(threshold),
        threshold_in_units=in_units,
        outcome=cut.outcome,
        labels_needed=cut.labels_needed,
        metrics=measure(evidence, cut, held_out),
        counts=_counts(evidence, cut),
        stability=None if threshold is None else _stability(evidence, cut, threshold, seed),
        probabilities=_probabilities(evidence),
        finding="",
        sweep_table=_curve(evidence),
        evidence=evidence,
        **context,
    )
    return replace(result, finding=wording.finding(result, cut))


def by_eye(result: Calibration, evidence: Evidence, threshold: float) -> Calibration:
    """`result` moved to a threshold that a person chose."""
    edge = evidence.scorer.sign * threshold
    cut = Cut(Gap(edge, edge))
    moved = replace(
        result,
        target=Target("by_eye"),
        threshold=threshold,
        threshold_in_units=evidence.scorer.in_own_units(threshold),
        outcome="found",
        labels_needed=0,
        metrics=measure(evidence, cut),
        counts=_counts(evidence, cut),
        stability=None,
    )
    return replace(moved, finding=wording.finding(moved, cut))
