"""A fingerprint of an agent, so that a resumed run doesn't mix two versions of it."""

import functools
import inspect
from types import CodeType
from typing import Any

from evalkit.models.model import Model
from evalkit.runs.cases import digest
from evalkit.runs.recording import name_of


def agent_version(agent: Any) -> str:
    return digest(_identity(agent, set()))


def _identity(agent: Any, seen: set[int]) -> Any:
    """An agent's code, with the prompts, models and neighbouring functions that it names.

    Lists, dicts and counters are left out: they are state, and change as the agent runs.
    """
    if isinstance(agent, str):
        return ascii(agent)
    if isinstance(agent, Model):
        return agent.version
    if id(agent) in seen or not callable(agent) or isinstance(agent, type):
        return None
    seen.add(id(agent))
    agent = inspect.unwrap(agent)
    if isinstance(agent, functools.partial):
        preset = [*agent.args, *agent.keywords.values()]
        settings = [v if isinstance(v, int | float) else _identity(v, seen) for v in preset]
        return [_identity(agent.func, seen), settings]
    if not inspect.isfunction(agent):
        owner = getattr(agent, "__self__", agent)
        method = getattr(agent, "__func__", type(agent).__call__)
        models = [v for v in getattr(owner, "__dict__", {}).values() if isinstance(v, Model)]
        code = _identity(method, seen) if inspect.isfunction(method) else name_of(agent)
        return [code, [model.version for model in models]]
    named = [agent.__globals__.get(name) for name in _names(agent.__code__)]
    named += [*inspect.getclosurevars(agent).nonlocals.values(), *(agent.__defaults__ or ())]
    own = [
        value
        for value in named
        if isinstance(value, str | Model)
        or (inspect.isfunction(value) and value.__module__ == agent.__module__)
    ]
    return [_code(agent.__code__), [_identity(value, seen) for value in own]]


def _names(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _names(c)]
    return [*code.co_names, *inner]


def _code(value: Any) -> Any:
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [_code(c) for c in value.co_consts]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
