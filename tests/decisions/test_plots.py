import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text

import evalkit as ek
from benchmarks.simulations.comparisons import redrawn
from benchmarks.simulations.worlds import scores_of, two_variants
from evalkit.drawing import curves, estimates, style
from tests.decisions.test_drift import FALL
from tests.decisions.test_pareto import fleet
from tests.decisions.test_rates import world

NAME = r"_准确 $\bad$"
PAIR = {"baseline": "v1", "candidate": "v2"}


def pictures(name=NAME):
    rng = np.random.default_rng(0)
    runs = pl.concat(
        [
            redrawn(rng, 60, share=0.2, factor=0.7, scorer=name, higher_is_better=True),
            redrawn(rng, 60, rate=0.2, errors=0.05, scorer="toxicity", higher_is_better=False),
            two_variants([np.nan] * 3, [np.nan] * 3, scorer="broken", higher_is_better=True),
        ]
    )
    sides = [world(variant=v, rate=rate, scorer=name) for v, rate in (("v1", 0.8), ("v2", 0.6))]
    judged, labels = (pl.concat([side[i] for side in sides]) for i in (0, 1))
    rules = [
        ek.gates.mean(name, at_least=0.55),
        ek.gates.mean("toxicity", at_most=0.4, variant="v2"),
        ek.gates.no_regression(name, **PAIR),
        ek.gates.every("absent"),
    ]
    watched = FALL.with_columns(scorer=pl.lit(name))
    return {
        "summary": lambda ax=None: estimates.summary(ek.summarize(runs), ax),
        "rates": lambda ax=None: estimates.rates(ek.pass_rate(judged, labels, **PAIR), ax),
        "trials": lambda ax=None: curves.trials(ek.pass_at_k(runs, range(1, 5), scorers=name), ax),
        "changes": ek.compare_runs(runs, **PAIR).plot,
        "power": ek.sample_size(runs, effect=0.05, scorers=name, trials=[1, 5, 20]).plot,
        "pareto": ek.pareto(fleet(scorer=name)).plot,
        "drift": ek.drift(watched).plot,
        "gate": ek.gate(runs, rules).plot,
    }


@pytest.fixture(scope="module")
def plots():
    yield pictures()
    plt.close("all")


@pytest.mark.filterwarnings("ignore:.*(Glyph|font)")
@pytest.mark.parametrize(
    "name", ["summary", "rates", "trials", "changes", "power", "pareto", "drift", "gate"]
)
def test_each_plot_draws_on_given_axes_and_keeps_names_as_text(plots, name):
    _, ax = plt.subplots()
    assert plots[name](ax) is ax
    ax.figure.canvas.draw()
    assert any(NAME in text.get_text() for text in ax.findobj(Text))


def test_the_drawn_interval_is_the_tables():
    result = ek.compare_runs(two_variants([1] * 30, [0] * 10 + [1] * 20), **PAIR)
    (segment,) = result.plot().collections[0].get_segments()
    assert segment[:, 0].tolist() == list(result.table.select("low", "high").row(0))


def test_several_series_or_suites_get_a_panel_each():
    suites = ek.pareto(pl.concat(fleet(suite=name, prefix=name) for name in ("chat", "code")))
    series = ek.drift(pl.concat([scores_of([1] * 400), scores_of([1] * 5, scorer="new")]))
    for result, panels in ((suites, 4), (series, 2)):
        assert len(result.plot().axes) == panels
        assert style.png(result.plot, dpi=30).startswith(b"\x89PNG")
        with pytest.raises(ek.ArgumentError, match="`ax`"):
            result.plot(plt.subplots()[1])
