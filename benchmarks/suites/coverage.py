"""How often each interval covers the truth and each guarantee is broken, by simulation."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module

from benchmarks import simulations
from benchmarks.harness import Row

REPETITIONS = 1000


def measure() -> Iterator[Row]:
    for found in pkgutil.iter_modules(simulations.__path__):
        module = import_module(f"{simulations.__name__}.{found.name}")
        if hasattr(module, "simulate"):
            yield from module.simulate(REPETITIONS)
