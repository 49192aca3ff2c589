"""A short digest of settings that is the same in every process and Python version."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(_plain(value)).encode()).hexdigest()[:12]


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return sorted(([_plain(k), _plain(v)] for k, v in value.items()), key=json.dumps)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return getattr(value, "version", type(value).__qualname__)
