"""Every evalkit name and argument in docs/names.md exists."""

import inspect
import re
from functools import reduce
from pathlib import Path

import evalkit as ek

PAGE = (Path(__file__).parents[2] / "docs" / "names.md").read_text("utf-8")
MODULES = {"ek": ek, "s": ek.scorers, "checks": ek.checks, "gates": ek.gates}
CALLS = re.findall(r"`@?(ek|s|checks|gates)\.([\w.]+)(?:\(([^`]*)\))?`", PAGE)


def test_the_names_and_their_keywords_exist():
    assert len(CALLS) == len(re.findall(r"`@?(?:ek|s|checks|gates)\.", PAGE))
    for module, name, arguments in CALLS:
        found = reduce(getattr, name.split("."), MODULES[module])
        parameters = inspect.signature(found).parameters
        assert set(re.findall(r"(\w+)=", arguments)) <= set(parameters), name


def test_every_check_is_listed():
    assert {name for module, name, _ in CALLS if module == "checks"} == set(ek.checks.__all__)
