"""Finding hashes among hashes."""

import numpy as np
from numpy.typing import NDArray

from evalkit.stats.confusion import Codes

Hashes = NDArray[np.uint64]


def positions(wanted: Hashes, known: Hashes) -> Codes:
    """Where each of `wanted` is among `known`, or -1. Equal hashes get the same position.

    Hashes are spread evenly, so their bits serve as addresses: several times faster than a join.
    The few that share an address get another from their other bits.
    """
    if not len(known) or not len(wanted):
        return np.full(len(wanted), -1)
    last = np.uint64((2 << len(known).bit_length()) - 1)
    homes, order = (known & last).view(np.int64), np.arange(len(known), dtype=np.int32)
    table = np.full(int(last) + 1, -1, np.int32)
    table[homes] = order
    found = table[(wanted & last).view(np.int64)].astype(np.intp)
    others = np.flatnonzero((known[found] != wanted) & (found >= 0))
    displaced = np.flatnonzero(table[homes] != order)
    again = positions(_turned(wanted[others]), _turned(known[displaced]))
    found[others] = np.append(displaced, -1)[again]
    return found


def numbered(hashes: Hashes) -> Codes:
    """Equal hashes as equal integers, from 0 up with none left out."""
    found = positions(hashes, hashes)
    return np.asarray(np.cumsum(found == np.arange(len(found)))[found] - 1)


def _turned(hashes: Hashes) -> Hashes:
    return (hashes >> np.uint64(23)) | (hashes << np.uint64(41))
