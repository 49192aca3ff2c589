"""The threshold that turns a scorer's scores into verdicts, as a user gives it."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import polars as pl

from evalkit.analysis.arguments import require_share
from evalkit.analysis.calibration import Calibration
from evalkit.analysis.inputs import ScorerInfo, describe_scorers, pick_scorer
from evalkit.errors import ArgumentError

MIDDLE = 0.5


def threshold_for(scorer: ScorerInfo, given: Any, argument: str) -> float:
    """`given` is a number, or a calibration of this scorer."""
    if not isinstance(given, Calibration):
        return require_share(given, argument)
    if given.scorer != scorer.name:
        raise ArgumentError(
            f"`{argument}` was calibrated for {given.scorer!r}, not {scorer.name!r}."
        )
    given.require_same(scorer)
    return given.require_threshold()


def given_thresholds(frame: pl.DataFrame, thresholds: Any) -> dict[str, float]:
    """By name, from one number for all, calibrations, or a mapping of scorers to either."""
    if thresholds is None:
        return {}
    if isinstance(thresholds, Real):
        return dict.fromkeys(describe_scorers(frame), require_share(thresholds, "thresholds"))
    if not isinstance(thresholds, Mapping):
        several = thresholds if isinstance(thresholds, list | tuple) else [thresholds]
        if not all(isinstance(one, Calibration) for one in several):
            raise ArgumentError(
                "`thresholds` must be a number, hold calibrations, or map scorers to numbers, "
                'as in {"judge": 0.7}.'
            )
        thresholds = {one.scorer: one for one in several}
    scorers = [pick_scorer(frame, key, "thresholds") for key in thresholds]
    return {
        scorer.name: threshold_for(scorer, given, "thresholds")
        for scorer, given in zip(scorers, thresholds.values(), strict=True)
    }


def cuts_for(frame: pl.DataFrame, thresholds: Any) -> dict[str, float]:
    """Every scorer's threshold: the one given, or else the middle of the scale."""
    return dict.fromkeys(describe_scorers(frame), MIDDLE) | given_thresholds(frame, thresholds)
