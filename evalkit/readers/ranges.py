"""A plain file of lines, cut into ranges that can be read apart."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from evalkit.readers.source import Source
from evalkit.readers.streams import Block, count_lines

RANGE_BYTES = 16 * 2**20


class ByteRange(NamedTuple):
    path: Path
    start: int
    stop: int


def ranges_of(source: Source) -> list[ByteRange]:
    """None at all if the file needs decoding first, or has lines as long as a range."""
    if source.path is None or source.options.encoding:
        return []
    size, cuts = source.path.stat().st_size, [0]
    with source.path.open("rb") as file:
        if file.read(1) != b"{":  # compressed, or with a byte-order mark
            return []
        while cuts[-1] + RANGE_BYTES < size:
            file.seek(cuts[-1] + RANGE_BYTES)
            if len(file.readline(RANGE_BYTES)) == RANGE_BYTES:
                return []
            cuts.append(file.tell())
    path = source.path.absolute()
    return [ByteRange(path, start, stop) for start, stop in pairwise([*cuts, size]) if start < stop]


class Blocks:
    """The blocks of a range, and the number of its lines."""

    def __init__(self, part: ByteRange, size: int, first_line: int) -> None:
        self._first_line, self._lines = first_line, 0
        self._blocks = self._read(part, size)

    def __iter__(self) -> Iterator[Block]:
        return self._blocks

    def total_lines(self) -> int:
        for _ in self._blocks:  # whatever a fault left unread
            pass
        return self._lines

    def _read(self, part: ByteRange, size: int) -> Iterator[Block]:
        with part.path.open("rb") as file:
            file.seek(part.start)
            while data := file.read(min(size, part.stop - file.tell())):
                data += file.readline(part.stop - file.tell())
                block = Block(data, self._first_line + self._lines)
                self._lines += count_lines(data)
                yield block
