"""A user's function as a model."""

import asyncio
import contextvars
import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import msgspec

from evalkit.errors import ModelError
from evalkit.models.loop import run_on
from evalkit.models.reply import BadInput, CallFailed, Reply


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
            except StopIteration:  # a future can't hold one, and would never finish
                future.set_exception(BadInput("The model's function raised StopIteration."))
            except Exception as error:
                future.set_exception(error)
            except BaseException as stop:
                future.set_exception(ModelError(f"The model's function raised {stop!r}."))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)


def as_reply(result: Any) -> Reply:
    """What a function gave, in the types that the cache can write and read back."""
    if isinstance(result, str):
        return Reply(result)
    if not isinstance(result, Reply):
        raise CallFailed(f"The model's function gave {type(result).__name__}, not text.")
    try:
        plain = msgspec.to_builtins(result, enc_hook=float)  # for numpy's numbers
        return msgspec.convert(plain, Reply, strict=False)
    except (TypeError, ValueError) as error:
        raise CallFailed(f"The model's function gave a Reply that can't be used: {error}") from None


def function_name(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, functools.partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))
