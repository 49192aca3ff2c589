"""Did the candidate do better or worse than the baseline?"""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.analysis.groups import group_name, require_variants
from evalkit.analysis.inputs import check_scores, listed, pick_scorers, rows_of
from evalkit.analysis.pairing import FEWEST_SAMPLES, Pairing, pairings
from evalkit.analysis.result import Result
from evalkit.analysis.wording import NAMED, counted, gaps, sentence
from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, like, to_polars
from evalkit.stats.multiplicity import holm

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVEL = 0.05
_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("baseline", "candidate", "delta", "low", "high", "p_value"), pl.Float64),
    "change": pl.String,
    **dict.fromkeys(("n_samples", "n_worse", "n_better"), pl.Int64),
    **dict.fromkeys(("n_unpaired", "n_changed", "n_error"), pl.Int64),
    **dict.fromkeys(("delta_min", "delta_max", "p_uncorrected"), pl.Float64),
    "test": pl.String,
    "higher_is_better": pl.Boolean,
}


@dataclass(frozen=True, repr=False, eq=False)
class RunComparison(Result):
    """Two variants compared on each scorer.

    In `table`, `delta` is the candidate's mean minus the baseline's, with its 95% interval.
    `p_value` is Holm-corrected across the rows, and `change` reads it in the scorer's direction:
    `better`, `worse` or `unclear`. `delta_min` and `delta_max` are what error rows leave open.
    `worse` lists the samples that got worse, the largest fall first.
    """

    finding: str
    table: Frame
    worse: Frame
    baseline: str
    candidate: str

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each scorer's change, with its interval."""
        from evalkit.drawing import estimates

        return estimates.changes(to_polars(self.table), self.baseline, self.candidate, ax)


def compare_runs(
    scores: Frame, *, baseline: str, candidate: str, paired: bool = True, scorers: Any = None
) -> RunComparison:
    """Compare two variants on every scorer, or on those in `scorers`.

    Trials are averaged within each sample, and samples are paired by `sample_id`. Samples that
    only one variant has, or whose test case changed between the two, are left out and counted.
    Below 20 samples the change is reported but not tested. Use `paired=False` when the variants
    saw different cases, as in production traffic.
    """
    frame = check_scores(scores)
    baseline, candidate = require_variants(frame, baseline, candidate)
    chosen = pick_scorers(frame, scorers)
    if scorers is not None:
        frame = rows_of(frame, *chosen)
    signs = {info.name: info.sign for info in chosen}
    found = list(pairings(frame, baseline, candidate, paired))
    rows = [_row(pairing, signs[pairing.key["scorer"]], paired) for pairing in found]
    if not any(row["n_samples"] or row["n_changed"] or row["n_error"] for row in rows):
        raise DataError(
            f"{baseline!r} and {candidate!r} have no scored sample in common. Give the same test "
            "case the same `sample_id` in both, or pass `paired=False` if the cases differ."
            if paired
            else f"No scorer has scores for both {baseline!r} and {candidate!r}. Score them both."
        )
    corrected = holm(np.array([row["p_uncorrected"] for row in rows], dtype=float))
    for row, p_value in zip(rows, corrected, strict=True):
        row["p_value"] = None if np.isnan(p_value) else float(p_value)
        row["change"] = _change(row, signs[row["scorer"]])
    keys = list(found[0].key)
    worse = pl.concat(_worse(one, signs[one.key["scorer"]], frame) for one in found)
    worse = worse.sort(pl.col("delta").abs(), descending=True, maintain_order=True)
    return RunComparison(
        finding=_finding(rows, keys, baseline, candidate),
        table=like(pl.DataFrame(rows, dict.fromkeys(keys, pl.String) | _COLUMNS), scores),
        worse=like(worse if paired else worse.clear(), scores),
        baseline=baseline,
        candidate=candidate,
    )


def _row(pairing: Pairing, sign: int, paired: bool) -> dict[str, Any]:
    row = pairing.key | asdict(pairing.difference(paired))
    for name, score in (("delta_min", 0), ("delta_max", 1)):
        row[name] = (
            pairing.extreme(score).difference(paired).delta if pairing.n_error else row["delta"]
        )
    if paired:
        gains = pairing.deltas * sign
        row |= {"n_worse": int((gains < 0).sum()), "n_better": int((gains > 0).sum())}
    return row | {
        "p_uncorrected": row["p_value"],
        "n_unpaired": pairing.n_unpaired if paired else None,
        "n_changed": pairing.n_changed,
        "n_error": pairing.n_error,
        "higher_is_better": sign > 0,
    }


def _change(row: dict[str, Any], sign: int) -> str:
    if row["p_value"] is None or row["p_value"] > _LEVEL or _errors_could_undo(row):
        return "unclear"
    return "better" if row["delta"] * sign > 0 else "worse"


def _errors_could_undo(row: dict[str, Any]) -> bool:
    return bool(row["n_error"]) and row["delta_min"] <= 0 <= row["delta_max"]


def _worse(pairing: Pairing, sign: int, frame: pl.DataFrame) -> pl.DataFrame:
    deltas = pairing.deltas
    fell = np.flatnonzero(deltas * sign < 0)
    fell = fell[np.argsort(pairing.rows.to_numpy()[fell])]
    return pl.DataFrame(
        {
            "sample_id": frame["sample_id"].gather(pairing.rows[fell]),
            "baseline": pairing.baseline.means[fell],
            "candidate": pairing.candidate.means[fell],
            "delta": deltas[fell],
        }
    ).select(
        *(pl.lit(value, pl.String).alias(name) for name, value in pairing.key.items()), pl.all()
    )


def _finding(rows: list[dict[str, Any]], keys: list[str], baseline: str, candidate: str) -> str:
    def name(row: dict[str, Any]) -> str:
        return group_name({key: row[key] for key in keys})

    def spelled(chosen: list[dict[str, Any]]) -> str:
        shown = ", ".join(
            f"{name(row)} ({row['delta']:+.3f}, "
            f"95% interval {row['low']:+.3f} to {row['high']:+.3f})"
            for row in chosen[:NAMED]
        )
        return shown + (f" and {len(chosen) - NAMED} more" if len(chosen) > NAMED else "")

    def most(column: str) -> int:
        return max(row[column] or 0 for row in rows)

    tested = [row for row in rows if row["p_value"] is not None]
    clear = [
        f"{change} than {baseline} on {spelled(chosen)}"
        for change in ("worse", "better")
        if (chosen := [row for row in rows if row["change"] == change])
    ]
    if clear:
        main = f"{candidate} is {', and '.join(clear)}"
    elif tested:
        closest = spelled([min(tested, key=lambda row: row["p_uncorrected"])])
        where = f" on {closest}" if len(tested) == 1 else f", coming closest on {closest}"
        main = f"{candidate} does not clearly differ from {baseline}{where}"
    elif not most("n_samples"):
        main = f"{candidate} and {baseline} have no scored sample to compare"
    else:
        main = (
            f"{candidate} and {baseline} have {counted(most('n_samples'), 'sample')} to compare, "
            f"too few to tell a change from chance: "
            f"add at least {FEWEST_SAMPLES - most('n_samples')}"
        )
    untested = [name(row) for row in rows if tested and row["p_value"] is None]
    undone = [name(row) for row in tested if row["p_value"] <= _LEVEL and _errors_could_undo(row)]
    slight = [name(r) for r in tested if r["change"] != "unclear" and r["low"] <= 0 <= r["high"]]
    changed, unpaired = most("n_changed"), most("n_unpaired")
    errors = sum(row["n_error"] for row in rows)
    notes = {
        f"{counted(changed, 'test case')} changed between the runs (left out)": changed,
        f"{counted(unpaired, 'sample')} had a score in one run only (left out)": unpaired,
        f"the change in {listed(slight, NAMED)} is consistent but small enough for a few extreme "
        "cases to cancel, so add samples": slight,
        f"too few samples were scored to test {listed(untested, NAMED)}": untested,
        gaps(errors): errors,
        f"they could explain the change in {listed(undone, NAMED)}, so score again": undone,
    }
    return sentence(main, *(note for note, applies in notes.items() if applies))
