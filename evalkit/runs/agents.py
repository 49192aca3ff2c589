"""Calling an agent on one case, whatever kind of function it is."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalkit.errors import ArgumentError, ModelError
from evalkit.models.model import Model
from evalkit.readers.names import TRACE_NAMES, recognise
from evalkit.runs.identity import agent_version
from evalkit.runs.observing import Yielded, is_kind
from evalkit.runs.recording import Recording, name_of
from evalkit.runs.values import signature_of

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Interrupted(Exception):
    """Carries a KeyboardInterrupt out of a task, where it would stop the whole event loop."""


@dataclass(frozen=True)
class Agent:
    variant: str
    function: Callable[..., Any]
    version: str
    wants: Sequence[tuple[inspect.Parameter, str]]  # each parameter, and the column that fills it

    async def attempt(
        self, case: Mapping[str, Any], trial: int, timeout: float | None
    ) -> Recording:
        """Run once. A crash or a timeout ends up in the recording."""
        recording = Recording(case["input"])
        with recording.active():
            task = asyncio.ensure_future(self._outcome(case, trial, recording))
        try:
            # Not `wait_for`, which would hang on an agent that ignores its cancellation.
            await asyncio.wait([task], timeout=timeout)
        finally:
            task.cancel()
        error = task.result() if task.done() else None
        if isinstance(error, ModelError):  # a bad key is no fault of the agent
            raise error
        if not isinstance(error, Exception | SystemExit | asyncio.CancelledError | None):
            raise Interrupted from error
        output = recording.output
        recording.finish(Yielded(output) if isinstance(output, Yielded) else output, error)
        assert recording.duration_ms is not None
        if timeout is not None and (not task.done() or recording.duration_ms > timeout * 1000):
            recording.error = f"Timed out after {timeout:g} s."
        return recording

    async def _outcome(
        self, case: Mapping[str, Any], trial: int, recording: Recording
    ) -> BaseException | None:
        offered = {"case": case, **case, "trial": trial, "variant": self.variant}
        args, kwargs = [], {}
        for parameter, column in self.wants:
            value = deepcopy(offered[column])  # so that no trial sees another's changes
            if value is None and parameter.default is not parameter.empty:
                value = parameter.default
            if parameter.kind is parameter.KEYWORD_ONLY or _may_be_skipped(parameter):
                kwargs[parameter.name] = value
            else:
                args.append(value)
        try:
            await _call(functools.partial(self.function, *args, **kwargs), self.is_async, recording)
        except BaseException as error:
            return error
        return None

    @property
    def is_async(self) -> bool:
        tests = (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        return any(is_kind(self.function, test) for test in tests)


def _may_be_skipped(parameter: inspect.Parameter) -> bool:
    has_default = parameter.default is not parameter.empty
    return has_default and parameter.kind is parameter.POSITIONAL_OR_KEYWORD


async def _call(start: Callable[[], Any], is_async: bool, recording: Recording) -> None:
    def drain() -> Any:
        result = start()
        if not inspect.isgenerator(result):
            return result
        recording.output = items = Yielded()
        while recording.duration_ms is None:  # until the run has timed out
            try:
                items.append(next(result))
            except StopIteration as stop:
                items.extend([] if stop.value is None else [stop.value])
                break
        result.close()
        return items

    if is_async:
        result = start()
    else:
        result, error = await _on_own_thread(drain)
        if error is not None:
            raise error
    if inspect.isawaitable(result):
        result = await result
    if inspect.isasyncgen(result):
        source = result
        recording.output = result = Yielded()
        async for item in source:
            result.append(item)
    recording.output = result


async def _on_own_thread(work: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    # A pool would lose a worker to every agent that hangs, and would wait for them all at exit.
    future: Future[tuple[Any, BaseException | None]] = Future()
    future.set_running_or_notify_cancel()

    def target() -> None:
        try:
            future.set_result((work(), None))
        except BaseException as error:
            future.set_result((None, error))

    threading.Thread(target=copy_context().run, args=(target,), daemon=True).start()
    return await asyncio.wrap_future(future)


def as_agents(agents: Any, cases: pl.DataFrame) -> list[Agent]:
    """One agent, a list of them, or a dict by variant, checked against the cases' columns."""
    if not isinstance(agents, Mapping):
        listed = agents if isinstance(agents, list | tuple) else [agents]
        agents = {_variant_name(agent): agent for agent in listed}
        if len(agents) < len(listed):
            raise ArgumentError("Two agents have one name. Pass a dict: {'v1': ..., 'v2': ...}.")
    if not agents:
        raise ArgumentError("`agents` is empty. Pass a function, a Model, or a dict of them.")
    return [_agent(str(variant), agent, cases) for variant, agent in agents.items()]


def _variant_name(agent: Any) -> str:
    return agent.name if isinstance(agent, Model) else name_of(agent).replace("<lambda>", "agent")


def _agent(variant: str, agent: Any, cases: pl.DataFrame) -> Agent:
    function = _chatting(agent) if isinstance(agent, Model) else agent
    if not callable(function):
        raise ArgumentError(
            f"Agent {variant!r} must be a function or a Model, not {type(agent).__name__}."
        )
    offered = [*cases.columns, "trial", "variant", "case"]
    parameters = list(signature_of(function).parameters.values())
    preset = getattr(function, "keywords", {}) if isinstance(function, functools.partial) else {}
    wants = []
    for position, parameter in enumerate(parameters):
        if parameter.name in preset or parameter.kind is parameter.VAR_KEYWORD:
            continue
        if parameter.name in offered and parameter.kind not in _VARIADIC:
            wants.append((parameter, parameter.name))
        elif position == 0 and all(other.name != "input" for other in parameters):
            wants.append((parameter, "input"))
        elif parameter.default is parameter.empty and parameter.kind not in _VARIADIC:
            # Reading the data set has renamed a column such as `question`.
            renamed = next(iter(recognise([parameter.name], TRACE_NAMES, (), "")[0]), "")
            if renamed not in cases.columns or not cases[renamed].count():
                raise ArgumentError(
                    f"Agent {variant!r} takes `{parameter.name}`, which the data set lacks. "
                    f"It can ask for: {', '.join(offered)}."
                )
            wants.append((parameter, renamed))
    asks = any(column == "input" and each.default is each.empty for each, column in wants)
    if asks and not cases["input"].count():
        raise ArgumentError(
            f"Agent {variant!r} takes the `input`, and no case has one. Give a column that name, "
            f"or name the parameter after one of: {', '.join(c.name for c in cases if c.count())}."
        )
    return Agent(variant, function, agent_version(agent), wants)


def _chatting(model: Model) -> Callable[..., Any]:
    async def chat(input: str, messages: Any = None) -> str:
        return (await model.chat(messages or [{"role": "user", "content": input}])).text

    return chat
