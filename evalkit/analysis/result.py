"""How every analysis result shows itself: one sentence, then its table."""

from html import escape
from typing import TYPE_CHECKING, Any

import polars as pl

from evalkit.frames.boundary import Frame, to_polars

_SHOWN_ROWS = 40
_SENTENCE = 40  # characters


class Result:
    """Base of the result classes, which are `@dataclass(frozen=True, repr=False, eq=False)`.

    A result has `finding` and `table`, each as a field or a property, and `plot()`. It may
    have `notes`, sentences on what was assumed or left out, which are shown under the finding.
    """

    if TYPE_CHECKING:

        @property
        def finding(self) -> str: ...

        @property
        def table(self) -> Frame: ...

    def __repr__(self) -> str:
        with pl.Config(
            tbl_rows=_SHOWN_ROWS,
            tbl_cols=-1,
            tbl_width_chars=-1,
            float_precision=3,
            fmt_str_lengths=60,
            tbl_hide_dataframe_shape=True,
            tbl_hide_column_data_types=True,
        ):
            notes = getattr(self, "notes", ())
            return "\n".join([self.finding, *notes, str(to_polars(self.table))])

    def _repr_html_(self) -> str:
        notes = "".join(f"<br><small>{escape(note)}</small>" for note in getattr(self, "notes", ()))
        # The classes stop Jupyter from typesetting text between dollar signs.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p>{escape(self.finding)}{notes}</p>{html_table(self.table)}</div>"
        )


def html_table(frame: Frame, rows: int = _SHOWN_ROWS) -> str:
    """The first `rows` rows as HTML, with all text escaped."""
    table = to_polars(frame)
    head = "".join(f"<th>{escape(column)}</th>" for column in table.columns)
    body = "".join(f"<tr>{''.join(map(_td, row))}</tr>" for row in table.head(rows).iter_rows())
    more = f"<p>{table.height - rows:,} more rows</p>" if table.height > rows else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"


def _td(value: Any) -> str:
    text = _cell(value)
    # Without a width of its own, a sentence is squeezed into one word a line.
    style = ' style="min-width: 26em; text-align: left"' if len(text) > _SENTENCE else ""
    return f"<td{style}>{escape(text)}</td>"


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:,.3f}"
    return str(value)
