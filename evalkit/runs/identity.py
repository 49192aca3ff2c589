"""A fingerprint of an agent, so that a resumed run doesn't mix two versions of it.

It is narrower than a scorer's, since an agent holds clients, indexes and counters, and a
fingerprint that moved with those would let no run resume.
"""

import dataclasses
import functools
import inspect
import re
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from numbers import Real
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from evalkit.models.fingerprint import fingerprint, is_library, own_methods
from evalkit.models.model import Model
from evalkit.models.source import read_source
from evalkit.runs.recording import name_of

# Replacing a refused key is a reason to resume.
_CREDENTIAL = re.compile(r"(api_?key|(^|_)(key|token)|secret|password|authorization)$", re.I)
_CLOCK_READING = 1e9  # such as STARTED = time.time()
_MAX_ITEMS = 1000  # anything longer is data rather than settings
_MAX_DEPTH = 40
_CONSTRUCTORS = ("__init__", "__post_init__")


def agent_version(agent: Any) -> str:
    # Only a whole pass shows what is state: one function may read what another writes.
    scout = _Walk(set())
    scout.describe(agent)
    return fingerprint(_Walk(scout.written).describe(agent))


class _Walk:
    """The user's code that an agent reaches, and the plain values which that code names."""

    def __init__(self, state: set[str]) -> None:
        self.written: set[str] = set()
        self._state = state
        self._seen: dict[int, Any] = {}  # the objects too, or their ids could be used again

    def describe(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, float) and value > _CLOCK_READING:
            return None
        if value is None or isinstance(value, str | Real | Enum | PurePath):
            return value
        if isinstance(value, Model):
            return value.version
        if id(value) in self._seen or depth > _MAX_DEPTH:
            return None
        if not isinstance(value, tuple):  # whether equal tuples are one object is up to Python
            self._seen[id(value)] = value
        if isinstance(value, dict | list | tuple | set | frozenset) and len(value) > _MAX_ITEMS:
            return None
        if isinstance(value, dict):
            named = [item for item in [*value.items()] if not _CREDENTIAL.search(str(item[0]))]
            parts = sorted(named, key=lambda item: str(item[0]))
        elif isinstance(value, set | frozenset):
            parts = sorted(value, key=str)
        else:
            parts = [*value] if isinstance(value, list | tuple) else self._parts(value)
        return [self.describe(part, depth + 1) for part in parts]

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, FunctionType) and not is_library(value.__code__.co_filename):
            return self._function(value)
        if isinstance(value, ModuleType):
            return []
        attributes = dict(getattr(value, "__dict__", ()))
        if "__wrapped__" in attributes:
            return [attributes["__wrapped__"]]
        if inspect.isroutine(value):
            return [name_of(value)]
        cls = value if isinstance(value, type) else type(value)
        methods = own_methods(cls)
        if not isinstance(value, type) and hasattr(cls, "model_fields_set"):  # pydantic
            attributes = {name: attributes.get(name) for name in value.model_fields_set}
        elif dataclasses.is_dataclass(cls) and value is not cls:
            attributes = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(cls)}
        elif methods or _is_own(inspect.getmodule(cls)):
            attributes = {**vars(cls), **attributes}
        elif cls not in (Namespace, SimpleNamespace):
            return [cls.__name__]
        public = {name: item for name, item in attributes.items() if not name.startswith("__")}
        return [methods, self._settings(public, "self.")]

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        source = read_source(code)
        self.written |= source.written if code.co_name not in _CONSTRUCTORS else set()
        named = {name: function.__globals__.get(name) for name in source.globals_read}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                named[name] = cell.cell_contents
        for module in filter(_is_own, [*named.values()]):  # as in `config.TEMPERATURE`
            named |= {f".{n}": vars(module)[n] for n in _names(code) if n in vars(module)}
        logic = fingerprint(source.logic)
        return [logic, function.__defaults__, function.__kwdefaults__, self._settings(named)]

    def _settings(self, named: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        return {
            name: value
            for name, value in named.items()
            if prefix + name.lstrip(".") not in self._state or isinstance(value, FunctionType)
        }


def _is_own(module: Any) -> bool:
    if not isinstance(module, ModuleType):
        return False
    file = vars(module).get("__file__")
    return not is_library(file) if file else module.__name__ == "__main__"


def _names(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _names(c)]
    return [*code.co_names, *inner]
