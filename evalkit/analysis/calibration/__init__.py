"""Where to draw the line on a score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import checked_seed, require_share
from evalkit.analysis.calibration import assembly, cuts
from evalkit.analysis.calibration.cuts import Cut
from evalkit.analysis.calibration.evidence import Evidence, gather, label_baseline
from evalkit.analysis.calibration.result import Calibration
from evalkit.analysis.calibration.target import GUARANTEED, Target, read_target
from evalkit.analysis.inputs import (
    ATTEMPTED,
    ESSENTIALS,
    check_scores,
    in_one_step,
    listed,
    pick_scorer,
    pick_scorers,
    rows_of,
)
from evalkit.analysis.labelled import NOT_RANDOM, Labelled, join_labels, require_both_classes
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like
from evalkit.stats.thresholds import RISK

__all__ = ["Calibration", "calibrate"]


def calibrate(
    scores: Frame,
    labels: Any = None,
    *,
    scorer: Any = None,
    max_false_pass: float | None = None,
    max_false_fail: float | None = None,
    min_precision: float | None = None,
    costs: Mapping[str, float] | tuple[float, float] | None = None,
    baseline: str | bool | None = None,
    threshold: float | None = None,
    pass_when: Any = None,
    drawn: str | None = None,
    step: str | None = None,
    seed: int = 0,
) -> Calibration:
    """Find the threshold at which a scorer should pass a trace.

    With no target, the cut maximises balanced accuracy. These hold with 95% confidence:

    - `max_false_pass`: at most this share of bad traces pass.
    - `max_false_fail`: at most this share of good traces fail. It may be combined with the first.
    - `min_precision`: at least this share of the traces that pass are good.
    - `baseline`, in place of labels: a variant known to be good (True for all the scores), of
      whose like at most `max_false_fail` (10% unless given) fail.

    `costs={"false_pass": 5, "false_fail": 1}` minimises the expected cost, and `threshold`
    measures a cut of your own. Too few labels is a normal result: see `labels_needed`.

    `scorer` is a scorer or its name. Given several (by default, all), the best is chosen, and
    the guarantee and the metrics allow for the choice. `labels` is a frame, a file or the
    labelling widget; `pass_when` and `drawn` are as in `read_labels`.
    """
    target = read_target(
        {
            "max_false_pass": max_false_pass,
            "max_false_fail": max_false_fail,
            "min_precision": min_precision,
            "costs": costs,
            "baseline": baseline,
            "threshold": threshold,
        }
    )
    frame = check_scores(scores)
    only_one = target.method in ("baseline", "by_eye")
    scorers = [pick_scorer(frame, scorer)] if only_one else pick_scorers(frame, scorer, "scorer")
    rows, scorers = in_one_step(frame.select(ESSENTIALS), scorers, step, named=scorer is not None)
    if not rows.select(ATTEMPTED.any()).item():
        raise DataError(
            f"{listed(one.name for one in scorers)} scored no trace: every row is skipped or "
            "unsampled. The `reason` column says why."
        )
    step, seed = rows["step"][0], checked_seed(seed)
    labelled = (
        None if labels is None else join_labels(rows, labels, pass_when=pass_when, drawn=drawn)
    )
    rows = _labelled_rows(rows, labelled, target, baseline)
    everyone = gather(rows, scorers, labelled, seed)
    usable = [one for one in everyone if labelled is None or one.has_both_classes]
    if not usable:
        first = rows_of(rows, scorers[0]).filter(ATTEMPTED)
        require_both_classes(first["label"], scorers[0].name)
    suspect = labelled is not None and labelled.looks_picked()
    library = like(pl.DataFrame(), scores)

    if threshold is not None:
        edge = require_share(threshold, "threshold")
        notes = _notes(usable[0], labelled, suspect)
        unplaced = Cut(outcome="out_of_reach")
        context = {"step": step, "notes": notes, "library": library}
        return assembly.assemble(usable[0], target, unplaced, seed=seed, **context).at(edge)
    found = [cuts.find_cut(one, target, RISK / len(usable), seed) for one in usable]
    if suspect and target.method in GUARANTEED:
        found = [cuts.withheld(cut) for cut in found]
    ranked = sorted(
        zip(usable, found, strict=True), key=lambda pair: _rank(pair[0], pair[1], target)
    )
    best, cut = ranked[0]
    notes = _notes(best, labelled, suspect and cut.outcome != "not_random")
    context = {"step": step, "notes": notes, "library": library}
    if len(everyone) > 1:
        context |= _choice(ranked, target, notes, library)
    return assembly.assemble(best, target, cut, seed=seed, **context)


def _labelled_rows(
    rows: pl.DataFrame, labelled: Labelled | None, target: Target, baseline: Any
) -> pl.DataFrame:
    if (labelled is None) != (target.method == "baseline") and target.method != "by_eye":
        raise ArgumentError(
            "Give either `labels`, or `baseline=` naming a variant that is known to be good."
        )
    if labelled is None:
        unlabelled = rows.with_columns(label=pl.lit(None, pl.Boolean))
        return unlabelled if baseline is None else label_baseline(rows, baseline)
    if labelled.by_class and target.method in ("precision", "costs"):
        raise DataError(
            "Labels drawn by class don't show how common bad traces are, which `min_precision` "
            "and `costs` depend on. Use `max_false_pass`, or label a random sample."
        )
    return labelled.rows


def _rank(evidence: Evidence, cut: Cut, target: Target) -> tuple[float, ...]:
    """Scorers with a cut come first, by its merit; then those that more labels could give one."""
    sweep = evidence.sweep
    if cut.gap is None or cut.outcome != "found":
        return 1, cut.labels_needed is None, -np.nan_to_num(sweep.auc.low)
    level = int(np.searchsorted(sweep.levels.values, cut.gap.above))
    return 0, -cuts.merit(cuts.unit_counts(sweep, sweep.counts), level, target)


def _choice(
    ranked: list[tuple[Evidence, Cut]], target: Target, notes: tuple[str, ...], library: Frame
) -> dict[str, Any]:
    table = []
    for evidence, cut in ranked:
        metrics = assembly.measure(evidence, cut)
        table.append(
            {
                "scorer": evidence.scorer.name,
                "threshold": cut.gap and assembly.threshold_of(cut.gap, evidence.scorer)[0],
                "outcome": cut.outcome,
                **{name: metrics[name] for name in ("false_pass", "false_fail", "auc")},
                "n_labels": evidence.counts["n_labels"],
                "labels_needed": cut.labels_needed,
            }
        )
    numbers = dict.fromkeys(("threshold", "false_pass", "false_fail", "auc"), pl.Float64)
    candidates = pl.DataFrame(table, schema_overrides={**numbers, "labels_needed": pl.Int64})
    held_out = None
    if contenders := [(evidence.sweep, cut.rule) for evidence, cut in ranked if cut.rule]:
        sweep, passed = cuts.held_out_choice(contenders, target)
        held_out = sweep.metrics(passed)
    chosen = (
        f"This is the best of {len(ranked)} scorers (see `candidates`). The figures allow for "
        "that choice, which takes more labels than naming one with `scorer=`."
    )
    return {
        "candidates": like(candidates, library),
        "held_out": held_out,
        "notes": (chosen, *notes),
    }


def _notes(evidence: Evidence, labelled: Labelled | None, suspect: bool) -> tuple[str, ...]:
    counts = evidence.counts
    notes = []
    if labelled is not None:
        notes.append(
            f"From {counts['n_good']:,} good and {counts['n_bad']:,} bad labelled traces, "
            f"in {counts['n_samples']:,} samples."
        )
        notes += [NOT_RANDOM] if suspect else labelled.notes
    if counts["n_error"]:
        notes.append(f"The scorer failed on {counts['n_error']:,} traces, which don't pass.")
    if unscored := counts["n_skipped"] + counts["n_unsampled"]:
        notes.append(f"{unscored:,} skipped or unsampled traces are left out.")
    return tuple(notes)
