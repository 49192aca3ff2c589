"""Load scorers, agents or gate rules from a user's Python file."""

import importlib.util
import sys
import traceback
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.errors import ArgumentError, ReadError
from evalkit.secrets import redact

_REQUIRED: Any = object()


def load(reference: str | Path, *names: str, default: Any = _REQUIRED) -> Any:
    """The value that `FILE.py:name` names or, for a bare `FILE.py`, the first of `names` it has.

    Names match in either letter case. A file runs once however many values are taken from it.
    """
    file, chosen = split_reference(reference)
    if chosen:
        names, default = (chosen,), _REQUIRED
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ReadError(f"There is no Python file {file}.")
    namespace = vars(_import(path, path.stat().st_mtime_ns))
    for name in names:
        for spelling in (name, name.upper()):
            # `from evalkit import scorers` binds a module, which is never what is meant.
            if spelling in namespace and not isinstance(namespace[spelling], ModuleType):
                return namespace[spelling]
    if default is not _REQUIRED:
        return default
    raise ArgumentError(
        f"{file} defines no {' or '.join(f'`{name}`' for name in names)}. "
        f"Define it there, or name another variable as {file}:NAME."
    )


def split_reference(reference: str | Path) -> tuple[str, str | None]:
    file, _, name = str(reference).rpartition(":")
    return (file, name) if file and name.isidentifier() else (str(reference), None)


@cache
def _import(path: Path, modified: int) -> ModuleType:
    # The prefix keeps a file called json.py or scorers.py from replacing a real module.
    loader = SourceFileLoader(f"evalkit_user_{path.stem}", str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # as `python FILE` does, so it can import neighbours
    try:
        loader.exec_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise ReadError(redact(f"{place}: {type(error).__name__}: {error}")) from error
    return module
