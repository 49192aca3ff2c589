"""Giving a table's columns evalkit's names: `columns=`, then the usual names."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError, ReadError
from evalkit.frames.lists import Cells, python_values
from evalkit.frames.literals import parse_nested
from evalkit.readers.flat import is_ours
from evalkit.readers.names import (
    KNOWN_NAMES,
    TRACE_NAMES,
    Aliases,
    AmbiguousColumnError,
    find_column,
    plain_name,
    recognise,
)
from evalkit.readers.source import Source
from evalkit.readers.table import Table, first_value, values

Columns: TypeAlias = Mapping[str, str | Sequence[str] | None]

FILE_NAME = "__file__"  # stands for the file's name, without its folder and extensions
_JOINED_BY = {"retrievalcontext": "|", "goldanswers": " | ", "answers": " | "}


def check_columns(columns: Columns | None, aliases: Aliases) -> Columns:
    if not isinstance(columns, Mapping | None):
        raise ArgumentError("`columns` must be a dict, as in columns={'output': 'reply'}.")
    for ours, theirs in (columns or {}).items():
        paths = theirs if isinstance(theirs, list | tuple) else [] if theirs is None else [theirs]
        if not all(isinstance(path, str) for path in paths):
            raise ArgumentError(f"`columns` must give {ours!r} a column's name, not {theirs!r}.")
        if ours not in aliases and not any("." in path or path == FILE_NAME for path in paths):
            raise ArgumentError(
                f"`columns` maps evalkit's name to yours, and {ours!r} is none of evalkit's: "
                f"{', '.join(aliases)}."
            )
    return columns or {}


class Renamer:
    """Renames the tables of one source, whose records need not all have the same keys."""

    def __init__(self, source: Source, columns: Columns, aliases: Aliases) -> None:
        self.source, self.columns, self.aliases = source, columns, aliases
        self.doubts: list[AmbiguousColumnError] = []
        self.origins: dict[str, str] = {}  # their name for each of ours
        self._seen: dict[str, None] = {}
        self._unfit: set[str] = set()
        self._reached: set[str] = set()
        self._first_names: dict[str, str] = {}  # by meaning
        self._distinct: set[str] = set()

    def rename(self, table: Table) -> Table:
        if not is_ours(table.columns):
            table = self._respelled(table)
        fresh = [name for name in table.columns if name not in self._seen]
        self._unfit |= {name for name in fresh if _is_namesake(name, table.columns[name])}
        self._seen |= dict.fromkeys(fresh)
        picked, moved = self._asked_for(table)
        free = [name for name in self._seen if name not in moved and name not in self._unfit]
        found, self.doubts = recognise(free, self.aliases, self.columns, self.source.name)
        for ours, theirs in found.items():
            if theirs in table.columns:
                picked[ours] = _split(theirs, table.columns[theirs], table.untyped)
        self.origins |= found
        moved |= set(found.values())
        for name, cells in table.columns.items():
            if name not in moved:
                kept = f"{name}_original" if name in self.aliases else name
                while kept in picked:
                    kept += "_original"
                picked[kept] = cells
        return replace(table, columns=picked)

    def finish(self) -> None:
        """Refuse a name in `columns=` that no record had."""
        for path in self._paths():
            if path not in self._reached and self._seen:
                raise ReadError(f"{self.source.name} has no {path!r}. {self.listing()}")

    def listing(self) -> str:
        return f"Its columns are: {', '.join(name[:60] for name in list(self._seen)[:60])}."

    def _respelled(self, table: Table) -> Table:
        """Make one column of names that mean the same, as long as no record has two of them."""
        columns = dict(table.columns)
        for name, cells in table.columns.items():
            meaning = self._meanings.get(plain_name(name))
            first = self._first_names.setdefault(meaning, name) if meaning else name
            if first == name or name in self._distinct:
                continue
            if first in columns:
                both = (values(_split(n, columns[n], table.untyped)) for n in (first, name))
                pairs = list(zip(*both, strict=True))
                if any(one is not None and other is not None for one, other in pairs):
                    self._distinct.add(name)
                    continue
                cells = [other if one is None else one for one, other in pairs]
            columns[first] = cells
            del columns[name]
        return replace(table, columns=columns)

    @cached_property
    def _meanings(self) -> dict[str, str]:
        meanings = {name: name for name in KNOWN_NAMES}
        for ours, theirs in self.aliases.items():
            if ours not in self.columns:
                meanings |= dict.fromkeys(theirs.split("/")[0].split(), plain_name(ours))
        asked = [plain_name(path) for path in self._paths()]
        return meanings | {name: f"asked {name}" for name in asked}

    def _paths(self) -> list[str]:
        listed = ([each] if isinstance(each, str) else each or () for each in self.columns.values())
        return list(chain.from_iterable(listed))

    def _asked_for(self, table: Table) -> tuple[dict[str, Cells], set[str]]:
        picked: dict[str, Cells] = {}
        moved = set()
        for ours, theirs in self.columns.items():
            paths = [theirs] if isinstance(theirs, str) else theirs or []
            moved |= {name for path in paths if (name := find_column(path, self._seen))}
            cells = [self._follow(path, table) for path in paths]
            if isinstance(theirs, str):
                picked[ours], self.origins[ours] = cells[0], theirs
            elif cells and ours == "label":
                picked[ours] = list(zip(*map(values, cells), strict=True))
            elif cells:
                rows = zip(*map(values, cells), strict=True)
                picked[ours] = [[v for v in row if v not in (None, "")] or None for row in rows]
        return picked, moved

    def _follow(self, path: str, table: Table) -> Cells:
        """The cells at a column's name, or at a dotted path below one."""
        keys = path.split(".")
        if path == FILE_NAME and self.source.path:
            self._reached.add(path)
            return [self.source.path.name.removesuffix(".gz").rsplit(".", 1)[0]] * table.height
        for depth in range(len(keys), 0, -1):
            if name := find_column(".".join(keys[:depth]), table.columns):
                cells = table.columns[name]
                if depth < len(keys):
                    cells = [_dig(value, keys[depth:]) for value in python_values(cells)]
                if depth == len(keys) or first_value(cells) is not None or not table.height:
                    self._reached.add(path)
                return cells
        return [None] * table.height


def _is_namesake(name: str, cells: Cells) -> bool:
    """Whether a column named like messages or tool calls holds prose, ids or counts instead."""
    if isinstance(cells, pl.Series) and cells.dtype.is_nested():
        return False
    if plain_name(name) in ("toolcalls", *TRACE_NAMES["tool_calls"].split()):
        return str(first_value(cells)).strip().removesuffix(".0").isdecimal()
    if plain_name(name) not in TRACE_NAMES["messages"].split():
        return False
    cell = first_value(cells)
    return isinstance(cell, int) or (isinstance(cell, str) and cell.lstrip()[:1] not in "[{")


def _dig(value: Any, keys: list[str]) -> Any:
    for at, key in enumerate(keys):
        if isinstance(value, str):
            with suppress(ValueError):
                value = parse_nested(value)
        if isinstance(value, dict):
            if (dotted := ".".join(keys[at:])) in value:
                return value[dotted]
            value = value.get(key)
        elif not isinstance(value, list):
            return None
        elif key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        else:
            found = [item for each in value if (item := _dig(each, keys[at:])) is not None]
            return None if value and not found else found
    return value


def _split(name: str, cells: Cells, untyped: Collection[str]) -> Cells:
    """Undo the joining of lists that some tools do when they write CSV."""
    mark = _JOINED_BY.get(plain_name(name))
    if mark and name in untyped and isinstance(cells, pl.Series):
        return cells if cells.str.contains(r"""^\s*\[\s*['"\]]""").any() else cells.str.split(mark)
    return cells
