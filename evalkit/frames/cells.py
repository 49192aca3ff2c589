"""Columns of text, numbers and verdicts, from the spellings that people use."""

import polars as pl

from evalkit.errors import DataError
from evalkit.frames.objects import text_series

MISSING = ("", "-", "--", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")
_TRUE = (
    "true t yes y pass passed ok correct good right success accept accepted acceptable "
    "✓ ✔ √ ✅ 👍 通过 是 对 正确 合格 好 成功 真 通過 對 正確 wahr vrai verdadero"
)
_FALSE = (
    "false f no n fail failed incorrect bad wrong failure reject rejected unacceptable "
    "✗ ✘ × ❌ 👎 不通过 未通过 否 错 错误 不正确 不对 不合格 差 失败 假 不通過 未通過 錯 錯誤 "
    "falsch faux falso"
)
_VERDICTS = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)

_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+(?:{decimal}\d*)?$"
_COMMA_GROUPS = _GROUPED.format(mark=",", decimal=r"\.")
_POINT_GROUPS = _GROUPED.format(mark=r"\.", decimal=",")


class CellError(DataError):
    """Some cells of one column can't be read. Readers turn the row numbers into lines."""

    def __init__(self, problems: dict[int, str], column: str = "") -> None:
        super().__init__(problems, column)
        self.problems, self.column = problems, column

    def __str__(self) -> str:
        row, problem = next(iter(self.problems.items()))
        return f"Row {row + 1}: {problem}."


def describe(column: str, value: object, problem: str) -> str:
    shown = repr(value)
    return f"{shown if len(shown) <= 60 else shown[:59] + '…'} in column {column!r} {problem}"


def refuse(cells: pl.Series, bad: pl.Series, problem: str) -> None:
    """Raise a CellError if any cell is marked as `bad`."""
    if bad.any():
        found = zip(bad.arg_true(), cells.filter(bad).to_list(), strict=True)
        problems = {row: describe(cells.name, value, problem) for row, value in found}
        raise CellError(problems, cells.name)


def to_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Binary):
        return text_series(cells.to_list()).alias(cells.name)
    if cells.dtype.is_float():
        return to_id(cells)  # a frame stores 4 as 4.0 beside a gap or a 4.5
    return cells.cast(pl.String)


def to_id(cells: pl.Series) -> pl.Series:
    """Text without padding. The number 7 is "7" even when it was stored as 7.0."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = to_text(cells).str.strip_chars()
    return text.set(blank, None) if (blank := text.eq_missing("")).any() else text


def to_name(cells: pl.Series) -> pl.Series:
    """An id that people type, so its accents may be composed or not."""
    return to_id(cells).str.normalize("NFC")


def folded(cells: pl.Series) -> pl.Series:
    """Text for looking words up: plain width, lower case, and null for marks of absence."""
    text = to_text(cells).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return text.set(text.is_in(MISSING).fill_null(False), None)


def has_decimal_commas(text: pl.Series) -> bool:
    """Whether some cell is a number whose comma can only be a decimal mark."""
    comma = text.str.contains(r"^[+-]?\d+(?:\.\d{3})*,\d+(?:[eE][+-]?\d+)?$")
    return bool((comma & ~text.str.contains(_COMMA_GROUPS)).any())


def _has_decimal_points(text: pl.Series) -> bool:
    point = text.str.contains(r"^[+-]?\d+(?:,\d{3})*\.\d+$")
    return bool((point & ~text.str.contains(_POINT_GROUPS)).any())


def parse_numbers(
    cells: pl.Series, *, decimal_comma: bool = False, whole: bool = False, verdicts: bool = False
) -> pl.Series:
    """Floats, with null for whatever is no number. With `verdicts`, pass is 1 and fail is 0."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).fill_nan(None)
    text = to_text(cells)
    if decimal_comma and _has_decimal_points(text):  # a column's own cells outrank its neighbours'
        decimal_comma = False
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() == text.null_count() and not decimal_comma:
        return numbers
    spellings = text.unique().drop_nulls()
    words = folded(spellings)
    digits = words.str.replace_all(r"^'|us\$|usd|[\s$%'’]", "").str.replace("−", "-")
    grouped = digits.str.contains(_COMMA_GROUPS)
    if decimal_comma or has_decimal_commas(digits):
        bare = digits.str.replace_all(".", "", literal=True)
        digits = bare.zip_with(digits.str.contains(_POINT_GROUPS), digits).str.replace(",", ".")
    elif grouped.any():
        if not whole and not digits.str.contains(r"\d\.\d|,\d{3},").any():
            problem = "may have a decimal comma or a thousands separator; write it without one"
            refuse(cells, text.is_in(spellings.filter(grouped).implode()), problem)
        digits = digits.str.replace_all(",", "").zip_with(grouped, digits)
    values = digits.cast(pl.Float64, strict=False).fill_nan(None)
    values = (values / 100).round(15).zip_with(words.str.ends_with("%"), values)
    if verdicts:
        words = words.str.strip_chars(".。!\ufe0f")
        values = values.fill_null(words.replace_strict(_VERDICTS, default=None))
    return text.replace_strict(spellings, values, default=None, return_dtype=pl.Float64)


def is_share(cells: pl.Series) -> pl.Series:
    """Which cells are no plain numbers but verdicts or percentages, and so on 0-1 as they are."""
    if cells.dtype != pl.String:
        return pl.repeat(cells.dtype == pl.Boolean, len(cells), eager=True)
    return cells.str.contains(r"^\D*$|[%％]")


def refuse_unread(cells: pl.Series, values: pl.Series, problem: str) -> pl.Series:
    """Return `values`, unless a cell that held something has become null."""
    if values.null_count() > cells.null_count():
        refuse(cells, values.is_null() & folded(cells).is_not_null(), problem)
    return values


def to_number(cells: pl.Series, decimal_comma: bool = False) -> pl.Series:
    numbers = parse_numbers(cells, decimal_comma=decimal_comma)
    refuse(cells, numbers.is_infinite(), "is not a finite number")
    return refuse_unread(cells, numbers, "is not a number")


def to_integer(cells: pl.Series, decimal_comma: bool = False) -> pl.Series:
    if cells.dtype.is_integer():
        return refuse_unread(cells, cells.cast(pl.Int64, strict=False), "is too large")
    if cells.dtype == pl.String and not decimal_comma and not has_decimal_commas(cells):
        problem = "may have a decimal point or a thousands separator; write it without one"
        refuse(cells, cells.str.contains(r"^\s*[1-9]\d{0,2}\.\d{3}\s*$"), problem)
    numbers = parse_numbers(cells, decimal_comma=decimal_comma, whole=True)
    integers = numbers.set((numbers % 1 != 0).fill_null(False), None).cast(pl.Int64, strict=False)
    return refuse_unread(cells, integers, "is not a whole number")


def to_boolean(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    numbers = parse_numbers(cells, verdicts=True)
    flags = numbers.replace_strict({0.0: False, 1.0: True}, default=None, return_dtype=pl.Boolean)
    return refuse_unread(cells, flags, "is neither true nor false")


def to_choice(cells: pl.Series, choices: tuple[str, ...]) -> pl.Series:
    if cells.dtype == pl.String and cells.is_in(choices).all():
        return cells
    words = folded(cells).str.replace_all(r"[\s-]+", "_")
    refuse(cells, ~words.is_in(choices), f"is not one of {', '.join(choices)}")
    return words
