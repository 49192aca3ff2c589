"""A threshold for one scorer, with what is known of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from evalkit.analysis.arguments import require_share
from evalkit.analysis.calibration import saving
from evalkit.analysis.calibration.cuts import Outcome
from evalkit.analysis.calibration.evidence import Evidence
from evalkit.analysis.calibration.reliability import reliability_table
from evalkit.analysis.calibration.target import GUARANTEED, Method, Target
from evalkit.analysis.inputs import ScorerInfo, check_scores, one_step, pick_scorer, rows_of
from evalkit.analysis.result import Result
from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, like, to_polars

if TYPE_CHECKING:
    from os import PathLike

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = {
    "false_pass": "bad traces that pass",
    "false_fail": "good traces that fail",
    "precision": "passed traces that are good",
    "balanced_accuracy": "right verdicts, good and bad weighing the same",
    "kappa": "agreement with the labels beyond chance",
    "auc": "chance that a good trace outranks a bad one",
    "share_cleared": "all traces that clear the cut",
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Calibration(Result):
    """The result of `calibrate`.

    `threshold` is inclusive and in the scorer's own direction. It is None when the labels can't
    support one: `outcome` then says why, and `labels_needed` how many more would help, if any.
    With the outcome `nothing_passes`, it meets its target but lies beyond every score seen.
    `metrics` are held out, and most have `_low` and `_high` ends. `stability` is the range in
    which the cut fell in nine resamples out of ten.
    """

    finding: str
    scorer: str
    version: str | None
    higher_is_better: bool
    scale: tuple[float, float] | None
    step: str | None = None
    target: Target
    threshold: float | None
    threshold_in_units: float | None
    outcome: Outcome
    labels_needed: int | None
    stability: tuple[float, float] | None
    notes: tuple[str, ...] = ()
    metrics: dict[str, float | None]
    counts: dict[str, int]
    probabilities: tuple[tuple[float, float], ...]  # (score, chance of being good)
    sweep_table: pl.DataFrame
    candidates: Frame | None = None  # one row for each scorer, when several were tried
    evidence: Evidence | None = None  # not saved
    library: Frame | None = None  # an empty frame of the library that the scores came in

    @property
    def method(self) -> Method:
        return self.target.method

    @property
    def guaranteed(self) -> bool:
        """Whether the threshold meets its target with 95% confidence."""
        return self.threshold is not None and self.method in GUARANTEED

    @property
    def info(self) -> ScorerInfo:
        return ScorerInfo(self.scorer, "rule", self.version, self.higher_is_better, self.scale)

    @property
    def table(self) -> Frame:
        rows = [
            (name, *(self.metrics[name + end] for end in ("", "_low", "_high")), meaning)
            for name, meaning in _SHOWN.items()
            if self.metrics[name] is not None
        ]
        numbers = dict.fromkeys(("value", "low", "high"), pl.Float64)
        schema = {"metric": pl.String, **numbers, "meaning": pl.String}
        return like(pl.DataFrame(rows, schema, orient="row"), self.library)

    @property
    def curve(self) -> Frame:
        """Error rates on the labelled traces at every threshold, from loosest to strictest."""
        return like(self.sweep_table, self.library)

    @property
    def reliability(self) -> Frame:
        """Held-out probabilities, in bins, beside the share of traces that were in fact good."""
        self._require_probabilities()
        return like(reliability_table(self._require_evidence("reliability")), self.library)

    def apply(self, scores: Frame) -> Frame:
        """This scorer's rows of `scores`, with `passed`: null where there is no score."""
        threshold = self.require_threshold() if self.threshold is None else self.threshold
        passed = self.info.clears(pl.col("score"), threshold)
        return like(self._rows(scores).with_columns(passed=passed), scores)

    def probability(self, scores: Frame) -> Frame:
        """This scorer's rows of `scores`, with `p_good`: the chance of a passing label."""
        self._require_probabilities()
        rows = self._rows(scores)
        chances = np.interp(rows["score"].to_numpy(), *np.array(self.probabilities).T)
        known = pl.when(pl.col("score").is_not_null()).then(pl.Series(chances))
        return like(rows.with_columns(p_good=known), scores)

    def at(self, threshold: float) -> Calibration:
        """The same scorer and labels at a threshold picked by eye, which has no guarantee."""
        from evalkit.analysis.calibration.assembly import by_eye

        return by_eye(self, self._require_evidence("at"), require_share(threshold, "threshold"))

    def plot(self, ax: Axes | None = None) -> Axes | Figure:
        """Both classes' scores above the error rates at each threshold. On `ax`, only the rates."""
        from evalkit.analysis.calibration.picture import picture_of
        from evalkit.drawing.calibration import draw_calibration

        return draw_calibration(picture_of(self), ax)

    def plot_reliability(self, ax: Axes | None = None) -> Axes:
        """Whether traces given a probability of 80% are good 80% of the time."""
        from evalkit.drawing.calibration import draw_reliability

        return draw_reliability(to_polars(self.reliability), self.scorer, ax)

    def save(self, path: str | PathLike[str]) -> None:
        """Write readable JSON, tied to the scorer's version. It holds no trace text or ids."""
        saving.write(self, path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Calibration:
        """Read a calibration that `save` wrote."""
        return cls(**saving.read(path))

    def require_threshold(self) -> float:
        """The threshold, for a gate or a comparison: one that nothing clears would blind those."""
        if self.threshold is None or self.outcome != "found":
            raise DataError(f"This calibration has no threshold to go by. {self.finding}")
        return self.threshold

    def require_same(self, found: ScorerInfo) -> None:
        """Refuse scores from another version of the scorer."""
        for what in ("version", "higher_is_better", "scale"):
            if (ours := getattr(self, what)) != (theirs := getattr(found, what)):
                raise DataError(
                    f"This calibration was made for {self.scorer!r} with {what} {ours}, but these "
                    f"scores have {what} {theirs}. A threshold doesn't carry over to an edited "
                    "rubric, other settings or another model: calibrate again."
                )

    def _rows(self, scores: Frame) -> pl.DataFrame:
        given = to_polars(scores, "scores")
        frame = check_scores(given)
        found = pick_scorer(frame, self.scorer)
        self.require_same(found)
        return one_step(rows_of(frame, found), self.step).select(given.columns)

    def _require_evidence(self, what: str) -> Evidence:
        if self.evidence is None:
            raise DataError(f"`{what}` needs the labels, which are not saved. Calibrate again.")
        return self.evidence

    def _require_probabilities(self) -> None:
        if not self.probabilities:
            raise DataError(
                "Probabilities need scored traces of both classes, labelled at random rather "
                "than by class. Calibrate with such labels."
            )
