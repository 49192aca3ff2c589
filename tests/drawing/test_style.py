import io
import warnings

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest
from matplotlib import font_manager
from PIL import Image

import evalkit as ek
from evalkit.drawing import fonts, style


@pytest.fixture(autouse=True)
def fresh():
    yield
    plt.close("all")
    fonts._cjk_font.cache_clear()


@style.styled
def bars(names, ax=None):
    ax = style.axes(ax, rows=len(names))
    drawn = ax.barh(range(len(names)), range(1, len(names) + 1))
    style.name_rows(ax, names)
    style.title(ax, names[0], names[0])
    style.legend(ax, [(drawn, names[0])])
    return ax


@pytest.mark.parametrize("own_axes", [False, True])
def test_a_dollar_stays_a_dollar(own_axes):
    name = r"_from $5 to \nosuch $9"  # as mathematics, this would fail to draw
    ax = bars([name], plt.subplots()[1] if own_axes else None)
    ax.figure.savefig(io.BytesIO())
    assert ax.get_yticklabels()[0].get_text() == ax.get_legend().get_texts()[0].get_text() == name


def test_no_global_style_changes_and_the_background_is_opaque_under_a_dark_one():
    with plt.style.context("dark_background"):
        plt.figure()
        before = dict(mpl.rcParams)
        ax = bars(["a"])
        assert dict(mpl.rcParams) == before
    assert ax.figure.get_facecolor() == (1, 1, 1, 1)


def test_the_rest_of_a_users_figure_is_left_alone():
    _, (ours, theirs) = plt.subplots(2)
    formula = theirs.set_title("$x^2$")
    assert bars(["a"], ours) is ours
    assert formula.get_parse_math()


def test_chinese_uses_an_installed_font():
    if not set(fonts._CJK_FONTS) & set(font_manager.get_font_names()):
        pytest.skip("no CJK font is installed")
    with warnings.catch_warnings(action="error"):
        assert style.png(lambda: bars(["忠实度"])) != style.png(lambda: bars(["相关性"]))


def test_without_a_cjk_font_one_message_says_which_to_install(monkeypatch, caplog):
    monkeypatch.setattr(fonts, "_CJK_FONTS", ())
    fonts._cjk_font.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as caught:
        style.png(lambda: bars(["忠实度", "相关性"]))
        style.png(lambda: bars(["毒性"]))
    assert [(w.category, "Noto Sans CJK" in str(w.message)) for w in caught] == [
        (ek.EvalkitWarning, True)
    ]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_png_leaves_no_figure_behind():
    assert Image.open(io.BytesIO(style.png(lambda: bars(["a"])))).width > 500
    assert not plt.get_fignums()


def test_long_names_keep_both_ends():
    assert style.shorten("a" * 50 + "_v1", 20) == "a" * 13 + "…aaa_v1"
    assert style.columns(style.shorten("评" * 50, 20)) <= 20


def test_ax_must_be_one_axes():
    with pytest.raises(ek.ArgumentError, match="one matplotlib Axes"):
        bars(["a"], plt.subplots(2)[1])
