"""What a format is, and which one a source is in."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.readers.flat import is_export, read_table
from evalkit.readers.source import SHAPE_ERRORS, Source
from evalkit.readers.table import Table

# One trace or score as a dict, or many at once. Columns may have users' names.
Batch: TypeAlias = dict[str, Any] | list[dict[str, Any]] | pl.DataFrame | Table


@dataclass(frozen=True)
class Format:
    """One way of saving traces.

    `detect` looks at a source's content, and `read` yields its traces. `scores` yields the
    scores that it carries, each with a `trace_id` or the `trace` itself. `read_together` stands
    in for `read` when traces may straddle the files of a folder. Formats with a higher
    `priority` are asked first. `named_table` spots a flat table whose cells are in this format,
    for when the user names the format.
    """

    name: str
    detect: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Batch]]
    scores: Callable[[Source], Iterable[Batch]] | None = None
    priority: int = 0
    read_together: Callable[[list[Source]], Iterable[Batch]] | None = None
    named_table: Callable[[Source], bool] | None = None


TABLE = Format("table", lambda source: True, read_table)
_TABLE_NAMES = ("ragas", "deepeval")
_registered: dict[str, Format] = {}


def register_format(
    name: str,
    *,
    detect: Callable[[Source], bool],
    read: Callable[[Source], Iterable[Batch]],
    scores: Callable[[Source], Iterable[Batch]] | None = None,
) -> None:
    """Teach the readers a format of your own, which is tried before the built-in ones.

    Each function takes a source, whose `peek()` gives its first records and whose `records()`
    gives all of them. `read` yields a dict of traces columns for each trace.
    """
    if not (callable(detect) and callable(read)):
        raise ArgumentError("`detect` and `read` must be functions that take a source.")
    _registered[name] = Format(name, detect, read, scores)


@cache
def _built_in() -> list[Format]:
    package = import_module("evalkit.readers.frameworks")
    found = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    modules = [import_module(module.name) for module in found]
    formats = [module.FORMAT for module in modules if hasattr(module, "FORMAT")]
    return sorted(formats, key=lambda format: -format.priority)


def choose_format(source: Source, name: str | None = None) -> Format:
    """The format called `name`, or else the first that recognises `source`."""
    formats = [*reversed(_registered.values()), *_built_in(), TABLE]
    if name is None and is_export(source):
        return TABLE
    if name is None:
        return next(format for format in formats if _recognises(format, source))
    for format in formats:
        if format.name == name:
            return TABLE if format.named_table and format.named_table(source) else format
    if name in _TABLE_NAMES:
        return TABLE
    names = ", ".join(sorted([*(format.name for format in formats), *_TABLE_NAMES]))
    raise ArgumentError(f"`format` must be one of {names}; not {name!r}.")


def _recognises(format: Format, source: Source) -> bool:
    try:
        return format.detect(source)
    except SHAPE_ERRORS:  # the records of some other format
        return False
