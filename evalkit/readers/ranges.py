"""A plain file of lines, cut into ranges that can be read apart."""

from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # helper processes import this module, and must not wait for polars
    from evalkit.readers.source import Source

RANGE_BYTES = 16 * 2**20


ByteRange = tuple[Path, int, int]  # a file, and where the range starts and stops


def ranges_of(source: "Source") -> list[ByteRange]:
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
    return [(path, start, stop) for start, stop in pairwise([*cuts, size]) if start < stop]


def read_range(part: ByteRange) -> bytes:
    path, start, stop = part
    with path.open("rb") as file:
        file.seek(start)
        return file.read(stop - start)
