"""The records of JSON text, each with its line."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

import msgspec

from evalkit.frames.literals import loads, well_formed
from evalkit.readers.streams import Block

Report = Callable[[int, str], None]

TOO_DEEP = "the record is nested deeper than Python's recursion limit (1,000 levels by default)"
_ARRAY = re.compile(rb"\s*\[")
_GAP = re.compile(r"[\s,\ufeff]*")
_SLIPS = {"```": "a code fence", "//": "a comment", "#": "a comment", "'": "a single quote"}
_SLIPS |= dict.fromkeys("]}", "a stray comma or bracket")
_decode = msgspec.json.Decoder().decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Record(NamedTuple):
    value: Any
    line: int


class Records(NamedTuple):
    """Many records as two columns, which is cheaper than many `Record`s."""

    values: list[Any]
    lines: Sequence[int]


def _problem(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if isinstance(error, json.JSONDecodeError):
        rest = error.doc[error.pos : error.pos + 3]
        cause = next(
            (cause for start, cause in _SLIPS.items() if rest.startswith(start)), error.msg
        )
        return f"this is not valid JSON ({cause.removesuffix(' at')} at column {error.colno})"
    if isinstance(error, UnicodeError):
        return "the bytes are not UTF-8 text; name the file's encoding, as in encoding='gbk'"
    return f"this is not valid JSON ({error})"


def from_lines(block: Block, broken: Report) -> Records:
    lines = BytesIO(block.data).readlines()  # several times faster than `split` on long lines
    return from_texts(lines, range(block.first_line, block.first_line + len(lines)), broken)


def from_texts(texts: Sequence[Any], lines: Sequence[int], broken: Report) -> Records:
    """The record in each piece of JSON, given as bytes or a view of them."""
    with suppress(ValueError, RecursionError):
        return Records(list(map(_decode, texts)), lines)
    values, kept = [], []
    for number, text in zip(lines, map(bytes, texts), strict=True):
        if text := text.strip().removeprefix(b"\xef\xbb\xbf").removesuffix(b","):
            try:
                values.append(loads(text))
                kept.append(number)
            except (ValueError, RecursionError) as error:
                broken(number, _problem(error))
    return Records(values, kept)


class Document:
    """The items of a top-level array, or else each top-level value.

    An array's items are decoded as they are asked for, so that few are objects at a time.
    """

    def __init__(self, data: bytes) -> None:
        self._faults: list[tuple[int, str]] = []
        self._items: list[msgspec.Raw] = []
        self._records = Records([], [])
        self._data = data
        try:
            if _ARRAY.match(data):
                self._items = _items(data)
            else:
                self._records = Records([_decode(data)], [1])
        except (ValueError, RecursionError):
            self._records = _leniently(data, lambda *fault: self._faults.append(fault))

    def head(self, count: int) -> list[Any]:
        if not self._items:
            return self._records.values[:count]
        return self._decoded(range(count), lambda line, problem: None).values

    def batches(self, size: int, broken: Report) -> Iterator[Records]:
        """Records that take about `size` bytes together."""
        for fault in self._faults:
            broken(*fault)
        if not self._items:
            yield self._records
            return
        step = max(size * len(self._items) // len(self._data), 1)
        for start in range(0, len(self._items), step):
            yield self._decoded(range(start, start + step), broken)

    def _decoded(self, places: range, broken: Report) -> Records:
        items = self._items[places.start : places.stop]
        return from_texts(items, _LateLines(lambda: self._lines, places[: len(items)]), broken)

    @cached_property
    def _lines(self) -> list[int]:
        data, lines = self._data, []
        line, counted, position = 1, 0, data.index(b"[") + 1
        for item in self._items:
            position = data.index(memoryview(item)[0], position)
            line += data.count(b"\n", counted, position)
            counted, position = position, position + len(item)
            lines.append(line)
        return lines


class _LateLines(Sequence[int]):
    """The lines on which some items of an array start, worked out only if one is asked for."""

    def __init__(self, of_all: Callable[[], list[int]], places: range) -> None:
        self._of_all, self._places = of_all, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: Any) -> Any:
        return self._of_all()[self._places[index]]

    def __iter__(self) -> Iterator[int]:
        return iter(self._of_all()[self._places.start : self._places.stop])


def _leniently(data: bytes, broken: Report) -> Records:
    """The slow way: it takes NaN and documents end to end, and finds the line of a fault."""
    values, lines = [], []
    line, counted, decode = 1, 0, json.JSONDecoder().raw_decode
    try:
        text, position, in_array = data.decode(), 0, False
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", counted, position)
            counted = position
            if text[position] == ("]" if in_array else "["):
                position, in_array = position + 1, not in_array
                continue
            value, position = decode(text, position)
            values.append(well_formed(value))
            lines.append(line)
        if in_array:
            broken(line, "the file ends inside its list, so it was cut short")
    except (ValueError, RecursionError) as error:
        if isinstance(error, UnicodeDecodeError):
            line = data.count(b"\n", 0, error.start) + 1
        broken(getattr(error, "lineno", line), f"{_problem(error)}, so nothing after it is read")
    return Records(values, lines)


def is_json(head: bytes, suffix: str) -> bool:
    if suffix in (".json", ".jsonl", ".ndjson"):
        return suffix != ".json" or bool(head.strip())  # no lines is how no rows are written
    return bool(re.match(rb'\s*(?:\{\s*["}]|\[\s*[][{])', head))


def is_lines(head: bytes, suffix: str) -> bool:
    """Whether JSON text has one record a line, rather than being one document."""
    first, *others = head.strip().splitlines() or [b""]
    if not others:
        return suffix != ".json" and (suffix in (".jsonl", ".ndjson") or first.startswith(b"{"))
    if _is_whole(first):
        return True
    # Either a document, or lines of which the first is broken.
    return not first.startswith(b"[") and any(
        line.startswith(b"{") and _is_whole(line) for line in others[:5]
    )


def _is_whole(line: bytes) -> bool:
    try:
        loads(line.strip().removesuffix(b","))
    except (ValueError, RecursionError):
        return False
    return True
