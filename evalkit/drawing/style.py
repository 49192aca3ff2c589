"""The one look of every plot.

    @style.styled
    def draw(table: pl.DataFrame, ax: Axes | None = None) -> Axes:
        ax = style.axes(ax, rows=table.height)
        ax.barh(range(table.height), table["auc"], color=style.PASS)
        style.name_rows(ax, table["scorer"])
        style.title(ax, "AUC against labels", "412 traces")
        return ax

`styled` applies the look while the function runs, then fixes every text on what it returns.
Importing this module loads matplotlib; `evalkit.drawing.palette` has the colours alone.
"""

import io
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext, PercentFormatter

from evalkit.drawing import fonts
from evalkit.drawing.palette import FAIL as FAIL
from evalkit.drawing.palette import FAINT as FAINT
from evalkit.drawing.palette import INK as INK
from evalkit.drawing.palette import JUDGE as JUDGE
from evalkit.drawing.palette import KIND as KIND
from evalkit.drawing.palette import MUTED as MUTED
from evalkit.drawing.palette import NEUTRAL as NEUTRAL
from evalkit.drawing.palette import PAPER as PAPER
from evalkit.drawing.palette import PASS as PASS
from evalkit.drawing.palette import RULE as RULE
from evalkit.drawing.palette import SERIES as SERIES
from evalkit.drawing.palette import UNSURE as UNSURE
from evalkit.drawing.palette import series as series
from evalkit.errors import ArgumentError

P = ParamSpec("P")
Drawn = TypeVar("Drawn", bound=Axes | Figure)

WIDTH = 7.2
SEQUENTIAL = LinearSegmentedColormap.from_list("evalkit", ["#F4F8FB", PASS])
DIVERGING = LinearSegmentedColormap.from_list("evalkit_signed", [FAIL, "#F7F7F7", PASS])

_LOOK: dict[Any, Any] = {
    "figure.facecolor": PAPER,  # opaque, so that a dark notebook theme can't swallow the text
    "figure.dpi": 110,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "axes.facecolor": PAPER,
    "axes.edgecolor": NEUTRAL,
    "axes.labelcolor": MUTED,
    "axes.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=SERIES),
    "grid.color": FAINT,
    "font.family": fonts.BASE,
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    **{f"{axis}tick.color": NEUTRAL for axis in "xy"},
    **{f"{axis}tick.labelcolor": INK for axis in "xy"},
    **{f"{axis}tick.labelsize": 8.5 for axis in "xy"},
}
_offscreen = ContextVar("offscreen", default=False)


class _ShownOnce(Figure):
    def _repr_mimebundle_(self, **_: object) -> None:
        # A notebook shows a cell's value, and then every figure that pyplot still holds.
        if "inline" in mpl.get_backend():
            import matplotlib.pyplot as plt

            plt.close(self)


def styled(draw: Callable[P, Drawn]) -> Callable[P, Drawn]:
    """Decorate every function that draws. It must return its Axes, or its Figure if it has more."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Drawn:
        if not _offscreen.get():
            import matplotlib.pyplot as plt

            # Loads the backend now. Inside rc_context, a notebook's set-up would be undone on exit.
            plt.draw_if_interactive()
        with mpl.rc_context(_LOOK):
            drawn = draw(*args, **kwargs)
            _fix_text(drawn)
        return drawn

    return wrapper


def figure(width: float = WIDTH, height: float = 4.0, *, layout: Any = "constrained") -> Figure:
    """A new figure, sized in inches. Add panels with its `subplots` or `subplot_mosaic`."""
    if _offscreen.get():
        return _ShownOnce(figsize=(width, height), layout=layout)
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(width, height), layout=layout, FigureClass=_ShownOnce)


def axes(
    ax: Axes | None = None, *, width: float = WIDTH, height: float = 4.0, rows: int | None = None
) -> Axes:
    """The user's Axes, or a new one. `rows` makes it tall enough for that many named rows."""
    if ax is None:
        return figure(width, height if rows is None else 1.6 + 0.28 * max(rows, 2)).add_subplot()
    if not isinstance(ax, Axes):
        raise ArgumentError(f"`ax` must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def title(target: Axes | Figure, text: str, note: str | None = None) -> None:
    """Say what is shown, at the top left. `note` adds counts or caveats in smaller grey type."""
    if isinstance(target, Figure):
        heading = target.suptitle(
            _wrap(text, target.get_figwidth(), 11), x=0.01, ha="left", size=11, weight="bold"
        )
        if note:
            note = _wrap(note, target.get_figwidth(), 8.5)
            target.supxlabel(note, x=0.01, ha="left", size=8.5, color=MUTED)
        heading.set_multialignment("left")
        return
    # Row names can take a third of the room that the Axes has before layout.
    inches = target.bbox.width / target.figure.dpi * (0.85 if _has_names(target) else 1.1)
    note = _wrap(note, inches, 8.5) if note else ""
    pad = 8 + 11.5 * len(note.splitlines())
    target.set_title(_wrap(text, inches, 11), loc="left", size=10.5, weight="bold", pad=pad)
    if note:
        where: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        target.annotate(note, (0, 1), (0, 5), va="bottom", size=8.5, color=MUTED, **where)


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    """Name y = 0, 1, ... from the top down."""
    labels = [shorten(name) for name in names]
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def name_columns(ax: Axes, names: Iterable[object]) -> None:
    """Name x = 0, 1, ..., slanted if the names would collide."""
    labels = [shorten(name) for name in names]
    needed = max(map(columns, labels), default=0) * len(labels) * 0.075
    if needed > 0.8 * ax.bbox.width / ax.figure.dpi:
        ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(labels)), labels)
    ax.tick_params(axis="x", length=0)


def percent(ax: Axes, axis: Literal["x", "y"] = "y") -> None:
    """Show an axis of shares as percentages."""
    (ax.xaxis if axis == "x" else ax.yaxis).set_major_formatter(PercentFormatter(1))


def legend(ax: Axes, entries: Sequence[tuple[Artist, object]] | None = None) -> None:
    """A key to the right of the data: of (artist, name) pairs, or of the labelled artists.

    Pass pairs for users' names, since matplotlib skips an artist whose label starts with `_`.
    """
    pairs = entries or list(zip(*ax.get_legend_handles_labels(), strict=True))
    handles, names = [pair[0] for pair in pairs], [shorten(pair[1]) for pair in pairs]
    ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.4)


def shorten(name: object, width: int = 34) -> str:
    """`name` on one line of at most `width` columns. Both ends stay, as names often share one."""
    text = " ".join(str(name).split())
    if columns(text) <= width:
        return text
    keep = min(len(text), width - 1)
    while columns(short := f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}") > width:
        keep -= 1
    return short


def png(draw: Callable[[], Axes | Figure], *, dpi: int = 144) -> bytes:
    """Call `draw`, such as `result.plot`, and return its picture. No window or cell shows it."""
    token = _offscreen.set(True)
    try:
        drawn = draw()
    finally:
        _offscreen.reset(token)
    root = drawn.get_figure(root=True)
    assert root is not None
    buffer = io.BytesIO()
    root.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue()


def columns(text: str) -> int:
    """The width of `text` in letters, with a Chinese character counting as two."""
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _has_names(ax: Axes) -> bool:
    return not isinstance(ax.yaxis.get_major_locator(), mpl.ticker.AutoLocator)


def _wrap(text: str, inches: float, points: float) -> str:
    fitting = inches * 72 / (points * 0.58) * len(text) / max(columns(text), 1)
    return "\n".join(textwrap.fill(line, max(int(fitting), 12)) for line in text.splitlines())


def _fix_text(drawn: Axes | Figure) -> None:
    """Make every text literal, and give it a font that has its characters."""
    root = drawn.get_figure(root=True)
    # On a user's own figure, only the Axes that we were given is ours to change.
    scope = root if isinstance(root, _ShownOnce) else drawn
    for ax in scope.axes if isinstance(scope, Figure) else [scope]:
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter("{x:,g}")
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(LogFormatter())
            if isinstance(axis.get_major_formatter(), mpl.ticker.FuncFormatter) or axis.units:
                axis.get_majorticklabels()  # tick labels get their text only when asked for
    for text in scope.findobj(Text):
        text.set_parse_math(False)
        fonts.fit_font(text)
