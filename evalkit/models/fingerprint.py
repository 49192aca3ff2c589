"""A short digest of settings that is the same in every process and Python version.

A user's function counts by its source and by the values and helpers that it refers to. What it
writes to, such as a list of calls or a cache, is running state and is left out.
"""

import dataclasses
import hashlib
import inspect
import json
import re
import sysconfig
from collections.abc import Mapping, Set
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import cache, partial
from numbers import Number
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import polars as pl

from evalkit.frames.boundary import is_pandas
from evalkit.models.source import read_source

_CREDENTIAL = re.compile(r"api_?key$", re.IGNORECASE)


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(_plain(value, ())).encode()).hexdigest()[:12]


def _plain(value: Any, within: tuple[int, ...]) -> Any:
    """`value` as JSON data. `within` holds the objects being described, to stop at a cycle."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in within:
        return "itself"
    plain = partial(_plain, within=(*within, id(value)))
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        pairs = [plain(pair) for pair in value.items() if not _CREDENTIAL.search(str(pair[0]))]
        return sorted(pairs, key=json.dumps)
    if isinstance(value, Set):
        return sorted(map(plain, value), key=json.dumps)
    if isinstance(value, bytes | Number | date | time | timedelta | PurePath | range):
        return str(value)
    return plain(_essence(value))


def _essence(value: Any) -> Any:
    """The simpler values that stand for an object."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, type):
        return _class(value)
    if isinstance(value, FunctionType) and not is_library(value.__code__.co_filename):
        return _function(value)
    if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
        return value.__wrapped__
    if inspect.isroutine(value):
        return getattr(value, "__qualname__", value.__name__)
    if isinstance(value, pl.Expr):
        return value.meta.serialize(format="json")
    if isinstance(value, pl.DataFrame):
        return value.write_json()
    if is_pandas(value):
        return value.to_csv()
    if isinstance(value, pl.Series):
        return value.to_list()
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if type(value).__name__ == "Pattern":
        return [value.pattern, value.flags]
    if any(base.__module__.startswith("evalkit.") for base in type(value).__mro__):
        for attribute in ("version", "fingerprint"):
            if hasattr(value, attribute):
                return getattr(value, attribute)
    return _instance(value)


def _function(function: FunctionType) -> Any:
    source = read_source(function.__code__)
    values = {n: function.__globals__[n] for n in source.globals_read if n in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    settings = {n: v for n, v in values.items() if n not in source.written}
    return [source.logic, function.__defaults__, function.__kwdefaults__, settings]


def _class(cls: Any) -> Any:
    if hasattr(cls, "model_json_schema") and cls.__module__ != "pydantic.main":
        with suppress(Exception):  # a model may hold types that have no JSON schema
            return cls.model_json_schema()
    constants = {
        name: value
        for name, value in vars(cls).items()
        if not name.startswith("_") and isinstance(value, str | int | float | tuple | list | dict)
    }
    methods = own_methods(cls)
    return [cls.__name__, methods, constants if methods else None]


def own_methods(cls: type) -> dict[str, FunctionType]:
    members = {name: item for base in cls.__mro__[::-1] for name, item in vars(base).items()}
    functions = {name: getattr(item, "__func__", item) for name, item in members.items()}
    return {
        name: function
        for name, function in functions.items()
        if isinstance(function, FunctionType)
        and not name.startswith("__annotate")  # written by newer Pythons
        and function.__code__.co_filename != "<string>"  # written by @dataclass
        and not is_library(function.__code__.co_filename)
    }


def _instance(value: Any) -> Any:
    methods = own_methods(type(value))
    if dataclasses.is_dataclass(value):
        state = {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    elif methods or hasattr(value, "model_fields_set"):
        state = dict(getattr(value, "__dict__", {}))
    else:  # a library's object: its public options, but not its connections, locks and caches
        state = {
            name: item
            for name, item in getattr(value, "__dict__", {}).items()
            if not name.startswith("_")
            and (
                isinstance(item, str | int | float | tuple | list | dict) or hasattr(item, "shape")
            )
        }
        if checkpoints := _checkpoints(value):
            state |= {"checkpoints": checkpoints, "training": None}  # the first use turns it off
    written = {
        name.removeprefix("self.")
        for method, function in methods.items()
        if method not in ("__init__", "__post_init__")
        for name in read_source(function.__code__).written
    }
    return [type(value), {n: v for n, v in state.items() if n not in written}]


def _checkpoints(value: Any) -> list[str]:
    """The Hugging Face models in a pipeline or an encoder, whose options don't name them."""
    network = getattr(value, "__dict__", {}).get("model", value)
    layers = network.modules() if hasattr(type(network), "named_modules") else ()
    return sorted({str(vars(layer).get("name_or_path") or "") for layer in layers} - {""})


@cache
def is_library(filename: str) -> bool:
    homes = [Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]]
    path = Path(filename)
    return (
        filename.startswith("<frozen")
        or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(path.is_relative_to(home) for home in homes)
    )
