"""A composite whose weights are learned from labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import checked_seed
from evalkit.analysis.arrays import some, spread_out, widen
from evalkit.analysis.inputs import ESSENTIALS, check_scores, in_one_step, pick_scorers
from evalkit.analysis.labelled import NOT_RANDOM, join_labels, require_both_classes
from evalkit.analysis.result import Result
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like, to_polars
from evalkit.scorers.composite import composite
from evalkit.scoring.protocol import Scorer
from evalkit.stats import ranking
from evalkit.stats.confusion import Codes, Estimate, Flags
from evalkit.stats.intervals import Floats
from evalkit.stats.ranking import Levels
from evalkit.stats.sweep import FOLDS, deal_buckets
from evalkit.stats.weights import fit_weights, weighted_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FittedComposite(Result):
    """The result of `fit_composite`.

    `table` has the composite's held-out AUC, then each part's weight and AUC. `gain` is the
    composite's AUC minus that of `best_single`, with its 95% interval.
    """

    finding: str
    notes: tuple[str, ...]
    table: Frame
    weights: dict[str, float]
    best_single: str
    gain: Estimate
    built: Scorer | None

    @property
    def scorer(self) -> Scorer:
        """The composite, ready for `score`. It leaves out the parts that have no weight."""
        if self.built is None:
            raise ArgumentError(
                "To get a scorer, give `fit_composite` the scorers, not their names. "
                "The fitted weights are in `weights`."
            )
        return self.built

    def plot(self, ax: Axes | None = None) -> Axes:
        """The composite's AUC beside its parts'."""
        from evalkit.drawing.agreement import draw_weights

        return draw_weights(to_polars(self.table), ax)


def fit_composite(
    scores: Frame,
    labels: Any,
    scorers: Any = None,
    *,
    name: str = "fitted_composite",
    pass_when: Any = None,
    drawn: str | None = None,
    step: str | None = None,
    seed: int = 0,
) -> FittedComposite:
    """Learn the weights at which a mean of `scorers` best tells good traces from bad.

    Performance is cross-validated by sample. Weights are never negative, so a part can only count
    in its declared direction.
    """
    frame = check_scores(scores)
    scorers = list(scorers) if isinstance(scorers, Iterator) else scorers
    rows, chosen = in_one_step(
        frame.select(ESSENTIALS), pick_scorers(frame, scorers), step, named=scorers is not None
    )
    if len(chosen) < 2:
        raise ArgumentError(
            f"A composite needs two `scorers` or more, not only {chosen[0].name!r}."
        )
    labelled = join_labels(rows, labels, pass_when=pass_when, drawn=drawn)
    rows = labelled.rows.drop_nulls("label")
    wide = widen(rows, chosen, labelled)
    # As in a composite, a part may be skipped; but one failed or unsampled leaves no score.
    scorable = np.append(rows["status"].is_in(["ok", "skipped"]).to_numpy(), False)[wide.places]
    usable = np.asarray(scorable.all(axis=0) & ~np.isnan(wide.scores).all(axis=0))
    parts = wide.scores[:, usable] + np.array([[not one.higher_is_better] for one in chosen])
    good, samples = wide.labels[usable] == 1, wide.samples[usable]
    mass = some(wide.weights, usable)
    _require_enough(good, samples)

    folds = deal_buckets(samples, good, np.random.default_rng(checked_seed(seed))) % FOLDS
    held_out = np.empty(len(good))
    for fold in range(FOLDS):
        rest = folds != fold
        shares = fit_weights(parts[:, rest], good[rest], some(mass, rest))
        held_out[~rest] = weighted_mean(parts[:, ~rest], shares)
    fitted = np.round(fit_weights(parts, good, mass), 3).tolist()
    weights = {one.name: weight for one, weight in zip(chosen, fitted, strict=True)}

    aucs = [_auc(values, good, samples, mass) for values in (held_out, *parts)]
    best = int(np.argmax([np.nan_to_num(auc.low) for auc in aucs[1:]]))
    gain = _gain(held_out, parts[best], good, samples, mass)
    table = pl.DataFrame(
        {
            "scorer": [name, *weights],
            "kind": ["composite", *(one.kind for one in chosen)],
            "weight": [None, *fitted],
            "n": (~np.isnan([held_out, *parts])).sum(axis=1),
        }
    ).hstack(pl.DataFrame([spread_out({"auc": auc}) for auc in aucs]).cast(pl.Float64))
    notes = [NOT_RANDOM] if labelled.looks_picked() else labelled.notes
    if lost := len(usable) - len(good):
        notes.append(f"{lost:,} labelled traces are left out, as a part failed or was not run.")
    notes.append("These labels shaped the weights, so calibrate the composite on fresh ones.")
    objects = {
        one.name: one for one in ([] if scorers is None else scorers) if isinstance(one, Scorer)
    }
    built = None
    if objects.keys() == weights.keys():
        built = composite({objects[key]: w for key, w in weights.items() if w}, name=name)
    return FittedComposite(
        finding=_finding(aucs[0], chosen[best].name, aucs[best + 1], gain),
        notes=tuple(notes),
        table=like(table.sort("weight", descending=True, maintain_order=True), scores),
        weights=weights,
        best_single=chosen[best].name,
        gain=gain,
        built=built,
    )


def _require_enough(good: Flags, samples: Codes) -> None:
    if not len(good):
        raise DataError("No labelled trace has a score from every one of `scorers`. Choose fewer.")
    require_both_classes(pl.Series(good))
    goods, bads = (len(np.unique(samples[side])) for side in (good, ~good))
    if min(goods, bads) < FOLDS:
        raise DataError(
            f"Fitting weights takes at least {FOLDS} good and {FOLDS} bad labelled samples, and "
            f"there are {goods:,} and {bads:,}. Label more traces."
        )


def _auc(values: Floats, good: Flags, samples: Codes, mass: Floats | None) -> Estimate:
    ok = ~np.isnan(values)
    return ranking.auc(Levels.of(values[ok]), good[ok], samples[ok], some(mass, ok))


def _gain(
    whole: Floats, part: Floats, good: Flags, samples: Codes, mass: Floats | None
) -> Estimate:
    both = ~np.isnan(whole + part)
    good, samples, mass = good[both], samples[both], some(mass, both)
    if good.all() or not good.any():
        return Estimate()
    first, second = (
        ranking.ClassCounts(Levels.of(x[both]), good, mass).auc() for x in (whole, part)
    )
    return ranking.paired_difference(
        first, second, samples, ranking.class_sizes(good, samples, mass)
    )[0]


def _finding(whole: Estimate, best: str, single: Estimate, gain: Estimate) -> str:
    if not whole.low > 0.5:
        return (
            f"The fitted composite is not shown to be better than guessing (held-out AUC "
            f"{whole.value:.2f}): label more traces, or try other scorers."
        )
    figures = f"(held-out AUC {whole.value:.2f} against {single.value:.2f})"
    if gain.low > 0:
        return f"The fitted composite beats {best}, its best part {figures}: use the composite."
    return (
        f"The fitted composite is not clearly better than {best} alone {figures}: use that "
        "scorer, or label more traces."
    )
