from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import evalkit as ek
from evalkit.drawing import palette
from evalkit.stats.histogram import fitting_bins
from tests.widgets.examples import evaluation

TRACES, SCORES, LABELS = evaluation()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def words(drawn):
    return " | ".join(text.get_text() for text in drawn.findobj(Text))


def scored(values, **columns):
    ids = [f"t{i}" for i in range(len(values))]
    return pl.DataFrame({"trace_id": ids, "scorer": "s", "score": values, **columns})


@pytest.mark.parametrize(
    ("values", "form", "span"),
    [
        ([1.0, 1.0], "binary", (0, 1)),
        ([0, 0.5, 1, 0.1 + 0.2, 0.3], "discrete", (0, 1)),
        (np.linspace(0, 1, 50), "continuous", (0, 1)),
        (np.linspace(0.805, 0.895, 50), "continuous", (0.79, 0.91)),
    ],
)
def test_the_form_fits_the_scores(values, form, span):
    bins = fitting_bins(np.array(values))
    assert (bins.form, bins.span) == (form, span)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_every_score_falls_in_the_bin_that_covers_it(values):
    values = np.array(values)
    bins = fitting_bins(values)
    index = [bins.count(np.array([value])).argmax() for value in values]
    assert bins.count(values).tolist() == np.bincount(index, minlength=len(bins.low)).tolist()
    assert np.all((bins.low[index] <= values + 1e-9) & (values - 1e-9 <= bins.high[index]))


def test_bar_heights_follow_the_counts():
    ax = ek.plot.distribution(scored([0.0, 0.5, 0.5, 1, 1, 1, 1.0]))
    boxes = [path.get_extents() for path in ax.collections[0].get_paths()]
    assert [box.intervalx.mean() for box in boxes] == pytest.approx([0, 0.5, 1])
    assert [box.height / boxes[0].height for box in boxes] == pytest.approx([1, 2, 4])


@pytest.mark.parametrize(("higher", "colour"), [(True, palette.PASS), (False, palette.FAIL)])
def test_binary_scores_are_coloured_by_direction(higher, colour):
    ax = ek.plot.distribution(scored([1.0, 0, 0, 0], higher_is_better=higher))
    assert to_hex(ax.collections[0].get_facecolors()[0]) == colour.lower()
    assert "25%" in words(ax) and "75% score 0" in words(ax)
    assert f"{'higher' if higher else 'lower'} is better" in words(ax)


def test_the_marked_interval_is_the_one_that_summarize_gives():
    ax = ek.plot.distribution(SCORES, scorer="faithfulness", by=[])
    row = ek.summarize(SCORES, by=[]).row(0, named=True)
    assert list(ax.lines[0].get_xdata()[:3]) == pytest.approx(
        [row["low"], row["mean"], row["high"]]
    )
    assert f"{row['n_ok']} scored · {row['n_skipped']} skipped · {row['n_error']} failed" in words(
        ax
    )


def test_several_scorers_are_facets_unless_given_one_axes():
    figure = ek.plot.distribution(SCORES.to_pandas())
    assert isinstance(figure, Figure) and len(figure.axes) == 4
    assert [tick.get_text() for tick in figure.axes[1].get_yticklabels()] == [
        "v1\nn = 120",
        "v2\nn = 120",
    ]
    ax = plt.subplots()[1]
    assert ek.plot.distribution(SCORES, by=[], ax=ax) is ax
    assert "toxicity ↓" in words(ax) and "failed" in words(ax)


def test_splitting_by_label():
    ax = ek.plot.distribution(SCORES, LABELS.head(100), scorer="toxicity")
    passes = LABELS.head(100)["label"].sum()
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [
        f"pass\nn = {passes}",
        f"fail\nn = {100 - passes}",
        "unlabelled\nn = 140",
    ]


def test_steps_never_share_a_panel():
    figure = ek.plot.distribution(scored([0.0, 1.0], step=[None, "plan"]))
    assert [ax.get_title("left") for ax in figure.axes] == ["s", "s (step plan)"]


def test_a_scorer_with_no_score_says_so():
    ax = ek.plot.distribution(scored([None, None], status=["error", "skipped"]))
    assert isinstance(ax, Axes)
    assert "no scores" in words(ax) and "0 scored · 1 skipped · 1 failed" in words(ax)


def test_thirty_long_names_stay_apart_and_on_the_figure():
    one = SCORES.filter(scorer="faithfulness")
    names = [f"includes(a rather long phrase that costs $5 or $6) {i}" for i in range(30)]
    figure = ek.plot.distribution(pl.concat(one.with_columns(scorer=pl.lit(n)) for n in names))
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert len({ax.get_title("left") for ax in figure.axes}) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "label"}, "pass the labels"),
        ({"by": "sample_id"}, "120 groups"),
        ({"by": "nope"}, "no column 'nope'"),
        ({"scorer": "toxic"}, "Did you mean 'toxicity'"),
    ],
)
def test_bad_arguments_name_the_way_out(options, message):
    with pytest.raises(ek.EvalkitError, match=message):
        ek.plot.distribution(SCORES, **options)
