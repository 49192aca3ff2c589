"""What runs inside the kernel of a notebook that is being shared."""

import json
import os
import sys
from numbers import Number
from typing import Any

import polars as pl

from evalkit.analysis.result import Result
from evalkit.frames.boundary import is_frame, to_polars
from evalkit.secrets import known_secrets

WITHOUT_TEXT = "evalkit_without_text"  # the metadata key of an output known to quote no trace
_NAMES = {"scorer", "kind", "status", "variant", "step", "suite", "version"}
# These are names or findings only beside one of our statistics. Elsewhere, `a` may be an answer.
_BESIDE = {"kappa": ("a", "b"), "low": ("finding",)}
_opened: dict[str, bool] = {}  # each path, and whether its content was there before the run


def start(text: bool) -> None:
    sys.addaudithook(_note_file)
    if not text:
        _show_no_trace_text()


def findings() -> None:
    """Print the files that were read and the keys that are held, for the parent process."""
    read = [path for path, existed in list(_opened.items()) if existed]
    written = [path for path, existed in list(_opened.items()) if not existed]
    print(json.dumps({"read": read, "written": written, "secrets": known_secrets()}))


def _note_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("open", "sqlite3.connect") and isinstance(arguments[0], str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (no disk access)
        if path not in _opened:
            _opened[path] = not (event == "open" and arguments[2] & os.O_TRUNC)


def _show_no_trace_text() -> None:
    """Mark the outputs that can be vouched for. Whatever is left unmarked gets dropped."""
    from IPython.core.getipython import get_ipython
    from matplotlib.figure import Figure

    from evalkit.analysis.slices import Slices
    from evalkit.widgets.view import View

    shell: Any = get_ipython()
    usual = shell.display_formatter.format

    def format(value: Any, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        if isinstance(value, View):
            return {"text/html": value.still(text=False)}, {WITHOUT_TEXT: True}
        if is_frame(value):
            value = _figures_only(to_polars(value))
        data, metadata = usual(value, *arguments, **options)
        vouched = isinstance(value, Result | Figure | Number | pl.DataFrame)
        quotes = isinstance(value, Slices)  # each is named by a value from the traces
        return data, {**metadata, WITHOUT_TEXT: vouched and not quotes}

    shell.display_formatter.format = format


def _figures_only(frame: pl.DataFrame) -> pl.DataFrame:
    names = _NAMES.union(*(_BESIDE.get(name, ()) for name in frame.columns))
    return frame.select(
        frame[name]
        for name, dtype in frame.schema.items()
        if name in names or dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
    )
