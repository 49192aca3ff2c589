"""The `judge` marker: tests that call a model are skipped unless they are switched on.

pytest loads this wherever evalkit is installed, so it imports nothing else of the package.
"""

import os

import pytest

_SWITCH = "EVALKIT_RUN_JUDGES"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("evalkit").addoption(
        "--run-judges",
        action="store_true",
        help=f"run the tests marked `judge`, which call a model (or set {_SWITCH}=1)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "judge: calls a model, so runs only with --run-judges")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    switch = os.environ.get(_SWITCH, "").strip().lower()
    if config.getoption("--run-judges") or switch in ("1", "true", "yes", "on"):
        return
    skip = pytest.mark.skip(reason=f"calls a judge: pass --run-judges or set {_SWITCH}=1")
    for item in items:
        if item.get_closest_marker("judge"):
            item.add_marker(skip)
