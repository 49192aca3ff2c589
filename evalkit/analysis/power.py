"""How many samples it takes to see a change."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.arguments import require_counts, require_share
from evalkit.analysis.groups import group_name, groups, require_variants
from evalkit.analysis.inputs import check_scores, listed, pick_scorers, rows_of, split_columns
from evalkit.analysis.means import SAMPLE
from evalkit.analysis.pairing import FEWEST_SAMPLES
from evalkit.analysis.result import Result
from evalkit.analysis.wording import counted, gaps, sentence
from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, like, to_polars
from evalkit.stats.differences import samples_needed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class SampleSize(Result):
    """`samples` is enough for every scorer, at the fewest trials in `table`."""

    finding: str
    table: Frame
    samples: int
    effect: float
    power: float

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The smallest change that can be found, against the number of samples."""
        from evalkit.drawing import curves

        return curves.power(to_polars(self.table), self.effect, self.power, ax)


def sample_size(
    scores: Frame | None = None,
    *,
    effect: float,
    sd: float | None = None,
    scorers: Any = None,
    baseline: str | None = None,
    candidate: str | None = None,
    trials: int | Iterable[int] | None = None,
    power: float = 0.8,
) -> SampleSize:
    """The samples that `compare_runs` needs to find a change of `effect` in one scorer's mean.

    Give `scores` from a pilot run, or `sd`, the standard deviation of the per-sample differences.
    A pilot of two variants (name them if there are more) shows how much pairing helps; with one
    variant the answer assumes that it doesn't, and so errs high. If the pilot repeats its cases,
    `trials=[1, 5, 20]` shows what more trials would save.
    """
    if not require_share(effect, "effect"):
        raise ArgumentError("`effect` must be above 0: use 0.05 for a change of five points.")
    if not 0.5 <= require_share(power, "power") < 1:
        raise ArgumentError(f"`power` must be at least 0.5 and below 1, not {power!r}.")
    if (scores is None) == (sd is None):
        raise ArgumentError("Give either `scores` from a pilot run or `sd=`, and not both.")
    rows: list[dict[str, Any]]
    if sd is None:
        wanted = None if trials is None else require_counts(trials, "trials")
        rows, note = _from_pilot(check_scores(scores), scorers, baseline, candidate, wanted)
    elif trials is not None:
        raise ArgumentError("`trials` needs `scores` from a pilot run with repeated trials.")
    else:
        rows, note = [{"sd": require_share(sd, "sd")}], ""
    for row in rows:
        row["samples"] = max(FEWEST_SAMPLES, samples_needed(row["sd"], effect, power))

    # Fewer trials never need fewer samples, so the largest figure is one at the fewest trials.
    hardest = max(rows, key=lambda row: row["samples"])
    name = group_name({key: hardest[key] for key in ("scorer", "step") if key in hardest})
    each = f" with {counted(hardest['trials'], 'trial')} each" if "trials" in hardest else ""
    errors = hardest.get("n_error")
    finding = sentence(
        f"Run {hardest['samples']:,} samples{each} on both variants to catch a change of "
        f"{effect:g}{f' in {name}' if name else ''} {power:.0%} of the time",
        note,
        f"{gaps(errors)} in the pilot" if errors else "",
    )
    table = like(pl.DataFrame(rows, infer_schema_length=None), scores)
    return SampleSize(finding, table, hardest["samples"], effect, power)


def _from_pilot(
    frame: pl.DataFrame,
    scorers: Any,
    baseline: str | None,
    candidate: str | None,
    trials: list[int] | None,
) -> tuple[list[dict[str, Any]], str]:
    variants = frame["variant"].unique(maintain_order=True).to_list()
    if baseline is not None or candidate is not None:
        variants = list(require_variants(frame, baseline, candidate))
        frame = frame.filter(pl.col("variant").is_in(variants))
    elif len(variants) > 2:
        raise ArgumentError(f"Choose `baseline=` and `candidate=` from: {listed(variants)}.")
    keys = ["scorer", *split_columns(frame, [])]
    frame = rows_of(frame, *pick_scorers(frame, scorers)).select(
        *keys, "score", "status", SAMPLE, first=pl.col("variant").eq_missing(variants[0])
    )
    rows, thin = [], []
    for key, part in groups(frame, keys):
        found = _spreads(group_name(key), part, len(variants) == 2, trials)
        rows += [key | row | {"n_error": (part["status"] == "error").sum()} for row in found]
        thin += [] if found else [group_name(key)]
    if not rows:
        raise DataError(
            f"The pilot needs at least {FEWEST_SAMPLES} samples scored in each variant, under the "
            "same `sample_id`. Run more, or give `sd=` in place of `scores`."
        )
    notes = [f"the pilot has too few scores of {listed(thin)}"] if thin else []
    if len(variants) == 1:
        notes.append("this errs high, as a pilot of one variant can't show what pairing saves")
    return rows, "; ".join(notes)


def _spreads(
    name: str, rows: pl.DataFrame, paired: bool, trials: list[int] | None
) -> list[dict[str, Any]]:
    """The spread of per-sample differences at each number of trials."""
    score = pl.col("score")
    cells = (
        rows.drop_nulls("score")
        .group_by("_sample", "first")
        .agg(mean=score.mean(), n=score.count(), squares=score.var(ddof=0) * score.count())
    )
    values = cells["mean"]
    if paired:
        pairs = cells.filter("first").join(cells.filter(~pl.col("first")), on="_sample")
        values = pairs["mean"] - pairs["mean_right"]
    if (n := len(values)) < FEWEST_SAMPLES:
        return []
    # A pilot with no spread at all may just have missed the one sample in n that differs.
    variance = float(values.to_numpy().var(ddof=1)) * (1 if paired else 2) or 1 / n
    counts = cells["n"].to_numpy()
    usual = int(np.median(counts))
    if trials is None:
        return [{"trials": usual, "sd": sqrt(variance), "n_samples": n}]
    repeats = int((counts - 1).sum())
    if not repeats and trials != [1]:
        raise DataError(
            f"The pilot ran each sample of {name!r} once, so it can't show what more trials "
            "would save. Run it with 2 or more trials, or leave out `trials=`."
        )
    # Only the noise between trials shrinks with more of them; the rest belongs to the samples.
    noise = 2 * float(cells["squares"].sum()) / max(repeats, 1)
    lasting = max(0.0, variance - noise * (1 / counts).mean())
    return [{"trials": t, "sd": sqrt(lasting + noise / t), "n_samples": n} for t in trials]
