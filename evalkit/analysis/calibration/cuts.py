"""Choosing the cut that a target asks for, or saying why there is none."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from evalkit.analysis.calibration.evidence import Evidence
from evalkit.analysis.calibration.target import GUARANTEED, Target
from evalkit.stats import thresholds
from evalkit.stats.confusion import Codes, Flags
from evalkit.stats.intervals import Floats, wilson
from evalkit.stats.sweep import FOLDS, CutRule, Sweep, failing_good, least_cost, passing_bad
from evalkit.stats.thresholds import Gap, allowed_errors, fewest_labels, more_labels

Outcome = Literal[
    "found",
    "nothing_passes",
    "too_few_labels",
    "too_coarse",
    "guessing",
    "too_many_errors",
    "out_of_reach",
    "not_random",
]

_USEFUL_AUC = 0.75
_COARSE_STEPS = 11  # as in a rating from 0 to 10


@dataclass(frozen=True)
class Cut:
    """A cut and the rule that refits it on other rows, or the reason for having neither."""

    gap: Gap | None = None
    rule: CutRule | None = None
    outcome: Outcome = "found"
    labels_needed: int | None = 0
    shortfall: tuple[str, int, int] | None = None  # the class, samples labelled, samples needed


def find_cut(evidence: Evidence, target: Target, risk: float, seed: int) -> Cut:
    rng = np.random.default_rng(seed)
    if not len(evidence.seen):
        return Cut(outcome="too_many_errors", labels_needed=None)
    if target.method != "baseline" and evidence.seen[0] == evidence.seen[-1]:
        return Cut(outcome="too_coarse", labels_needed=None)
    if target.min_precision is not None:
        cut = _precise_cut(evidence, 1 - target.min_precision, risk, rng)
    elif target.method in GUARANTEED:
        cut = _bounded_cut(evidence, target, risk, rng)
    else:
        rule = least_cost(target.costs)
        gap = evidence.sweep.fit(rule)
        cut = Cut(gap, rule) if gap else Cut(outcome="out_of_reach", labels_needed=None)
    auc = evidence.sweep.auc
    # An interval that reaches from chance up to a useful AUC only shows that labels are few.
    if auc.low <= 0.5 and (auc.high < _USEFUL_AUC or (auc.value <= 0.5 and not cut.shortfall)):
        return Cut(outcome="guessing", labels_needed=None)
    return cut


def _independent(sweep: Sweep, among: Flags, rng: np.random.Generator) -> Codes:
    """Rows that are as good as independent, uniform draws: at most one from each sample."""
    rows = np.flatnonzero(among)
    if sweep.weights is not None and len(rows):
        weights = sweep.weights[rows]
        rows = rows[rng.random(len(rows)) * weights.max() < weights]
    return rows[thresholds.one_per_sample(sweep.samples[rows], rng)]


def _bounded_cut(evidence: Evidence, target: Target, risk: float, rng: np.random.Generator) -> Cut:
    limits = {"bad": target.max_false_pass, "good": target.max_false_fail}
    rates = {side: rate for side, rate in limits.items() if rate is not None}
    cuts = [
        _one_sided(evidence, side, rate, risk / len(rates), rng) for side, rate in rates.items()
    ]
    if refused := [cut for cut in cuts if cut.gap is None]:
        return max(refused, key=lambda cut: cut.labels_needed or math.inf)
    strictest_needed, strictest_allowed = cuts[0].gap, cuts[-1].gap
    assert strictest_needed and strictest_allowed
    if len(cuts) > 1 and strictest_needed.above > strictest_allowed.above:
        return Cut(outcome="out_of_reach", labels_needed=None)
    return cuts[0]


def _one_sided(
    evidence: Evidence, side: str, rate: float, risk: float, rng: np.random.Generator
) -> Cut:
    """The cut that gets at most `rate` of one class wrong, from that class's order statistics."""
    sweep, seen, good = evidence.sweep, evidence.seen, side == "good"
    scores = sweep.scores[_independent(sweep, sweep.good == good, rng)]
    have, total = len(scores), len(sweep.scores)
    if (spared := allowed_errors(have, rate, risk)) < 0:
        need = fewest_labels(rate, risk) or 0
        return Cut(None, None, "too_few_labels", more_labels(have, need, total), (side, have, need))
    if good:
        edge = thresholds.lowest_but(scores, spared)
        if edge > evidence.span[0]:
            return _refittable(sweep, thresholds.gap_below(edge, seen), good)
        stuck = scores <= evidence.span[0]
        outcome: Outcome = "too_many_errors" if edge == -np.inf else "too_coarse"
    else:
        edge = -thresholds.lowest_but(-scores, spared)
        if gap := thresholds.gap_above(edge, seen):
            return _refittable(sweep, gap, good)
        stuck = scores == edge
        outcome = "too_coarse" if len(np.unique(seen)) <= _COARSE_STEPS else "out_of_reach"
    enough = fewest_labels(rate, risk, float(stuck.mean()))
    needed = enough and max(1, more_labels(have, enough, total))
    if needed and outcome == "out_of_reach":
        # The bound exists, but a few bad labels hold the top score, so it lies above every trace.
        return Cut(Gap(edge, edge + 0.01), None, "nothing_passes", needed)
    return Cut(None, None, outcome, needed)


def _refittable(sweep: Sweep, gap: Gap, by_good: bool) -> Cut:
    """A fold has too few labels for the guarantee, so it aims at this cut's error rate instead."""
    rows = sweep.good == by_good
    wrong = (sweep.scores[rows] >= gap.above) != by_good
    rate = float(np.average(wrong, weights=None if sweep.weights is None else sweep.weights[rows]))
    return Cut(gap, failing_good(rate) if by_good else passing_bad(rate))


def _precise_cut(evidence: Evidence, rate: float, risk: float, rng: np.random.Generator) -> Cut:
    sweep, total = evidence.sweep, len(evidence.sweep.scores)
    rows = _independent(sweep, np.ones(total, bool), rng)
    have, need = int(sweep.good[rows].sum()), fewest_labels(rate, risk) or 0
    if have < need:
        short = ("good", have, need)
        return Cut(None, None, "too_few_labels", more_labels(have, need, total), short)
    search = thresholds.precision_cut(
        sweep.scores[rows], sweep.good[rows], evidence.seen, rate, risk
    )
    if search.cut is not None:
        return _refittable(sweep, thresholds.gap_below(search.cut, evidence.seen), by_good=False)
    # With more labels the search starts among the top quarter: see how that part is doing.
    seen = evidence.seen
    edge = seen[int(len(seen) * (1 - min(0.25, have / len(rows) / 2)))]
    top = sweep.good[rows][sweep.scores[rows] >= edge]
    wrong = min(search.first_wrong / max(search.first_passed, 1), 1 - top.mean() if len(top) else 1)
    if (enough := fewest_labels(rate, risk, (wrong * len(top) + 0.5) / (len(top) + 1))) is None:
        return Cut(None, None, "too_coarse" if edge == seen[-1] else "out_of_reach", None)
    return Cut(None, None, "too_few_labels", max(more_labels(len(top), enough, total), total // 10))


def merit(counts: Floats, level: int, target: Target) -> float:
    """How well a cut does on what the target leaves free, at the cautious end of its interval.

    The caution keeps a scorer that scored only a few of the labelled traces from winning by luck.
    """
    totals = np.maximum(counts.sum(axis=1), 1e-9)
    right = np.clip(np.array([counts[0, :level].sum(), counts[1, level:].sum()]) / totals, 0, 1)
    stakes = np.ones(2)
    if target.costs:
        stakes = totals * target.costs
    elif target.method in GUARANTEED:
        stakes = np.array([target.max_false_fail is not None, target.max_false_pass is not None])
        stakes = stakes if stakes.any() else np.array([0, 1])
    return float(np.average(wilson(right, totals)[0], weights=stakes))


def unit_counts(sweep: Sweep, counts: Floats) -> Floats:
    """Weighted `counts` of a sweep, scaled back to numbers of labels."""
    return counts if sweep.weights is None else counts / sweep.weights.mean()


def held_out_choice(contenders: list[tuple[Sweep, CutRule]], target: Target) -> tuple[Sweep, Flags]:
    """Held-out rows and verdicts when each fold picks its scorer, as well as its cut."""
    merits = [
        [
            merit(unit_counts(sweep, counts), level, target)
            for counts, level in zip(sweep.training, rule(sweep.training), strict=True)
        ]
        for sweep, rule in contenders
    ]
    winners = np.argmax(merits, axis=0)
    parts = []
    for index in np.unique(winners):
        sweep, rule = contenders[index]
        rows = np.isin(sweep.folds, np.arange(FOLDS)[winners == index])
        weights = np.ones(len(rows)) if sweep.weights is None else sweep.weights
        columns = (sweep.scores, sweep.good, sweep.samples, sweep.buckets, weights)
        parts.append([column[rows] for column in (*columns, sweep.held_out(rule))])
    *joined, passed = map(np.concatenate, zip(*parts, strict=True))
    return Sweep(*joined), passed


def withheld(cut: Cut) -> Cut:
    return replace(cut, gap=None, rule=None, outcome="not_random", labels_needed=None)
