"""A user's function as a model: calling it, and telling one function from another."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from types import CodeType
from typing import Any

from evalkit.errors import ModelError
from evalkit.models.loop import run_on
from evalkit.models.reply import BadInput, CallFailed


async def call_function(
    function: Callable[..., Any], argument: Any, home: asyncio.AbstractEventLoop
) -> Any:
    """Call an async function on its caller's loop, `home`, and a plain one in a thread."""

    async def awaited(result: Any) -> Any:
        return await result

    try:
        if inspect.iscoroutinefunction(function):
            return await run_on(home, function(argument))
        result = await _in_thread(function, argument)
        return await run_on(home, awaited(result)) if inspect.isawaitable(result) else result
    except (ModelError, CallFailed):
        raise
    except Exception as error:
        raise BadInput(f"The model's function raised {type(error).__name__}: {error}") from None


async def _in_thread(function: Callable[..., Any], argument: Any) -> Any:
    # A daemon of its own: in a pool, a call that hangs would hold a worker and block the exit.
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(argument))
            except Exception as error:
                future.set_exception(error)
            except BaseException as stop:
                future.set_exception(ModelError(f"The model's function raised {stop!r}."))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)


def function_name(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def describe_function(value: Any, depth: int = 3) -> Any:
    """What shapes a function's results: its source, and the constants and functions it uses.

    Lists, dicts and other things that change as it runs are left out.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if depth < 0:
        return None
    inner = functools.partial(describe_function, depth=depth - 1)
    if isinstance(value, tuple):
        return [inner(item) for item in value]
    if isinstance(value, functools.partial):
        return [inner(value.func), inner(value.args), inner(tuple(value.keywords.items()))]
    if inspect.ismethod(value):
        return [inner(value.__func__), _attributes(value.__self__)]
    if inspect.isfunction(value):
        code = value.__code__
        used = [value.__defaults__, tuple((value.__kwdefaults__ or {}).values())]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                used.append(cell.cell_contents)
        used += [value.__globals__[name] for name in _names(code) if name in value.__globals__]
        return [_source(code), _literals(code), [inner(item) for item in used]]
    if callable(value) and not inspect.isclass(value):
        return [function_name(value), inner(type(value).__call__), _attributes(value)]
    return None


def _attributes(owner: object) -> list[Any]:
    found = sorted(getattr(owner, "__dict__", {}).items())
    return [[name, value] for name, value in found if isinstance(value, str | int | float)]


def _source(code: CodeType) -> str:
    try:
        return inspect.getsource(code).strip()
    except (OSError, SyntaxError):
        return code.co_code.hex()


def _names(code: CodeType) -> list[str]:
    nested = [name for one in code.co_consts if isinstance(one, CodeType) for name in _names(one)]
    return sorted({*code.co_names, *nested})


def _literals(code: CodeType) -> list[Any]:
    """Tells apart two lambdas on one line, and functions whose source can't be read."""
    texts: list[Any] = [one for one in code.co_consts if isinstance(one, str | float)]
    return texts + [_literals(one) for one in code.co_consts if isinstance(one, CodeType)]
