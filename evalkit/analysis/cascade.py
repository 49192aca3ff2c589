"""Where a cheap rule can decide alone, so that the judge is asked less."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import checked_seed, require_rate
from evalkit.analysis.arrays import widen
from evalkit.analysis.calibration.assembly import threshold_of
from evalkit.analysis.cutoffs import MIDDLE, threshold_for
from evalkit.analysis.inputs import ScorerInfo, check_scores, in_one_step, pick_scorer
from evalkit.analysis.result import Result
from evalkit.analysis.wording import percent
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like
from evalkit.scorers.cascade import Cascade
from evalkit.scoring.protocol import Scorer
from evalkit.stats import thresholds
from evalkit.stats.confusion import Flags
from evalkit.stats.intervals import Floats
from evalkit.stats.selection import SUSPICIOUS, selection_p_value
from evalkit.stats.thresholds import RISK, Gap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CascadeResult(Result):
    """The result of `cascade`.

    The rule passes a trace alone at `pass_at` or better, and fails it alone at `fail_at` or
    worse; None means never. `saved` is the share of judge calls that this spares, and
    `disagreement` the share of the judged traces on which it would have overruled the judge.
    """

    finding: str
    notes: tuple[str, ...]
    table: Frame
    pass_at: float | None
    fail_at: float | None
    saved: float
    disagreement: float
    samples_needed: int  # further samples to score with both
    rule: ScorerInfo
    judged: pl.DataFrame  # the rule's `score`, and whether the judge `passed`
    built: Scorer | None

    @property
    def scorer(self) -> Scorer:
        """A scorer that asks the judge only where the rule can't decide."""
        if self.built is None:
            raise ArgumentError("To get a scorer, give `cascade` the scorers, not their names.")
        return self.built

    def plot(self, ax: Axes | None = None) -> Axes:
        """The rule's scores by the judge's verdict, with the ranges in which it decides alone."""
        from evalkit.drawing.cascade import draw_cascade

        heading = f"The rule alone settles {percent(self.saved)} of traces"
        rule = self.rule
        return draw_cascade(
            self.judged, rule.name, rule.higher_is_better, (self.fail_at, self.pass_at), heading, ax
        )


def cascade(
    scores: Frame,
    *,
    rule: Any,
    judge: Any,
    max_disagreement: float = 0.02,
    judge_threshold: Any = MIDDLE,
    name: str | None = None,
    step: str | None = None,
    seed: int = 0,
) -> CascadeResult:
    """Find the scores at which `rule` can pass or fail a trace without asking `judge`.

    With 95% confidence, the cascade's verdict differs from the judge's on at most
    `max_disagreement` of traces. The judge passes at `judge_threshold`, a number or a
    calibration. It must have scored all the traces, or a random share of them.
    """
    rate = require_rate(max_disagreement, "max_disagreement")
    frame = check_scores(scores)
    cheap, dear = pick_scorer(frame, rule, "rule"), pick_scorer(frame, judge, "judge")
    if cheap == dear:
        raise ArgumentError(f"`rule` and `judge` must be two scorers, not {cheap.name!r} twice.")
    edge = dear.sign * threshold_for(dear, judge_threshold, "judge_threshold")
    rows, _ = in_one_step(frame, [cheap, dear], step, named=True)
    # A run that crashed costs no judge call, with or without a cascade.
    rows = rows.filter(~pl.col("run_failed"))
    wide = widen(rows, [cheap, dear])
    skipped = np.append((rows["status"] == "skipped").to_numpy(), False)[wide.places[1]]
    wanted = (wide.places[0] >= 0) & ~skipped
    judged = wanted & ~np.isnan(wide.scores[1])
    if not judged.any():
        raise DataError(f"No trace was scored by both {cheap.name!r} and {dear.name!r}.")
    ruled, passed = wide.scores[0][judged], wide.scores[1][judged] >= edge
    everything = wide.scores[0][wanted]

    picks = thresholds.one_per_sample(
        wide.samples[judged], np.random.default_rng(checked_seed(seed))
    )
    spared = thresholds.allowed_errors(len(picks), rate / 2, RISK / 2)
    needed = max(0, (thresholds.fewest_labels(rate / 2, RISK / 2) or 0) - len(picks))
    unjudged = wanted & ~judged & ~wide.errors[1]
    sides = [np.nan_to_num(wide.scores[0][side], nan=-2) for side in (judged, unjudged)]
    others = len(np.unique(wide.samples[unjudged]))
    biased = selection_p_value(sides[0], sides[1], len(picks), others) < SUSPICIOUS
    pass_at = fail_at = None
    if spared >= 0 and not biased:
        pass_at, fail_at = _cuts(ruled[picks], passed[picks], everything, spared, cheap)

    def zones(scores: Floats) -> Floats:
        up = scores >= (np.inf if pass_at is None else cheap.sign * pass_at)
        down = scores <= (-np.inf if fail_at is None else cheap.sign * fail_at)
        return np.array([up, ~up & ~down, down])

    shares, here = zones(everything).mean(axis=1), zones(ruled)
    overruled = [int((here[0] & ~passed).sum()), 0, int((here[2] & passed).sum())]
    saved = float(shares[0] + shares[2])
    table = {
        "decision": ["rule passes", "ask the judge", "rule fails"],
        "rule_threshold": pl.Series([pass_at, None, fail_at], dtype=pl.Float64),
        "share": shares,
        "n_judged": here.sum(axis=1),
        "n_disagreeing": overruled,
    }
    notes = ["The bound is on disagreement with the judge, which may itself be wrong."]
    if errors := int(wide.errors[1].sum()):
        notes.append(f"{errors:,} traces on which the judge failed are left out.")
    built = None
    if isinstance(rule, Scorer) and isinstance(judge, Scorer):
        built = _scorer(rule, judge, pass_at, fail_at, name)
    return CascadeResult(
        finding=_finding(cheap.name, dear.name, rate, saved, needed, biased),
        notes=tuple(notes),
        table=like(pl.DataFrame(table), scores),
        pass_at=pass_at,
        fail_at=fail_at,
        saved=saved,
        disagreement=sum(overruled) / len(ruled),
        samples_needed=needed,
        rule=cheap,
        judged=pl.DataFrame(
            {"score": cheap.sign * ruled + 0.0, "passed": passed}, nan_to_null=True
        ),
        built=built,
    )


def _cuts(
    ruled: Floats, passed: Flags, everything: Floats, spared: int, rule: ScorerInfo
) -> tuple[float | None, float | None]:
    """The rule passes above all but `spared` of the judge's fails, and the mirror of that."""
    seen, scored = np.sort(everything[~np.isnan(everything)]), ~np.isnan(ruled)
    if not len(seen):
        return None, None

    def clear_of(wrong: Floats, seen: Floats) -> Gap | None:
        edge = -thresholds.lowest_but(-wrong, spared) if len(wrong) > spared else -np.inf
        return thresholds.gap_above(edge, seen)

    up = clear_of(ruled[scored & ~passed], seen)
    down = clear_of(-ruled[scored & passed], -seen[::-1])
    if up and down and up.threshold() <= -down.threshold():
        # The ranges overlap. Shrinking either keeps its bound, so they meet in the middle.
        inside = seen[(seen >= up.above) & (seen <= -down.above)]
        middle = inside[len(inside) // 2] if len(inside) else up.above
        up = thresholds.gap_below(middle, seen)
        down = thresholds.gap_above(-up.threshold(), -seen[::-1])
    return (
        threshold_of(up, rule)[0] if up else None,
        -rule.sign * down.threshold() + 0.0 if down else None,
    )


def _scorer(
    rule: Scorer, judge: Scorer, pass_at: float | None, fail_at: float | None, name: str | None
) -> Scorer:
    # The judge may have been sampled to fit the cascade. In use, it takes whatever is left to it.
    return Cascade(
        name=name or f"cascade({rule.name}, {judge.name})",
        higher_is_better=judge.higher_is_better,
        condition=judge.condition,
        rule=rule,
        judge=judge.sample(1.0),
        pass_at=pass_at,
        fail_at=fail_at,
    )


def _finding(rule: str, judge: str, rate: float, saved: float, needed: int, biased: bool) -> str:
    bound = f"on at most {rate * 100:.4g}% of traces"
    if biased:
        return (
            f"The traces that {judge} scored don't look like a random share of those that {rule} "
            "scored, so nothing can be promised: have the judge score a random sample."
        )
    if needed:
        return (
            f"Too few samples have both scores to promise that {rule} would overrule {judge} "
            f"{bound}: score {needed:,} more with both, or raise `max_disagreement`."
        )
    if not saved:
        return (
            f"{rule} can't stand in for {judge} at any score while overruling it {bound}: try "
            "another rule, score more traces with both, or raise `max_disagreement`."
        )
    return (
        f"Letting {rule} decide the clear cases saves {percent(saved)} of the calls to {judge}, "
        f"and with 95% confidence changes the verdict {bound}."
    )
