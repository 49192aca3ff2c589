"""A batch of records as columns, before they have evalkit's names and types."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import polars as pl

from evalkit.frames.lists import Cells
from evalkit.frames.objects import to_values

LINE = "__line__"  # the key under which a format may give a trace's line

_MAX_EMPTY_CELLS = 10**7


@dataclass(frozen=True)
class Table:
    columns: dict[str, Cells]
    lines: Sequence[int] | pl.Series  # 0 where unknown
    untyped: Collection[str] = ()  # columns of text that may stand for numbers
    decimal_comma: bool = False

    def __post_init__(self) -> None:
        for name in [name for name in self.columns if is_selector(name)]:
            cells = self.columns.pop(name)
            self.columns[f"{name}_"] = cells.alias("") if isinstance(cells, pl.Series) else cells

    @property
    def height(self) -> int:
        return len(self.lines)

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, first_line: int = 0) -> "Table":
        columns: dict[str, Cells] = dict(frame.to_dict())
        lines = range(first_line, first_line + frame.height) if first_line else [0] * frame.height
        given = columns.pop(LINE, None)
        return cls(columns, lines if given is None else given)

    @classmethod
    def of_dicts(cls, rows: list[dict[str, Any]], lines: Sequence[int] | None = None) -> "Table":
        columns = _transposed(rows)
        given = columns.pop(LINE, [0] * len(rows))
        return cls(columns, list(given) if lines is None else lines)

    def without(self, rows: Collection[int]) -> "Table":
        kept = [row for row in range(self.height) if row not in rows]

        def take(cells: Any) -> Any:
            return cells.gather(kept) if isinstance(cells, pl.Series) else [cells[i] for i in kept]

        columns = {name: take(cells) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=take(self.lines))

    def rows(self, stop: int | None = None, start: int = 0) -> list[dict[str, Any]]:
        columns = [values(_part(cells, start, stop)) for cells in self.columns.values()]
        pairs = map(zip, repeat(tuple(self.columns)), zip(*columns, strict=True))
        return list(map(dict, pairs))


def _part(cells: Cells, start: int, stop: int | None) -> Cells:
    if isinstance(cells, pl.Series):  # much quicker than its `[start:stop]`
        return cells.slice(start, None if stop is None else stop - start)
    return cells[start:stop]


def is_selector(name: str) -> bool:
    """Whether polars would take the name for a pattern, so that the column needs another."""
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def _transposed(rows: list[dict[str, Any]]) -> dict[str, Cells]:
    if len(set(map(len, rows))) == 1:
        with suppress(KeyError):  # the usual case, where all have the same keys
            return {str(key): list(map(itemgetter(key), rows)) for key in rows[0]}
    keys = dict.fromkeys(chain.from_iterable(rows))
    cells = len(keys) * len(rows)
    if cells > _MAX_EMPTY_CELLS and cells > 100 * sum(map(len, rows)):
        raise ValueError(f"the records have {len(keys):,} keys and share almost none")
    return {str(key): [row.get(key) for row in rows] for key in keys}


def values(cells: Cells) -> Sequence[Any]:
    return to_values(cells) if isinstance(cells, pl.Series) else cells


def first_value(cells: Cells) -> Any:
    """The first cell that is not null, or None."""
    found = cells.drop_nulls().head(1).to_list() if isinstance(cells, pl.Series) else cells
    return next((value for value in found if value is not None), None)
