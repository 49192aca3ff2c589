"""Background event loops, so that blocking calls work anywhere without patching asyncio."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import wait
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

_REQUESTS = -1
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()
_thread = threading.local()
_caller_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("caller", default=lambda: False)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on a background loop and wait for it. An interrupt cancels it.

    Called from a background loop, which it then blocks, it uses a further one.
    """
    loop = background_loop(getattr(_thread, "depth", -1) + 1)
    unwound = threading.Event()

    async def guarded() -> tuple[Any, BaseException | None]:
        try:
            return await coroutine, None
        except (KeyboardInterrupt, SystemExit) as stop:  # these would end the loop's thread
            return None, stop
        finally:
            unwound.set()

    future = asyncio.run_coroutine_threadsafe(guarded(), loop)
    try:
        while not wait([future], timeout=0.2).done and not future.cancelled():
            pass  # an endless wait can't be interrupted on Windows
    except BaseException:
        future.cancel()
        unwound.wait(timeout=5)
        raise
    result: T
    result, stop = future.result()
    if stop is not None:
        raise stop
    return result


def background_loop(depth: int = 0) -> asyncio.AbstractEventLoop:
    """The loop that `run_blocking` uses, started on first use."""
    with _lock:
        if depth not in _loops:
            _loops[depth] = loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(loop, depth), name="evalkit", daemon=True).start()
        return _loops[depth]


def request_loop() -> asyncio.AbstractEventLoop:
    """The one loop that holds every limiter and connection, whichever loop a caller is on."""
    return background_loop(_REQUESTS)


async def run_on(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` on another loop. Cancelling the caller cancels it there."""
    if loop is asyncio.get_running_loop():
        return await coroutine
    caller = asyncio.current_task()
    assert caller is not None
    earlier = caller.cancelling()
    token = _caller_is_cancelled.set(lambda: caller.cancelling() > earlier)
    started = asyncio.run_coroutine_threadsafe(coroutine, loop)
    _caller_is_cancelled.reset(token)
    return await asyncio.wrap_future(started)


async def all_or_none(work: Sequence[Awaitable[T]]) -> list[T]:
    """Await these together. The first exception cancels the rest, and is raised as it is."""
    tasks = list(map(asyncio.ensure_future, work))
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def stop_if_abandoned() -> None:
    """Within `run_on`, act on a cancellation that is still on its way from the caller's loop.

    They cross one at a time, so the first can free a slot for a call that is cancelled too.
    """
    if _caller_is_cancelled.get()():
        raise asyncio.CancelledError


def _serve(loop: asyncio.AbstractEventLoop, depth: int) -> None:
    _thread.depth = depth
    asyncio.set_event_loop(loop)
    loop.run_forever()


def _forget_loops() -> None:
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_loops.values())  # closing one would disturb the parent's selector
    _loops.clear()


_inherited: list[asyncio.AbstractEventLoop] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loops)
