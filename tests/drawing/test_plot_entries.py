import io

import matplotlib.pyplot as plt
import polars as pl
import pytest
from matplotlib.text import Text

import evalkit as ek
from evalkit.drawing import style
from tests.widgets.examples import evaluation

_, SCORES, LABELS = evaluation()
NAME = r"from $5 to \nosuch $9"  # as mathematics, this would fail to draw
SCORES = SCORES.with_columns(
    pl.col("scorer").replace("faithfulness", NAME),
    judge_cost_usd=pl.when(kind="judge").then(0.001),
)
PLOTS = {
    "distribution": lambda **kw: ek.plot.distribution(SCORES, **kw),
    "summary": lambda **kw: ek.plot.summary(SCORES, **kw),
    "pass_at_k": lambda **kw: ek.plot.pass_at_k(SCORES, 1, threshold=0.5, **kw),
    "calibration": lambda **kw: ek.plot.calibration(SCORES, LABELS, scorer=NAME, **kw),
    "reliability": lambda **kw: ek.plot.reliability(SCORES, LABELS, scorer=NAME, **kw),
    "ranking": lambda **kw: ek.plot.ranking(SCORES, LABELS, **kw),
    "agreement": lambda **kw: ek.plot.agreement(SCORES, **kw),
    "rule_vs_judge": lambda **kw: ek.plot.rule_vs_judge(SCORES, **kw),
    "cost": lambda **kw: ek.plot.cost(SCORES, LABELS, **kw),
    "compare_runs": lambda **kw: ek.plot.compare_runs(SCORES, baseline="v1", candidate="v2", **kw),
    "slices": lambda **kw: ek.plot.slices(SCORES, **kw),
}


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_on_the_given_axes_with_a_title_and_literal_names(name):
    figure, ax = plt.subplots()
    assert PLOTS[name](ax=ax) is ax
    figure.savefig(io.BytesIO(), dpi=40)
    assert ax.get_title("left")
    assert any("$5" in text.get_text() for text in ax.findobj(Text))
    plt.close(figure)


def test_a_finished_table_draws_the_same_as_its_scores():
    table = ek.pass_rate(SCORES, LABELS)
    assert style.png(lambda: ek.plot.pass_rate(table)) == style.png(
        lambda: ek.plot.pass_rate(SCORES, LABELS)
    )
    with pytest.raises(ek.ArgumentError, match="pass it alone"):
        ek.plot.summary(ek.summarize(SCORES), by="topic")


@pytest.mark.parametrize("name", ["pareto", "drift"])
def test_pareto_and_drift_draw_as_their_results_do(name):
    scores = SCORES.filter(scorer=NAME).with_columns(cost_usd=0.01, started_at=None)
    options = {"baseline": "v1"} if name == "drift" else {}
    result = getattr(ek, name)(scores, **options)
    assert style.png(lambda: getattr(ek.plot, name)(scores, **options)) == style.png(result.plot)
