"""One HTML file that needs nothing else, and can fetch nothing."""

import os
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from evalkit.errors import StoreError


@cache
def _templates() -> Environment:
    loader = PackageLoader("evalkit.sharing")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(**context)


def save(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write `content` so that a failure leaves an earlier file as it was."""
    target = Path(path).expanduser()
    partial = target.with_name(f".{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(target)
    except OSError as error:
        raise StoreError(f"{target} can't be written: {error.strerror}.") from None
    return target
