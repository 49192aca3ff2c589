"""Loosely typed JSON values as text, numbers, lists and objects. None of these raises."""

import dataclasses
import math
from datetime import datetime
from functools import lru_cache
from typing import Any

import msgspec

Record = dict[str, Any]

_NOTHING: Record = {}
_NAIVE_EPOCH = datetime(1970, 1, 1)
_LARGEST_COUNT = 2**48  # sums of these stay within 64 bits


def plain(value: Any) -> Any:
    """An SDK's object as a dict or a list; anything else as it is."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.tolist() if hasattr(value, "tolist") else value


def _encodable(value: Any) -> Any:
    converted = plain(value)
    return str(value) if converted is value else converted


_encode = msgspec.json.Encoder(enc_hook=_encodable).encode
_decode = msgspec.json.Decoder().decode


def text(value: Any) -> str | None:
    """Text as it is, and any other value as JSON."""
    if value is None or type(value) is str:
        return value
    try:
        return str(value) if isinstance(value, str) else _encode(value).decode()
    except (TypeError, ValueError):  # a key or a character that JSON can't hold
        return repr(value)


def decoded(value: Any) -> Any:
    """The object or list that `value` spells in JSON, once or twice over; otherwise `value`."""
    if type(value) is not str or not value or value[0] not in '{["':
        return value
    try:
        inner = _decode(value)
        return decoded(inner) if type(inner) is str else inner
    except (ValueError, RecursionError):
        return value


def mapping(value: Any) -> Record:
    """`value` if it is an object, else an empty one, which must not be changed."""
    return value if type(value) is dict else _NOTHING


def objects(value: Any) -> list[Record]:
    """The objects in a list."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


def first(record: Record, *keys: str) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value < _LARGEST_COUNT else None
    value = number(value)
    return int(value) if value is not None and 0 <= value < _LARGEST_COUNT else None


def plus(total: Any, amount: Any) -> Any:
    """A sum that stays unknown until something is known."""
    return total if amount is None else amount if total is None else total + amount


def microseconds(value: Any) -> int | None:
    """Microseconds since 1970, from ISO text, a datetime, or an epoch in any usual unit."""
    if value is None:
        return None
    if type(value) is str and "-" in value:
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, datetime):
        seconds = value.timestamp() if value.tzinfo else (value - _NAIVE_EPOCH).total_seconds()
        return round(seconds * 1e6)
    epoch = number(value)
    if epoch is None or not 0 < epoch < 1e20:
        return None
    scale = 1e-3 if epoch > 1e17 else 1 if epoch > 1e14 else 1e3 if epoch > 1e11 else 1e6
    return round(epoch * scale)


@lru_cache(maxsize=1024)
def camel_case(name: str) -> str:
    head, *rest = name.split("_")
    return head + "".join(word.capitalize() for word in rest)
