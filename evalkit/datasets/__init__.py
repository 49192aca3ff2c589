"""Example data: one set that ships with evalkit, and two public ones."""

from evalkit.datasets.bundled import support
from evalkit.datasets.dataset import Dataset
from evalkit.datasets.public import nq301, tau_bench_airline
from evalkit.errors import ArgumentError

__all__ = ["Dataset", "load"]

_LOADERS = {"support": support, "nq301": nq301, "tau-bench-airline": tau_bench_airline}


def load(name: str) -> Dataset:
    """Load `"support"`, `"nq301"` or `"tau-bench-airline"`, with its traces, scores and labels.

    `"support"` needs no network. The others are downloaded once into evalkit's cache, or read
    from the folder that `EVALKIT_DATA` names.
    """
    if name not in _LOADERS:
        raise ArgumentError(f"`name` must be one of {', '.join(_LOADERS)}; not {name!r}.")
    return _LOADERS[name]()
