"""What a calibration's plot shows."""

from evalkit.analysis.calibration.result import Calibration
from evalkit.analysis.calibration.wording import rule_text
from evalkit.drawing.calibration import Picture


def picture_of(result: Calibration) -> Picture:
    counts, target = result.counts, result.target
    if result.threshold is None:
        heading, notes = f"No threshold for {result.scorer}", [result.finding]
    else:
        heading = f"Pass when {rule_text(result.info, result.threshold, result.threshold_in_units)}"
        notes = ["Picked by eye."] if result.method == "by_eye" else []
        notes += [result.finding] if result.outcome != "found" else []
    notes.append(f"{'Higher' if result.higher_is_better else 'Lower'} scores are better.")
    notes += [
        f"{counts[f'n_{status}']:,} {words}."
        for status, words in (("error", "errors, which don't pass"), ("skipped", "skipped"))
        if counts[f"n_{status}"]
    ]
    return Picture(
        curve=result.sweep_table,
        heading=heading,
        note=" ".join(notes),
        higher_is_better=result.higher_is_better,
        scale=result.scale,
        threshold=result.threshold,
        stability=result.stability,
        n_good=counts["n_good"],
        n_bad=counts["n_bad"],
        max_false_pass=target.max_false_pass,
        max_false_fail=target.max_false_fail,
        min_precision=target.min_precision,
    )
