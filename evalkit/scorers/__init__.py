"""Rules, judges and the ways to combine them. Judges are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalkit.scorers.judges import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not name.startswith("_") and name != "judges":
        judges = import_module("evalkit.scorers.judges")
        if name in judges.__all__:
            return getattr(judges, name)
    raise AttributeError(f"module 'evalkit.scorers' has no attribute {name!r}")
