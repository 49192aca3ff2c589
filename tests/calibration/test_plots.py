import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text

import evalkit as ek
from evalkit.drawing import style
from tests.calibration.frames import sample

NAME = "_答案 $\\bad$ <b>"
SCORES, LABELS = sample(600, strengths=(4, 3, 1), errors=0.01)
SCORES = SCORES.with_columns(pl.col("scorer").replace("s0", NAME))
PLOTS = {
    "calibration": lambda: ek.calibrate(SCORES, LABELS, scorer=NAME, min_precision=0.9).plot,
    "refusal": lambda: ek.calibrate(SCORES, LABELS.head(20), scorer=NAME, max_false_pass=0.1).plot,
    "baseline": lambda: ek.calibrate(SCORES, scorer=NAME, baseline=True).plot,
    "reliability": lambda: ek.calibrate(SCORES, LABELS, scorer=NAME).plot_reliability,
    "ranking": lambda: ek.compare_scorers(SCORES, LABELS).plot,
    "heat map": lambda: ek.compare_scorers(SCORES).plot,
    "pair": lambda: ek.compare_scorers(SCORES).plot_pair,
    "cost": lambda: ek.compare_scorers(SCORES, LABELS).plot_cost,
    "weights": lambda: ek.fit_composite(SCORES, LABELS).plot,
    "cascade": lambda: ek.cascade(SCORES, rule=NAME, judge="s1").plot,
    "audit": lambda: ek.audit(SCORES, LABELS).plot,
}


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", PLOTS)
def test_every_plot_draws_alone_or_on_an_axes_and_keeps_names_as_text(name):
    plot = PLOTS[name]()
    assert style.png(plot, dpi=40).startswith(b"\x89PNG")
    ax = plt.figure().add_subplot()
    assert plot(ax=ax) is ax
    assert any("$\\bad$" in text.get_text() for text in ax.findobj(Text))
    assert "<b>" not in plot.__self__._repr_html_()


def test_the_calibration_plot_shows_both_classes_the_cut_and_the_error_rates():
    cut = ek.calibrate(SCORES, LABELS, scorer="s1")
    classes, rates = cut.plot().axes
    good, bad = (sum(bar.get_height() for bar in bars) for bars in classes.containers)
    assert (good, bad) == pytest.approx((1, -1), abs=0.03)
    lines = {line.get_label(): line for line in rates.lines}
    assert lines["threshold"].get_xdata()[0] == cut.threshold
    assert np.array_equal(lines["bad traces that pass"].get_ydata()[1:-1], cut.curve["false_pass"])


def test_the_heat_map_holds_the_pairs():
    found = ek.compare_scorers(SCORES)
    (image,) = found.plot_agreement("spearman").images
    assert image.get_array().compressed().tolist() == found.pairs["spearman"].to_list()
