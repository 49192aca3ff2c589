"""Rows' own columns, joined with what their events say."""

from functools import lru_cache
from typing import Any

from evalkit.frames.lists import Cells
from evalkit.frames.objects import flatten, nest, text_series
from evalkit.readers.frameworks.wasmagent.columns import RunColumns
from evalkit.readers.frameworks.wasmagent.events import (
    Event,
)
from evalkit.readers.frameworks.wasmagent.runs import Run, runs_of
from evalkit.readers.names import TRACE_NAMES, recognise
from evalkit.readers.table import Table

_INHERITED = ("sample_id", "variant", "trial")
_STATED: tuple[str, ...] = ("input", "output")


class Batch:
    """Rows as traces. What a row states wins over what its events say."""

    def __init__(self) -> None:
        self.lines: list[int] = []
        self._own: dict[str, list[Any]] = {}
        self._runs = RunColumns()

    def add(self, own: dict[str, list[Any]], events: list[list[Event]], lines: list[int]) -> None:
        families = list(map(runs_of, events))
        names = _our_names(tuple(own))
        if "trace_id" in names:
            _take_ids(families, own.pop(names["trace_id"]))
        runs = flatten(families)
        if len(runs) > len(lines):
            shared = {names[ours] for ours in _INHERITED if ours in names}
            own = {name: _spread(cells, families, name in shared) for name, cells in own.items()}
            lines = _spread(lines, families, shared=True)
        self._runs.add(runs)
        for name in dict.fromkeys([*self._own, *own]):
            if name not in self._own:
                self._own[name] = [None] * len(self.lines)
            self._own[name] += own.get(name) or [None] * len(lines)
        self.lines += lines

    def table(self) -> Table:
        own, names = self._own, _our_names(tuple(self._own))
        stated = {ours: own.pop(names[ours]) for ours in _STATED if ours in names}
        derived = self._runs.finish(stated)
        if "variant" in names:
            derived.pop("model", None)
        kept = {name: derived[name] for name in derived if name in stated or name not in names}
        return Table(kept | {name: _compact(name, own[name]) for name in own}, self.lines)


def _compact(name: str, cells: list[Any]) -> Cells:
    """Text and lists of text as a column, which passes between processes far faster."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {list} and set(map(type, items := flatten(cells))) == {str}:
        return nest(text_series(items), cells).alias(name)
    return text_series(cells).alias(name) if kinds == {str} else cells


@lru_cache(maxsize=64)
def _our_names(columns: tuple[str, ...]) -> dict[str, str]:
    return recognise(columns, TRACE_NAMES, (), "")[0]


def _take_ids(families: list[list[Run]], ids: list[Any]) -> None:
    for family, trace_id in zip(families, ids, strict=True):
        if trace_id is not None and trace_id != (former := family[0].trace_id):
            family[0].trace_id = trace_id
            for child in family[1:]:
                child.parent_id = trace_id if child.parent_id == former else child.parent_id


def _spread(cells: list[Any], families: list[list[Run]], shared: bool) -> list[Any]:
    """One cell for each run: sub-agents repeat their row's if it is `shared`."""
    pairs = zip(cells, families, strict=True)
    return flatten([[cell] + [cell if shared else None] * (len(runs) - 1) for cell, runs in pairs])
