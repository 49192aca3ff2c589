"""A user's own function or polars expression as a scorer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args, overload

import polars as pl

from evalkit.errors import ArgumentError, DataError
from evalkit.frames.schemas import Kind
from evalkit.scoring.functions import UsersCode, from_function, name_of
from evalkit.scoring.protocol import Rule, Scorer
from evalkit.scoring.rows import Rows


@dataclass(frozen=True, kw_only=True)
class ExpressionScorer(UsersCode, Rule):
    expression: pl.Expr
    reason: pl.Expr | None = None

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.expression.meta.root_names()))

    def settings(self) -> Mapping[str, Any]:
        return {"expression": self.expression}

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        traces = rows.frame().with_columns(pl.col("output").fill_null(""))
        try:
            value = traces.with_columns(score=self.expression)["score"]
            reason = "The expression gave " + value.cast(pl.String).fill_null("null") + "."
            if self.reason is not None:
                reason = traces.with_columns(reason=self.reason)["reason"]
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
            raise DataError(f"The expression of scorer {self.name!r} failed: {cause}") from None
        if not (value.dtype.is_numeric() or value.dtype in (pl.Boolean, pl.Null)):
            raise DataError(
                f"The expression of scorer {self.name!r} gives {value.dtype}. "
                "It must give numbers from 0 to 1, or booleans."
            )
        return pl.DataFrame({"score": value, "reason": reason})


@overload
def scorer(definition: Callable[..., Any] | pl.Expr, /, **options: Any) -> Scorer: ...
@overload
def scorer(**options: Any) -> Callable[[Callable[..., Any]], Scorer]: ...
def scorer(  # type: ignore[misc]
    definition: Callable[..., Any] | pl.Expr | None = None,
    /,
    *,
    name: str | None = None,
    higher_is_better: bool = True,
    kind: Kind = "rule",
    reason: pl.Expr | None = None,
    concurrency: int = 16,
    timeout: float | None = 300,
) -> Any:
    """Make a scorer of a function, an async function or a polars expression.

    A function's parameters are named after trace columns. It returns a number from 0 to 1, a
    bool, a (score, reason) pair, or `None` to skip the trace. If it raises, that row is an error.
    `expected` is the list of accepted answers, or the first of them if annotated as `str`.

    Args:
        name: The function's own name by default. An expression must be given one.
        higher_is_better: False for a score such as a share of mistakes.
        kind: "judge" or "embedding" if the function calls such a model.
        reason: For an expression, another that gives the reason.
        concurrency: For an async function, how many calls run at once.
        timeout: For an async function, the seconds that one call may take.
    """
    if kind not in get_args(Kind):
        raise ArgumentError(f"`kind` must be 'rule', 'judge' or 'embedding', not {kind!r}.")
    common: dict[str, Any] = {"higher_is_better": higher_is_better, "declared_kind": kind}

    def wrap(function: Callable[..., Any]) -> Scorer:
        if not callable(function):
            raise ArgumentError(
                f"ek.scorer wraps a function or a polars expression, not {function!r}. "
                "To name a scorer, write @ek.scorer(name=...)."
            )
        if name is None and name_of(function) == "<lambda>":
            raise ArgumentError("A lambda has no name: write ek.scorer(lambda ..., name='...').")
        title = name_of(function) if name is None else name
        return from_function(
            function, name=title, concurrency=concurrency, timeout=timeout, **common
        )

    if isinstance(definition, pl.Expr):
        if name is None:
            raise ArgumentError("An expression has no name: write ek.scorer(..., name='...').")
        return ExpressionScorer(name=name, expression=definition, reason=reason, **common)
    return wrap if definition is None else wrap(definition)
