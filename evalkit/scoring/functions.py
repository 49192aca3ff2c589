"""Scorers that call a user's function once for each trace."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from evalkit.errors import ArgumentError, ModelError
from evalkit.frames.schemas import Kind
from evalkit.models.fingerprint import fingerprint
from evalkit.models.loop import all_or_none
from evalkit.scoring.outcome import Result, failure, from_results
from evalkit.scoring.protocol import AsyncScorer, Need, Rule, Scorer, Verdict
from evalkit.scoring.rows import Rows

if TYPE_CHECKING:
    from evalkit.models.session import Session

_REFERENCES = {
    *("expected", "expected_tools", "context", "tool_calls", "messages"),
    *("input_tokens", "output_tokens", "cost_usd", "duration_ms", "steps"),
}


def read_result(value: Any) -> Result:
    """A number, a bool, a (score, reason) pair or `None`, as a row of an outcome."""
    if isinstance(value, Verdict):  # from another scorer's `run`, whose error stays one
        return value.score, value.status, value.reason
    reason = None
    if isinstance(value, tuple) and len(value) == 2:
        value, reason = value[0], None if value[1] is None else str(value[1])
    if value is None:
        return None, "skipped", reason or "The function returned None."
    if isinstance(value, Real | Decimal | np.bool_):
        return float(value), "ok", reason or f"The function returned {value}."
    raise TypeError(
        f"the function returned a {type(value).__name__}; "
        "return a number, a bool, a (score, reason) pair or None"
    )


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


@dataclass(frozen=True, kw_only=True)
class UsersCode(Scorer):
    declared_kind: Kind = "rule"

    @property
    def kind(self) -> Kind:
        return self.declared_kind

    @property
    def needs(self) -> tuple[Need, ...]:
        return tuple(column for column in self.reads if column in _REFERENCES)


@dataclass(frozen=True, kw_only=True)
class _Function(UsersCode):
    function: Callable[..., Any]
    read: Callable[[Any], Result] = read_result
    requires: tuple[str, ...] = ()  # columns beyond those that the parameters name
    digest: str | None = None  # of an unpickled function, whose source is out of reach
    takes_output: bool = False  # its one argument is the output, whatever the parameter is called

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Call the function itself."""
        return self.function(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        # A decorated function can't be pickled by name: that name now belongs to this scorer.
        import cloudpickle

        state = {name: item for name, item in vars(self).items() if name != "_parameters"}
        return _restore, (type(self), cloudpickle.dumps({**state, **self.settings()}))

    def settings(self) -> Mapping[str, Any]:
        return {"digest": self.digest or fingerprint(self.function)}

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @property
    def reads(self) -> tuple[str, ...]:
        if self.takes_output:
            return ("output",)
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        required = [p.name for p in self._parameters if p.kind in named and p.default is p.empty]
        return (*required, *self.requires)

    def _call(self, arguments: dict[str, Any]) -> Any:
        return (
            self.function(arguments["output"]) if self.takes_output else self.function(**arguments)
        )

    def _arguments(self, rows: pl.DataFrame) -> Iterator[dict[str, Any]]:
        """The keyword arguments for each row. A null gives way to the parameter's default."""
        wanted = {p.name: p for p in self._parameters if p.name in rows.columns}
        if self.takes_output:
            yield from ({"output": text or ""} for text in rows["output"].to_list())
            return
        optional = [name for name, p in wanted.items() if p.default is not p.empty]
        rows = rows.with_columns(pl.col("output").fill_null(""))
        if "expected" in wanted and wanted["expected"].annotation in (str, "str"):
            rows = rows.with_columns(pl.col("expected").list.first())
        takes_all = any(p.kind is p.VAR_KEYWORD for p in self._parameters)
        if not takes_all and not wanted:
            yield from ({} for _ in range(rows.height))
            return
        for row in (rows if takes_all else rows.select(*wanted)).iter_rows(named=True):
            for name in optional:
                if row[name] is None:
                    del row[name]
            yield row


def _restore(cls: type[Scorer], pickled: bytes) -> Scorer:
    import cloudpickle

    return cls(**cloudpickle.loads(pickled))


@dataclass(frozen=True, kw_only=True)
class FunctionScorer(_Function, Rule):
    def evaluate(self, rows: Rows) -> pl.DataFrame:
        results = []
        for arguments in self._arguments(rows.frame()):
            try:
                results.append(self.read(self._call(arguments)))
            except ModelError:  # a bad key or an empty balance, which every row would meet
                raise
            except Exception as error:
                results.append(failure(error))
        return from_results(results)


@dataclass(frozen=True, kw_only=True)
class AsyncFunctionScorer(_Function, AsyncScorer):
    concurrency: int = 16
    timeout: float | None = 300

    async def evaluate(self, rows: pl.DataFrame, session: Session) -> pl.DataFrame:
        results: dict[int, Result] = {}
        waiting = enumerate(self._arguments(rows))

        async def work() -> None:
            for row, arguments in waiting:
                results[row] = await self._score(arguments)
                if calls_a_model:
                    session.advance(failed=results[row][1] == "error")
                await asyncio.sleep(0)  # a function that never waits can still be interrupted

        if calls_a_model := self.kind != "rule":
            session.unpriced = True
            session.expect(rows.height)
        workers = max(1, min(self.concurrency // session.workers, rows.height))
        await all_or_none([work() for _ in range(workers)])
        return from_results([results[row] for row in range(rows.height)])

    async def _score(self, arguments: dict[str, Any]) -> Result:
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                return self.read(await self._call(arguments))
        except ModelError:
            raise
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():  # the run is being stopped
                raise
            return (
                None,
                "error",
                "CancelledError: something that the function awaited was cancelled.",
            )
        except Exception as error:
            if deadline.expired():
                return None, "error", f"No result within {self.timeout:g} s. Raise `timeout=`."
            return failure(error)


def from_function(
    function: Callable[..., Any],
    *,
    concurrency: int = 16,
    timeout: float | None = 300,
    **options: Any,
) -> Scorer:
    if not isinstance(concurrency, int) or concurrency < 1:
        raise ArgumentError(f"`concurrency` must be a whole number above 0, not {concurrency!r}.")
    if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
        raise ArgumentError(f"`timeout` must be seconds above 0, or None, not {timeout!r}.")
    if is_async(function):
        return AsyncFunctionScorer(
            function=function, concurrency=concurrency, timeout=timeout, **options
        )
    return FunctionScorer(function=function, **options)


def name_of(function: object) -> str:
    function = getattr(function, "func", function)  # inside a functools.partial
    return str(getattr(function, "__name__", type(function).__name__))
