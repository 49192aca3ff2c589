"""HTML for traces and widgets. Every value is escaped, so users' text stays text."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from evalkit.drawing import palette

_TONES = {"pass": palette.PASS, "fail": palette.FAIL, "unsure": palette.UNSURE, **palette.KIND}
_VARIABLES = "".join(f"--{k}:{v};" for k, v in {**_TONES, "neutral": palette.NEUTRAL}.items())
CSS = f".ek{{{_VARIABLES}}}\n" + (files(__package__) / "view.css").read_text(encoding="utf-8")

_MOST_LETTERS = 50_000
_MOST_ITEMS = 200
_LINE = 160
# Users' text can't forge these, since its "<" is escaped.
_TRACE_TEXT = Markup("<!--trace-text-->{}<!--/trace-text-->")


def without_trace_text(html: str) -> str:
    """`html` from a still view or `trace_html`, less every part that quotes a trace or a reason."""
    return re.sub(_TRACE_TEXT.format(".*?"), "", html, flags=re.DOTALL)


def trace_text(html: Markup) -> Markup:
    """Mark `html` as something that `without_trace_text` removes."""
    return _TRACE_TEXT.format(html)


def standalone(html: str, *, styled: bool = True) -> str:
    """Wrap rendered HTML for any page. The classes stop MathJax from reading `$` in it."""
    style = f"<style>{CSS}</style>" if styled else ""
    return f'<div class="ek tex2jax_ignore mathjax_ignore">{style}{html}</div>'


def picture(draw: Callable[[], Any]) -> str:
    """A plot as the address of an image that needs no network."""
    from evalkit.drawing.style import png

    return f"data:image/png;base64,{base64.b64encode(png(draw, dpi=130)).decode()}"


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("evalkit.widgets"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals["trace_text"] = trace_text
    environment.filters.update(
        clipped=_clipped,
        count="{:,}".format,
        ends=_ends,
        line=_line,
        number=_number,
        percent=lambda share: "–" if share is None else f"{share:.1%}",
        tone=_tone,
    )
    return environment


def _clipped(value: object) -> str:
    """Both ends of a text that is too long to send."""
    text = "" if value is None else str(value)
    if len(text) <= _MOST_LETTERS:
        return text
    half, cut = _MOST_LETTERS // 2, len(text) - _MOST_LETTERS
    return f"{text[:half]}\n… {cut:,} more characters not shown …\n{text[-half:]}"


def _ends(items: Sequence[Any]) -> Sequence[Any]:
    """Both ends of a long list, around the number of items left out."""
    if len(items) <= _MOST_ITEMS:
        return items
    return [*items[: _MOST_ITEMS // 2], len(items) - _MOST_ITEMS, *items[-_MOST_ITEMS // 2 :]]


def _line(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    text = "" if value is None else str(value)
    return text if len(text) <= _LINE else f"{text[:_LINE]}…"


def _number(value: float | None) -> str:
    """Two decimals, or more where two would turn a near miss into a 0 or a 1."""
    if value is None:
        return "–"
    return f"{value:.4f}" if round(value, 2) in (0, 1) and value not in (0, 1) else f"{value:.2f}"


def _tone(row: Mapping[str, Any]) -> str:
    """Only a verdict, or the very best or worst score, gets a colour."""
    if row.get("passed") is not None:
        return "pass" if row["passed"] else "fail"
    if row["score"] not in (0, 1):
        return "plain"
    return "pass" if row["score"] == row["higher_is_better"] else "fail"
