"""The ranges of a rule's score in which it decides without the judge."""

import polars as pl
from matplotlib.axes import Axes

from evalkit.drawing import style
from evalkit.drawing.calibration import mirrored_bars


@style.styled
def draw_cascade(
    judged: pl.DataFrame,
    rule: str,
    higher_is_better: bool,
    cuts: tuple[float | None, float | None],
    heading: str,
    ax: Axes | None = None,
) -> Axes:
    """`judged` has the rule's `score` and the judge's `passed`. `cuts` are to fail and to pass."""
    ax = style.axes(ax)
    counts = judged.drop_nulls().group_by("score").agg(passes=pl.col("passed").sum(), n=pl.len())
    counts = counts.sort("score")
    scores, passes = counts["score"].to_numpy(), counts["passes"].to_numpy().astype(float)
    fails = counts["n"].to_numpy() - passes
    mirrored_bars(ax, scores, passes, f"judge passes ({passes.sum():,.0f})", good=True)
    mirrored_bars(ax, scores, fails, f"judge fails ({fails.sum():,.0f})", good=False)
    ends = (-0.04, 1.04) if higher_is_better else (1.04, -0.04)
    zones = zip(cuts, ends, ("fails", "passes"), (style.FAIL, style.PASS), strict=True)
    for cut, end, verb, colour in zones:
        if cut is not None:
            label = f"rule {verb} alone: {'≥' if end > 1 else '≤'} {cut:g}"
            ax.axvspan(cut, end, color=colour, alpha=0.13, linewidth=0, zorder=0, label=label)
    ax.yaxis.set_major_formatter(lambda count, _: f"{abs(count):,g}")
    direction = "higher" if higher_is_better else "lower"
    ax.set(
        xlim=(-0.04, 1.04), xlabel=f"{style.shorten(rule)} ({direction} is better)", ylabel="traces"
    )
    style.legend(ax)
    style.title(ax, heading, "Outside the shaded ranges, the judge is asked.")
    return ax
