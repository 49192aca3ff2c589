"""A JSON value on each line, as a column. Plain text gets there with no `str` made on the way."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalkit.frames.lists import Cells
from evalkit.frames.literals import loads
from evalkit.frames.objects import text_series

_LIST_OF_TEXT = r'^(?:null|\[\s*(?:"[^"\\]*"\s*,?\s*)*\])$'


class Lines:
    """Its columns raise UnicodeError, since the decoder doesn't check text that it skips over."""

    def __init__(self, data: bytearray) -> None:
        self._data = data
        self._bytes = np.frombuffer(self._data, np.uint8)
        self._ends = np.flatnonzero(self._bytes == ord("\n"))
        self._starts = np.append(0, self._ends + 1)[:-1]
        self._first = self._bytes[self._starts]
        self._is_null, self._is_text = self._first == ord("n"), self._first == ord('"')

    def cells(self) -> Cells:
        if (self._is_text | self._is_null).all():
            return self.text()
        lines = self._spelt()
        if b'"' in self._data and lines.str.contains(_LIST_OF_TEXT).all():
            return lines.str.json_decode(pl.List(pl.String))
        return _values(lines)

    def text(self, is_compact: bool = False) -> pl.Series:
        """Strings without their quotes, and other values as compact JSON."""
        text = self._slices(self._starts + self._is_text, self._ends - self._is_text, self._is_null)
        to_parse = np.zeros(len(text), bool)
        if not is_compact:
            to_parse = (self._first == ord("{")) | (self._first == ord("["))
        if b"\\" in self._data:
            to_parse |= np.logical_or.reduceat(self._bytes == ord("\\"), self._starts)
        if len(rows := np.flatnonzero(to_parse)):
            text = text.scatter(rows, text_series(_values(self._spelt(rows))))
        return text

    def numbers(self) -> pl.Series:
        return self.text().cast(pl.Float64, strict=False)

    def flags(self) -> pl.Series:
        return pl.Series(self._first == ord("t")).scatter(np.flatnonzero(self._is_null), None)

    def _spelt(self, rows: Any = slice(None)) -> pl.Series:
        starts = self._starts[rows]
        return self._slices(starts, self._ends[rows], np.zeros(len(starts), bool))

    def _slices(self, starts: NDArray[Any], ends: NDArray[Any], absent: NDArray[Any]) -> pl.Series:
        """Arrow's strings lie end to end, so the gaps are strings too, which are then left out."""
        import pyarrow as pa

        if absent.all():
            return pl.Series([None], dtype=pl.String).new_from_index(0, len(absent))
        offsets = np.column_stack([starts, ends]).astype(np.int64, copy=False).ravel()
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(self._data)]
        with_gaps = pl.Series(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))
        places = pl.Series(np.arange(0, len(offsets), 2, dtype=np.uint32))
        if absent.any():
            places.scatter(np.flatnonzero(absent), None)
        try:
            return with_gaps[places].cast(pl.String)
        except pl.exceptions.PolarsError as error:
            raise UnicodeError from error


def _values(lines: pl.Series) -> list[object]:
    return loads(f"[{lines.str.join(',').item()}]")  # type: ignore[no-any-return]
