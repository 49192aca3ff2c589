"""What a scorer is. Every scorer has one of three shapes: `Rule`, `AsyncScorer`, `Combination`.

A scorer is a frozen dataclass (`@dataclass(frozen=True, kw_only=True)`). Each shape is handed only
the rows that it has to score: the engine has already dealt with `where`, `sample`, missing
references and failed runs. Each returns an *outcome*: a frame with one row per row handed in, in
the same order, with the columns

- `score`: 0 to 1, or null;
- `reason`;
- `status` (optional): without it, a null score is `skipped` and any other is `ok`;
- `breakdown` (optional): JSON text of a list of `PART`s;
- any of `JUDGE_COLUMNS` (optional).
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.schemas import Kind, Status
from evalkit.models.fingerprint import fingerprint

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping

    from evalkit.models.session import Session
    from evalkit.scoring.rows import Rows

# A column, or several of which any one will do.
Need = str | tuple[str, ...]


class Verdict(NamedTuple):
    """The result of scoring one trace."""

    score: float | None
    reason: str | None
    status: Status


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Scorer:
    """Gives each trace a score from 0 to 1, with a reason. Stateless, hashable and picklable."""

    name: str
    higher_is_better: bool = True
    condition: pl.Expr | None = None
    sample_rate: float = 1.0
    sample_by: str | None = None

    # True if it is thread-safe, and a score depends only on its row's `needs`, `reads`, `consults`.
    is_self_contained: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        # Field-by-field comparison, which @dataclass would add, fails on expressions and dicts.
        for method in ("__eq__", "__hash__", "__repr__"):
            if method not in vars(cls):
                setattr(cls, method, getattr(cls, method))

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ArgumentError(f"A scorer's `name` must be non-empty text, not {self.name!r}.")

    @property
    def kind(self) -> Kind:
        return "rule"

    @property
    def needs(self) -> tuple[Need, ...]:
        """References without which a row is `skipped`."""
        return ()

    @property
    def reads(self) -> tuple[str, ...]:
        """Other columns that the frame must have. Nulls in them are the scorer's business."""
        return ()

    @property
    def consults(self) -> tuple[str, ...]:
        """Columns that it uses if the frame has them."""
        return ()

    @property
    def ignores_call_details(self) -> bool:
        """Whether it reads no tool call's id, arguments or result."""
        return False

    def settings(self) -> Mapping[str, Any]:
        """What shapes the score, and so `version`. By default, every field of the subclass."""
        common = {field.name for field in fields(Scorer)}
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in common}

    @property
    def version(self) -> str:
        """A fingerprint of what shapes the score. The name, `where` and `sample` are left out."""
        # Not cached: a later notebook cell may change a value that a user's function reads.
        return fingerprint([type(self).__name__, self.higher_is_better, self.settings()])

    def where(self, expression: pl.Expr) -> Self:
        """Score only the traces for which a polars expression is true; the rest are `skipped`."""
        if not isinstance(expression, pl.Expr):
            raise ArgumentError(
                "`where` takes a polars expression, such as pl.col('variant') == 'v2', "
                f"not {type(expression).__name__}."
            )
        both = expression if self.condition is None else self.condition & expression
        return replace(self, condition=both)

    def sample(self, rate: float, by: str | None = None) -> Self:
        """Score a fixed share of the traces, picked by a hash of column `by`.

        `by` is `sample_id` unless given (`trace_id` in live scoring), so that variants and reruns
        stay paired. A lower rate picks a subset of a higher one. The rest are `unsampled`.
        """
        if not isinstance(rate, int | float) or not 0 <= rate <= 1:
            raise ArgumentError(f"`rate` must be a number from 0 to 1, not {rate!r}.")
        return replace(self, sample_rate=float(rate), sample_by=by)

    def named(self, name: str) -> Self:
        """The same scorer under another name."""
        return replace(self, name=name)

    def run(self, **trace: Any) -> Verdict:
        """Score one trace, given as its columns: `scorer.run(output="4", expected="4")`."""
        from evalkit.scoring.engine import score_one

        return score_one(self, trace)

    def walk(self) -> Iterator[Scorer]:
        """This scorer and every scorer inside it."""
        yield self

    def _identity(self) -> tuple[object, ...]:
        return (self.name, self.version, self.sample_rate, self.sample_by)

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Scorer) or self._identity() != other._identity():
            return False
        if self.condition is None or other.condition is None:
            return self.condition is other.condition
        return self.condition.meta.eq(other.condition)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        direction = "" if self.higher_is_better else ", lower is better"
        return f"<Scorer {self.name}: {self.kind}{direction}>"


@dataclass(frozen=True, kw_only=True)
class Rule(Scorer):
    """Scores whole columns at once, with no waiting."""

    def evaluate(self, rows: Rows) -> pl.DataFrame:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class AsyncScorer(Scorer):
    """Waits for something, such as a model.

    A failure on one row is that row's `error` status. An exception stops the whole run.
    """

    async def evaluate(self, rows: pl.DataFrame, session: Session) -> pl.DataFrame:
        """Score `rows`, a non-empty traces frame that also has the user's own columns."""
        raise NotImplementedError

    def prepare(self, session: Session) -> None:
        """Raise now, before any scorer of the run is paid for, if this one can't run."""

    def estimate(self, rows: pl.DataFrame) -> Any:
        """The model calls that `evaluate` would make on `rows`; `None` if it makes none."""
        return None


@dataclass(frozen=True, kw_only=True)
class Combination(Scorer):
    """Made of other scorers, each of which is computed once a row however often it is used.

    Failed runs are among its rows, since its parts decide whether it applies to them. The engine
    then gives those that came back `ok` the worst score.
    """

    @property
    def parts(self) -> tuple[Scorer, ...]:
        raise NotImplementedError

    async def combine(self, rows: Rows) -> pl.DataFrame:
        """Use `await rows.score(part)`, `await rows.score_all(parts)` and `rows.filter(mask)`."""
        raise NotImplementedError

    @property
    def kind(self) -> Kind:
        kinds = {part.kind for part in self.parts}
        return "judge" if "judge" in kinds else "embedding" if "embedding" in kinds else "rule"

    def walk(self) -> Iterator[Scorer]:
        yield self
        for part in self.parts:
            yield from part.walk()
