"""Turn a user's values into the text that a trace holds. Nothing here raises."""

import inspect
import json
from contextlib import suppress
from typing import Any

import msgspec

from evalkit.models.reply import Reply
from evalkit.runs.observing import Yielded
from evalkit.secrets import redact


def _plain(value: Any) -> Any:
    for method in ("model_dump", "tolist", "to_dicts"):  # pydantic, numpy, polars
        if callable(convert := getattr(value, method, None)):
            return convert()
    return repr(value)


_encoder = msgspec.json.Encoder(enc_hook=_plain, order="deterministic")


def as_json(value: Any) -> str:
    with suppress(Exception):
        return _encoder.encode(value).decode()
    with suppress(Exception):  # keys of several types, or half a surrogate pair
        return _encodable(json.dumps(value, default=_plain, ensure_ascii=False, skipkeys=True))
    with suppress(Exception):  # a cycle
        return json.dumps(_encodable(repr(value)))
    return json.dumps(f"<{type(value).__name__}>")


def as_text(value: Any) -> str | None:
    """Text as it is, streamed text joined, and anything else as JSON."""
    if isinstance(value, Yielded) and all(isinstance(item, str) for item in value):
        value = "".join(value)
    elif isinstance(value, Yielded) and all(isinstance(item, bytes) for item in value):
        value = b"".join(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None:
        return None
    return _encodable(value) if isinstance(value, str) else as_json(value)


def snapshot(value: Any) -> Any:
    """A copy made of plain values, which the owner of `value` can no longer change."""
    if value is None or isinstance(value, str | bytes | Reply):
        return value
    if isinstance(value, Yielded):
        return Yielded(map(snapshot, value))
    return json.loads(as_json(value))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def describe(error: BaseException) -> str:
    message = ""
    with suppress(Exception):
        message = redact(_encodable(str(error)))
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # some built-in functions have none
        return inspect.signature(lambda *args, **kwargs: None)


def arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """A call's arguments by name, without `self`."""
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError:  # the call itself is about to fail, and is worth recording
        return {**({"args": args} if args else {}), **kwargs}
    named: dict[str, Any] = {}
    for name, value in bound.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named.update(value)
        elif name not in ("self", "cls"):
            named[name] = value
    return named


def main_input(named: dict[str, Any]) -> str | None:
    """A step's input: its only argument, or all of them as JSON."""
    if not named:
        return None
    return as_text(next(iter(named.values())) if len(named) == 1 else named)
