"""Record what an agent does while it runs: tool calls, steps, timing and usage."""

import functools
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar, overload

from evalkit.errors import ArgumentError, EvalkitWarning
from evalkit.models import usage
from evalkit.runs.observing import Observer, observe
from evalkit.runs.values import arguments, as_json, as_text, describe, main_input, signature_of
from evalkit.scoring.job import as_scorers
from evalkit.scoring.protocol import Scorer

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_current: ContextVar["Recording | None"] = ContextVar("evalkit_recording", default=None)

# The latest scorers of each (step, function), for stored steps that a resumed run doesn't repeat.
step_scorers_declared: dict[tuple[str, str], Sequence[Scorer]] = {}
experiments_running: set[object] = set()


@dataclass(eq=False)
class Recording:
    """One run or one step. Threads share it safely, since they only append to its lists."""

    input: str | None = None
    step: str | None = None
    function: str | None = None
    scorers: Sequence[Scorer] = ()
    parent: "Recording | None" = None
    is_live: bool = False
    output: Any = None
    error: str | None = None
    duration_ms: float | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    model_calls: list[tuple[int | None, int | None, float | None]] = field(default_factory=list)
    children: list["Recording"] = field(default_factory=list)
    started_at: float = field(default_factory=time.time)
    _clock: float = field(default_factory=time.perf_counter)

    def lineage(self) -> Iterator["Recording"]:
        recording: Recording | None = self
        while recording is not None:
            yield recording
            recording = recording.parent

    def add_usage(self, tokens_in: int | None, tokens_out: int | None, cost: float | None) -> None:
        for recording in self.lineage():
            recording.model_calls.append((tokens_in, tokens_out, cost))

    @contextmanager
    def active(self) -> Iterator[None]:
        current, listener = _current.set(self), usage.listener.set(self.add_usage)
        try:
            yield
        finally:
            usage.listener.reset(listener)
            _current.reset(current)

    def finish(self, output: Any, error: BaseException | None) -> None:
        self.duration_ms = (time.perf_counter() - self._clock) * 1000
        self.output = output
        self.error = None if error is None else describe(error)


def current() -> Recording | None:
    return _current.get()


def _recording_for(name: str) -> Recording | None:
    recording = _current.get()
    if recording is None and experiments_running:
        warnings.warn(
            f"{name} was called outside any trace during a run, so the call is not recorded. If "
            "the agent calls it on a thread of its own, hand that thread `ek.in_trace(function)`.",
            EvalkitWarning,
            stacklevel=4,
        )
    return recording


def in_trace(function: Callable[P, R]) -> Callable[P, R]:
    """Bind `function` to the current trace, for a thread or pool that the agent starts itself.

    asyncio tasks and `asyncio.to_thread` inherit the trace without this.
    """
    context = copy_context()

    @functools.wraps(function)
    def bound(*args: P.args, **kwargs: P.kwargs) -> R:
        # A context can be entered by only one thread at a time.
        return context.copy().run(function, *args, **kwargs)

    return bound


class _ToolCall(Observer):
    def __init__(self, recording: Recording, name: str, args: dict[str, Any]) -> None:
        self.call = {
            "name": name,
            "args": as_json(args),
            "result": None,
            "answered": False,
            "is_error": None,
        }
        for holder in recording.lineage():
            holder.tool_calls.append(self.call)

    def finish(self, output: Any, error: BaseException | None) -> None:
        if error is None:
            self.call.update(result=as_text(output), answered=True, is_error=False)
        elif isinstance(error, Exception):  # a cancelled call stays unanswered
            self.call.update(result=describe(error), answered=True, is_error=True)


@overload
def tool(function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool(function: str | None = None, /, *, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Record each call of a function, with its arguments and result, in the trace's `tool_calls`.

    A call that raises is marked `is_error`, and the exception goes on to the agent. Works on plain,
    async and generator functions. Outside `run` and `watch` the function just runs.
    """
    if not callable(function):
        return functools.partial(tool, name=name or function)
    label = name or name_of(function)
    signature = signature_of(function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Observer | None:
        recording = _recording_for(f"Tool {label!r}")
        return (
            _ToolCall(recording, label, arguments(signature, args, kwargs)) if recording else None
        )

    return observe(function, begin)


class _Step(Observer):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    def active(self) -> Any:
        return self.recording.active()

    def finish(self, output: Any, error: BaseException | None) -> None:
        self.recording.finish(as_text(output), error)


@overload
def step(function: F, /, *, name: str | None = None, scorers: Sequence[Scorer] = ()) -> F: ...
@overload
def step(
    function: str | None = None, /, *, name: str | None = None, scorers: Sequence[Scorer] = ()
) -> Callable[[F], F]: ...
def step(
    function: Any = None, /, *, name: str | None = None, scorers: Sequence[Scorer] = ()
) -> Any:
    """Record each call of a function as a row of its own, with `parent_id` and `step` set.

    The row's `input` and `output` are the function's, and only its own `scorers` score it. Tool
    calls and usage inside a step count for the step and for the whole run.
    """
    if not callable(function):
        if not isinstance(function, str | None):
            raise ArgumentError("Give a step's scorers by name: `@step(scorers=[...])`.")
        return functools.partial(step, name=name or function, scorers=scorers)
    label = name or name_of(function)
    source = f"{function.__module__}.{getattr(function, '__qualname__', label)}"
    signature = signature_of(function)
    own = step_scorers_declared[label, source] = optional_scorers(scorers)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Observer | None:
        if (parent := _recording_for(f"Step {label!r}")) is None:
            return None
        given = main_input(arguments(signature, args, kwargs))
        recording = Recording(given, step=label, function=source, scorers=own, parent=parent)
        parent.children.append(recording)
        return _Step(recording)

    return observe(function, begin)


def optional_scorers(scorers: Any) -> tuple[Scorer, ...]:
    return as_scorers(scorers) if scorers else ()


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
