"""The parts of a wasmagent event that a trace needs. The decoder skips the rest unparsed."""

from collections.abc import Callable
from io import BytesIO
from typing import Any, TypeVar

import msgspec
import polars as pl

from evalkit.frames.literals import loads

T = TypeVar("T")

BLOCK_BYTES = 2**17  # small enough for what is decoded to stay in the processor's cache
NULL = msgspec.Raw(b"null")


class Data(msgspec.Struct, rename="camel", gc=False):
    """The fields of every kind of event, in the order in which they are usually written."""

    model_id: Any = None
    input_tokens: int | float | None = None
    output_tokens: int | float | None = None
    tool_name: Any = None
    call_id: str | int | None = None
    args: msgspec.Raw = NULL
    output: msgspec.Raw = NULL
    error: Any = None
    cache_read_tokens: int | float | None = None
    estimated_usd: float | None = None
    answer: msgspec.Raw = NULL
    task: Any = None
    agent_config: Any = None


NO_DATA = Data()


class Event(msgspec.Struct, rename="camel", gc=False, kw_only=True):
    trace_id: str | int | None = None
    parent_trace_id: str | int | None = None
    timestamp_ms: float | None = None
    event: str
    data: Data | None = None


_encode = msgspec.json.Encoder(enc_hook=str).encode
decode_event = msgspec.json.Decoder(Event).decode


def is_event(value: Any) -> bool:
    """Whether `value` is an event, bare or in the wrapper that a tap or a replay adds."""
    if isinstance(value, dict) and isinstance(value.get("event"), dict):
        value = value["event"]
    return (
        isinstance(value, dict)
        and isinstance(value.get("event"), str)
        and ("channel" in value or ("traceId" in value and "data" in value))
    )


def to_event(value: Any) -> Event:
    """An event from its dict, its wrapper or its JSON text. Raises ValueError."""
    if isinstance(value, str):
        value = loads(value)
    if isinstance(value, dict) and isinstance(value.get("event"), dict):
        value = value["event"]
    return decode_event(_encode(value))


def decode_lines(decode: Callable[[bytes], T], data: bytes) -> list[T] | None:
    """Each line decoded, or None if one needs the slower way, which can say what is wrong."""
    try:
        pl.Series([data]).cast(pl.String)  # the decoder doesn't check that skipped text is UTF-8
        return list(map(decode, BytesIO(data)))
    except (ValueError, RecursionError, pl.exceptions.PolarsError):
        return None
