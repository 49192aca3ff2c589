"""How scorers agree with each other, and with labels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from evalkit.analysis.arrays import widen
from evalkit.analysis.inputs import ScorerInfo, listed, pick_scorer, rows_of
from evalkit.analysis.result import Result
from evalkit.analysis.scorer_comparison import tables
from evalkit.analysis.scorer_comparison.raters import Ceiling
from evalkit.analysis.trace_text import with_text
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import Frame, like, to_polars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = ("kappa", "agreement", "spearman", "kendall", "pearson")
_ONLY_IN_RANKING = r"^(sensitivity|specificity)_(low|high)$"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScorerComparison(Result):
    """The result of `compare_scorers`.

    `pairs` has every two scorers, on the `n` traces that both scored. With labels, `ranking`
    has each scorer against them, best first; `tests` says which differences are more than
    chance; and `ceiling` is the agreement between raters, if some traces had several.
    `thresholds` holds the cuts behind every verdict.
    """

    finding: str
    notes: tuple[str, ...]
    ranking: Frame | None
    tests: Frame | None
    ceiling: Ceiling | None
    thresholds: dict[str, float]
    scorers: tuple[ScorerInfo, ...]
    rows: pl.DataFrame  # the scores, with `label` if there are labels
    _pairs: Frame | None

    @cached_property
    def pairs(self) -> Frame:
        """With labels no finding rests on it, so it waits until it is asked for."""
        if self._pairs is not None:
            return self._pairs
        scorers = list(self.scorers)
        wide = widen(self.rows, scorers)
        found = tables.pairs(tables.columns_of(wide, scorers), self.thresholds, wide)
        return like(found, self.ranking)

    @property
    def table(self) -> Frame:
        if self.ranking is None:
            return self.pairs
        ranking = to_polars(self.ranking).select(pl.exclude(_ONLY_IN_RANKING))
        if not ranking["n_error"].sum():
            ranking = ranking.drop("n_error", "accuracy_worst", "accuracy_best", strict=False)
        if not ranking["cost_per_1k_usd"].sum():
            ranking = ranking.drop("cost_per_1k_usd")
        return like(ranking, self.ranking)

    def disagreements(self, a: Any = None, b: Any = None, *, traces: Frame | None = None) -> Frame:
        """Traces that one scorer passes and the other fails, widest gap first, with both reasons.

        With one scorer, the traces on which it and the labels differ. `traces` adds their text.
        """
        if b is None and self.ranking is not None and (a is not None or len(self.scorers) == 1):
            found = self._against_labels(pick_scorer(self.rows, a, "a"))
        else:
            gap = (pl.col("goodness_a") - pl.col("goodness_b")).abs()
            found = (
                self._side_by_side(*self._two(a, b))
                .filter(pl.col("passed_a") != pl.col("passed_b"))
                .sort(gap, descending=True, maintain_order=True)
            )
        found = found.select(pl.exclude("^goodness.*$"))
        if traces is not None:
            found = with_text(found, traces, self.rows, "input", "output", "expected")
        # Labels made from these rows are no random sample, and the widget records that.
        return like(found.with_columns(drawn=pl.lit("picked")), self.table)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The ranking against labels or, without labels, the agreement heat map."""
        from evalkit.drawing.agreement import draw_ranking

        if self.ranking is None:
            return self.plot_agreement(ax=ax)
        return draw_ranking(to_polars(self.ranking), ax)

    def plot_agreement(self, measure: str = "kappa", *, ax: Axes | None = None) -> Axes:
        """A heat map of one column of `pairs`."""
        from evalkit.drawing.agreement import draw_heat_map

        if measure not in _MEASURES:
            raise ArgumentError(f"`measure` must be one of {listed(_MEASURES)}, not {measure!r}.")
        if len(self.scorers) < 2:
            raise ArgumentError("An agreement map needs two scorers or more.")
        return draw_heat_map(to_polars(self.pairs), [one.name for one in self.scorers], measure, ax)

    def plot_pair(self, a: Any = None, b: Any = None, *, ax: Axes | None = None) -> Axes:
        """One scorer's scores against another's: by default, the first rule and the first judge."""
        from evalkit.drawing.agreement import Side, draw_pair

        two = self._two(a, b)
        sides = [Side(one.name, one.higher_is_better, self.thresholds[one.name]) for one in two]
        return draw_pair(self._side_by_side(*two), sides[0], sides[1], ax)

    def plot_cost(self, ax: Axes | None = None) -> Axes:
        """Each scorer's agreement with the labels against its price."""
        from evalkit.drawing.agreement import draw_cost

        if self.ranking is None:
            raise ArgumentError("Cost is plotted against agreement with labels. Give `labels`.")
        return draw_cost(to_polars(self.ranking), ax)

    def _two(self, a: Any, b: Any) -> tuple[ScorerInfo, ScorerInfo]:
        rules_first = sorted(self.scorers, key=lambda one: one.kind != "rule")
        first = rules_first[0] if a is None else pick_scorer(self.rows, a, "a")
        others = sorted(self.scorers, key=lambda one: (one == first, one.kind == first.kind))
        second = others[0] if b is None else pick_scorer(self.rows, b, "b")
        if first == second:
            raise ArgumentError(f"Name two different scorers, not {first.name!r} twice.")
        return first, second

    def _verdicts(self, scorer: ScorerInfo) -> pl.DataFrame:
        score = pl.col("score")
        return (
            rows_of(self.rows, scorer)
            .drop_nulls("score")
            .select(
                "trace_id",
                "sample_id",
                "variant",
                "^label$",
                "score",
                passed=scorer.clears(score, self.thresholds[scorer.name]),
                reason="reason",
                goodness=score if scorer.higher_is_better else 1 - score,
            )
        )

    def _side_by_side(self, a: ScorerInfo, b: ScorerInfo) -> pl.DataFrame:
        own = ("score", "passed", "reason", "goodness")
        left = self._verdicts(a).rename({name: f"{name}_a" for name in own})
        right = self._verdicts(b).select("trace_id", pl.col(own).name.suffix("_b"))
        both = left.join(right, on="trace_id", maintain_order="left")
        paired = [f"{name}_{side}" for name in own for side in "ab"]
        return both.select(pl.exclude(paired), *paired)

    def _against_labels(self, scorer: ScorerInfo) -> pl.DataFrame:
        if self.rows.schema["label"] != pl.Boolean:
            raise ArgumentError("Ratings hold no verdict. Give `compare_scorers` a `pass_when=`.")
        wrong = self._verdicts(scorer).filter(pl.col("passed") != pl.col("label"))
        gap = (pl.col("goodness") - pl.col("label").cast(pl.Float64)).abs()
        return wrong.sort(gap, descending=True, maintain_order=True)
