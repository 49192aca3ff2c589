"""Writing a file so that a failure leaves an earlier one as it was."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalkit.errors import StoreError


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def save(path: str | os.PathLike[str], content: bytes) -> Path:
    target = Path(path).expanduser()
    try:
        with replacing(target) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise StoreError(f"{target} can't be written: {error.strerror}.") from None
    return target
