"""Score a production function's calls in the background."""

import atexit
import concurrent.futures.thread  # noqa: F401  (so that its exit hook runs after ours)
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar, cast

from evalkit.errors import ArgumentError
from evalkit.runs.observing import Observer, observe
from evalkit.runs.recording import Recording, current, name_of, optional_scorers
from evalkit.runs.store import Store
from evalkit.runs.values import arguments, signature_of, snapshot
from evalkit.runs.watcher import Call, Counts, Settings, Watcher
from evalkit.scoring.protocol import Scorer

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

_EXIT_SECONDS = 10

# Each is started by the first call in its process, so a forked worker has threads of its own.
_watchers: dict["_Watch", Watcher] = {}
_starting = threading.RLock()


class Watched(Protocol[P, R]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the calls so far are stored and scored. False if `timeout` came first."""

    def counts(self) -> Counts: ...


def watch(
    scorers: Scorer | Iterable[Scorer],
    *,
    store: Store | str | os.PathLike[str],
    name: str | None = None,
    variant: str | None = None,
    trace_id: Callable[..., object] | None = None,
    metadata: Callable[..., Mapping[str, Any]] | Mapping[str, Any] | None = None,
    keep: str | Sequence[str] = (),
    queue_size: int = 10_000,
) -> Callable[[Callable[P, R]], Watched[P, R]]:
    """Store each call of a plain, async or generator function as a trace, and then score it.

    Both happen on background threads: the caller gets the function's own result or exception,
    whatever becomes of the scorers or the store. The function gains `flush(timeout)` and
    `counts()`. Its `input` parameter, or else its first, is the trace's input.

    Args:
        scorers: A scorer's `.sample(rate)` picks by trace id, and its `.where(...)` sees the
            metadata. Every trace is stored, scored or not.
        store: Where traces and scores go.
        name: The run that they are stored under; by default the function's name.
        variant: The version of the agent that is deployed.
        trace_id: Given the call's arguments, returns the request's id. By default ids are random.
        metadata: Further columns, or a function from the call's arguments to them.
        keep: Columns of the metadata to copy to the scores.
        queue_size: How many traces may wait to be stored, and how many to be scored.
    """
    chosen = optional_scorers(scorers)
    if not isinstance(store, str | os.PathLike):
        raise ArgumentError(f"`store` must be a Store or a path, not {store!r}.")
    if not isinstance(queue_size, int) or queue_size < 1:
        raise ArgumentError(f"`queue_size` must be a whole number from 1 up, not {queue_size!r}.")
    if not (trace_id is None or callable(trace_id)):
        raise ArgumentError("`trace_id` must be a function of the call's arguments.")
    if not (metadata is None or callable(metadata) or isinstance(metadata, Mapping)):
        raise ArgumentError("`metadata` must be a dict, or a function of the call's arguments.")
    path = Path(store).expanduser().absolute()
    kept = [keep] if isinstance(keep, str) else list(keep)

    def decorate(function: Callable[P, R]) -> Watched[P, R]:
        settings = Settings(chosen, path, name or name_of(function), variant, kept, queue_size)
        watching = _Watch(function, settings, trace_id, metadata)
        watched = observe(function, watching.begin)
        vars(watched).update(flush=watching.flush, counts=watching.counts)
        return cast(Watched[P, R], watched)

    return decorate


class _Watch:
    """The caller's side of one watched function."""

    def __init__(self, function: Any, settings: Settings, trace_id: Any, metadata: Any) -> None:
        self._signature = signature_of(function)
        self._settings, self._trace_id, self._metadata = settings, trace_id, metadata

    @property
    def watcher(self) -> Watcher:
        if self not in _watchers:
            with _starting:
                if self not in _watchers:
                    _watchers[self] = Watcher(self._settings)
        return _watchers[self]

    def flush(self, timeout: float | None = None) -> bool:
        return self.watcher.flush(timeout)

    def counts(self) -> Counts:
        return self.watcher.counts()

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Observer | None:
        outer = current()
        if outer and not any(recording.is_live for recording in outer.lineage()):
            return None  # an experiment is calling, and its traces are not production traffic
        with suppress(Exception):  # such as having no thread left to start
            named = arguments(self._signature, args, kwargs)
            request = snapshot(named.get("input", next(iter(named.values()), None)))
            trace_id = self._ask("trace_id", self._trace_id, str, args, kwargs)
            metadata = self._ask("metadata", self._metadata, _columns, args, kwargs)
            call = Call(Recording(parent=outer, is_live=True), request, trace_id, metadata or {})
            return _LiveCall(self, call)
        return None

    def _ask(
        self, argument: str, source: Any, convert: Any, args: tuple[Any, ...], kwargs: Any
    ) -> Any:
        try:
            value = source(*args, **kwargs) if callable(source) else source
            return None if value is None else convert(value)
        except Exception as error:
            self.watcher.complain(f"The `{argument}` function failed", error)
            return None


def _columns(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: snapshot(value) for name, value in metadata.items()}


class _LiveCall(Observer):
    def __init__(self, watching: _Watch, call: Call) -> None:
        self._watching, self._call = watching, call

    def active(self) -> Any:
        return self._call.recording.active()

    def finish(self, output: Any, error: BaseException | None) -> None:
        with suppress(Exception):
            self._call.recording.finish(snapshot(output), error)
            self._watching.watcher.submit(self._call)


def _flush_all(scores: bool) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    for watcher in list(_watchers.values()):
        if not watcher.flush(deadline - time.monotonic(), scores):
            watcher.complain("The process ended first; `Store.score` can finish stored traces")


def _forget_watchers() -> None:
    global _starting
    _starting = threading.RLock()
    _watchers.clear()


# Judges need thread pools, which are closed before `atexit` runs; threading's hook comes earlier,
# and also runs in multiprocessing's workers. `atexit` then stores what other threads did since.
with suppress(AttributeError, RuntimeError):
    threading._register_atexit(_flush_all, scores=True)  # type: ignore[attr-defined]
atexit.register(_flush_all, scores=False)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_watchers)
