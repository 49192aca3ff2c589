"""The fast way through lines that each hold a row with an `events` list."""

from collections.abc import Callable
from io import BytesIO
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from evalkit.readers.events.event import NULL, Event
from evalkit.readers.events.gathering import Gathered, encode_lines
from evalkit.readers.ranges import ByteRange, read_range

_ROWS_AT_ONCE = 24  # few enough for what is decoded to stay in the processor's cache
_MAX_KEYS = 200
_keys_of = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Rows(NamedTuple):
    height: int
    own: dict[str, bytearray]  # the rows' other keys, as lines of JSON
    runs: Gathered


def gather_range(part: ByteRange) -> Rows | None:
    return gather(read_range(part))


def gather(data: bytes) -> Rows | None:
    """None if any line needs the general way, which can also say what is wrong with it."""
    height, own, runs = 0, dict[str, bytearray](), Gathered()
    decode, file = _decoder([]), BytesIO(data)
    try:
        while lines := list(islice(file, _ROWS_AT_ONCE)):
            try:
                rows = list(map(decode, lines))
            except msgspec.ValidationError:  # most likely a key that hasn't been seen yet
                for key in (key for line in lines for key in _keys_of(line) if key != "events"):
                    if len(own) < _MAX_KEYS and key not in own:
                        own[key] = bytearray(b"null\n" * height)
                decode = _decoder(list(own))
                rows = list(map(decode, lines))
            for at, cells in enumerate(own.values()):
                cells += encode_lines(map(attrgetter(f"column_{at}"), rows))
            runs.add([row.events for row in rows])
            height += len(rows)
            del rows
    except (ValueError, RecursionError):
        return None
    return Rows(height, own, runs)


def _decoder(keys: list[str]) -> Callable[[bytes], Any]:
    names = {f"column_{at}": key for at, key in enumerate(keys)}
    row = msgspec.defstruct(
        "Row",
        [*((name, msgspec.Raw, NULL) for name in names), ("events", list[Event])],
        rename=names,
        forbid_unknown_fields=True,
        kw_only=True,
        gc=False,
    )
    return msgspec.json.Decoder(row, strict=False).decode
