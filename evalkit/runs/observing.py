"""Wrap a plain, async or generator function so that its calls are seen and nothing else changes."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any


class Observer:
    """Sees one call. `active` surrounds each stretch in which the function's own code runs."""

    def active(self) -> AbstractContextManager[None]:
        return nullcontext()

    def finish(self, output: Any, error: BaseException | None) -> None:
        """Take the outcome. A generator's `output` is the `Yielded` list of its items."""


class Yielded(list[Any]):
    """What a generator gave, in order."""


Begin = Callable[[tuple[Any, ...], dict[str, Any]], Observer | None]
_UNSEEN = Observer()


def is_kind(function: Any, test: Callable[[Any], bool]) -> bool:
    """Apply an `inspect.is...function` test to a function or to a callable object."""
    return test(function) or test(type(function).__call__)


def observe(function: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    """A function of the same kind as `function`, which asks `begin` for each call's observer."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        if (observer := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        try:
            with observer.active():
                output = function(*args, **kwargs)
        except BaseException as error:
            observer.finish(None, error)
            raise
        # Behind another decorator, an async or generator function looks plain.
        if inspect.iscoroutine(output):
            return _await(lambda: output, observer)
        if inspect.isgenerator(output):
            return _relay(output, observer)
        if inspect.isasyncgen(output):
            return _async_relay(lambda: output, lambda *_: observer)()
        observer.finish(output, None)
        return output

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _await(lambda: function(*args, **kwargs), begin(args, kwargs) or _UNSEEN)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from _relay(function(*args, **kwargs), begin(args, kwargs) or _UNSEEN))

    wrapper: Callable[..., Any] = plain
    if is_kind(function, inspect.iscoroutinefunction):
        wrapper = coroutine
    elif is_kind(function, inspect.isgeneratorfunction):
        wrapper = generator
    elif is_kind(function, inspect.isasyncgenfunction):
        wrapper = _async_relay(function, begin)
    return functools.wraps(function)(wrapper)


async def _await(start: Callable[[], Any], observer: Observer) -> Any:
    try:
        with observer.active():
            output = await start()
    except BaseException as error:
        observer.finish(None, error)
        raise
    observer.finish(output, None)
    return output


def _relay(source: Generator[Any, Any, Any], observer: Observer) -> Generator[Any, Any, Any]:
    # The observer is active only while the source runs, not in the consumer between items.
    items = Yielded()
    advance: Callable[[Any], Any] = source.send
    value: Any = None
    while True:
        try:
            with observer.active():
                item = advance(value)
        except StopIteration as stop:
            if stop.value is not None:
                items.append(stop.value)
            observer.finish(items, None)
            return stop.value
        except BaseException as error:
            observer.finish(items, None if isinstance(error, GeneratorExit) else error)
            raise
        items.append(item)
        try:
            advance, value = source.send, (yield item)
        except BaseException as thrown:
            advance, value = source.throw, thrown


def _async_relay(function: Callable[..., Any], begin: Begin) -> Callable[..., Any]:
    async def relay(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        source = function(*args, **kwargs)
        observer = begin(args, kwargs) or _UNSEEN
        items = Yielded()
        advance, value = source.asend, None
        while True:
            try:
                with observer.active():
                    item = await advance(value)
            except StopAsyncIteration:
                observer.finish(items, None)
                return
            except BaseException as error:
                observer.finish(items, None if isinstance(error, GeneratorExit) else error)
                raise
            items.append(item)
            try:
                advance, value = source.asend, (yield item)
            except BaseException as thrown:
                advance, value = source.athrow, thrown

    return relay
