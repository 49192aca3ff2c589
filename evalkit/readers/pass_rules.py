"""Labels as they are written, to pass and fail."""

import operator
import re
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError, ReadError
from evalkit.frames.cells import folded, parse_numbers, refuse, refuse_unread, to_text
from evalkit.readers.names import plain_name

PassWhen: TypeAlias = bool | float | str | Collection[Any] | pl.Expr | Callable[[Any], Any] | None

_COMPARISONS = {
    ">=": operator.ge,
    "≥": operator.ge,
    ">": operator.gt,
    "==": operator.eq,
    "<=": operator.le,
    "≤": operator.le,
    "<": operator.lt,
    "!=": operator.ne,
    "=": operator.eq,
}
_COMPARISON = re.compile(rf"\s*({'|'.join(_COMPARISONS)})\s*(-?\d*\.?\d+)\s*")
_MEANS_BAD = re.compile(
    r"(is|has|是否有?|有)?(halluc|toxic|unsafe|harmful|error|fail|wrong|incorrect|bad|幻觉|错误)"
)
# These stand for every spelling of their verdict. "good" doesn't: it may be a grade above "ok".
_YES_OR_NO = ["yes", "no", "true", "false", "pass", "fail", "是", "否", "通过", "不通过"]
_UNREAD = "is neither pass, fail nor a rating; list the passing values in `pass_when=`"


def read_cells(cells: pl.Series, pass_when: PassWhen, decimal_comma: bool) -> pl.Series:
    """Verdicts and ratings as numbers, or as words if `pass_when` is to judge words."""
    numbers = parse_numbers(cells, decimal_comma=decimal_comma, verdicts=True)
    numbers = numbers.set(numbers.is_infinite().fill_null(False), None)
    if pass_when is None or _comparison(pass_when) or not _takes_words(pass_when):
        if cells.dtype == pl.String and not numbers.is_in([0.0, 1.0]).all():
            verdicts = parse_numbers(cells, decimal_comma=decimal_comma).is_null()
            refuse(cells, verdicts & numbers.is_not_null(), "mixes pass or fail in with ratings")
        return refuse_unread(cells, numbers, _UNREAD)
    if callable(pass_when) or isinstance(pass_when, pl.Expr):
        words = to_text(cells).str.strip_chars().replace("", None)
        is_rating = (
            parse_numbers(cells, decimal_comma=decimal_comma).count() == folded(cells).count()
        )
        return cells if cells.dtype == pl.Boolean else numbers if is_rating else words
    return _words(cells, pass_when)


def _words(cells: pl.Series, pass_when: PassWhen) -> pl.Series:
    """Folded text, in which a passing word such as "none" is no mark of absence."""
    plain = to_text(cells).str.strip_chars().str.to_lowercase()
    passing = [str(value).strip().lower() for value in _listed(pass_when)]
    return plain.zip_with(plain.is_in(passing).fill_null(False), folded(cells)).str.normalize(
        "NFKC"
    )


def judged(values: pl.Series, pass_when: PassWhen, column: str, place: str) -> pl.Series:
    """Booleans; or the ratings themselves when there is no `pass_when`."""
    if pass_when is None:
        if not values.is_in([0.0, 1.0]).all():
            return values
        if _MEANS_BAD.match(plain_name(column)):
            raise ReadError(
                f"{place}: true in {column!r} seems to mean bad. Say which value passes, "
                "with pass_when=False or pass_when=True."
            )
        return values.cast(pl.Boolean)
    if comparison := _comparison(pass_when):
        return pl.Series(_COMPARISONS[comparison[1]](values, float(comparison[2])))
    if isinstance(pass_when, pl.Expr) or callable(pass_when):
        return _applied(values, pass_when, column)
    passing = pl.Series([str(value) for value in _listed(pass_when)], dtype=pl.String)
    if _takes_words(pass_when):
        words = _words(passing, pass_when)
        meant = parse_numbers(words.filter(words.is_in(_YES_OR_NO)), verdicts=True)
        spelled_otherwise = parse_numbers(values, verdicts=True).is_in(meant.implode())
        passed = values.is_in(words.implode()) | spelled_otherwise.fill_null(False)
        if len(values) and not passed.any():
            seen = ", ".join(values.unique(maintain_order=True).head(10))
            raise ArgumentError(f"No label matches pass_when={pass_when!r}. They are: {seen}.")
        return passed
    wanted = parse_numbers(passing, verdicts=True)
    lone = not isinstance(pass_when, list | tuple | set | frozenset | range)
    ratings = isinstance(pass_when, bool) and not values.is_in([0.0, 1.0]).all()
    if ratings or (lone and (values > wanted[0]).any() and (values < wanted[0]).any()):
        raise ArgumentError(
            f"pass_when={pass_when!r} is ambiguous for ratings from {values.min()!r} to "
            f"{values.max()!r}. Write a comparison such as '>=4', or a list such as [4, 5]."
        )
    return values.is_in(wanted.implode())


def _comparison(pass_when: PassWhen) -> re.Match[str] | None:
    return _COMPARISON.fullmatch(pass_when) if isinstance(pass_when, str) else None


def _listed(pass_when: Any) -> list[Any]:
    many = isinstance(pass_when, Collection) and not isinstance(pass_when, str)
    return list(pass_when) if many else [pass_when]


def _takes_words(pass_when: PassWhen) -> bool:
    if isinstance(pass_when, pl.Expr) or callable(pass_when):
        return True
    if isinstance(pass_when, str) and pass_when.strip().lower() in _YES_OR_NO:
        return False
    listed = [str(value) for value in _listed(pass_when) if not isinstance(value, bool)]
    return parse_numbers(pl.Series(listed, dtype=pl.String)).has_nulls()


def _applied(values: pl.Series, rule: pl.Expr | Callable[[Any], Any], column: str) -> pl.Series:
    try:
        if isinstance(rule, pl.Expr):
            passed = pl.DataFrame({column: values, "label": values}).select(rule).to_series()
            if passed.dtype != pl.Boolean or len(passed) != len(values):
                raise TypeError("it must give true or false for each label")
            return passed
        verdicts = {value: bool(rule(value)) for value in values.unique()}
    except (TypeError, ValueError, AttributeError, pl.exceptions.PolarsError) as error:
        raise ArgumentError(f"`pass_when` can't be applied to the labels: {error}") from error
    return pl.Series([verdicts[value] for value in values], dtype=pl.Boolean)
