"""Columns of times. A time without a zone is taken as UTC."""

import re
from datetime import UTC, datetime

import polars as pl

from evalkit.frames.cells import folded, refuse, refuse_unread, to_text

_UTC = pl.Datetime("us", "UTC")
_ISO = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d",
)
_DAY_AND_MONTH = r"^\s*(\d{1,2})([/.-])\s?(\d{1,2})[/.-]\s?\d{2}"
_SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970


def to_time(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.convert_time_zone("UTC").dt.cast_time_unit("us")
    if cells.dtype in (pl.Datetime, pl.Date):
        return cells.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    text = to_text(cells)
    times = _from_numbers(cells if cells.dtype.is_numeric() else text)
    if times.null_count() == text.null_count():
        return times
    year_first = text.set(~text.str.contains(r"^\d{4}-").fill_null(False), None)
    for layout in _ISO:
        if times.null_count() > text.null_count():
            parsed = year_first.str.to_datetime(layout, time_unit="us", strict=False)
            times = times.fill_null(parsed.dt.replace_time_zone("UTC"))
    if times.null_count() > text.null_count():
        times = times.fill_null(_from_words(text.set(times.is_not_null(), None)))
    return refuse_unread(cells, times, "is not a time; write it like 2025-01-31 14:05:00")


def _from_numbers(cells: pl.Series) -> pl.Series:
    """Seconds to nanoseconds since 1970, spreadsheet days and 20250131, told apart by size."""
    number = pl.col("number")
    micros = (
        pl.when(number.is_between(20_000, 80_000))
        .then(((number - _SPREADSHEET_EPOCH) * 86_400_000).round() * 1000)
        .when(number.is_between(19_000_000, 22_000_000) | number.is_between(1.9e13, 2.2e13))
        .then(None)  # a date without separators, left for `_from_words`
        .when(number.is_between(0, 1e11))
        .then(number * 1e6)
        .when(number.is_between(0, 1e14))
        .then(number * 1e3)
        .when(number.is_between(0, 1e17))
        .then(number)
        .when(number.is_between(0, 1e20))
        .then(number / 1e3)
    )
    numbers = cells.cast(pl.Float64, strict=False).to_frame("number")
    return numbers.select(micros.round().cast(pl.Int64).cast(_UTC).alias(cells.name)).to_series()


def _from_words(text: pl.Series) -> pl.Series:
    first, mark, second = (text.str.extract(_DAY_AND_MONTH, group) for group in (1, 2, 3))
    first, second = first.cast(pl.Int8, strict=False), second.cast(pl.Int8, strict=False)
    day_first, month_first = (first > 12).any() or (mark == ".").any(), (second > 12).any()
    if day_first == month_first:
        refuse(text, first != second, "may have the day or the month first; start with the year")
    spellings = text.filter(folded(text).is_not_null()).unique()
    times = pl.Series([_parse(spelling, day_first) for spelling in spellings], dtype=_UTC)
    return text.replace_strict(spellings, times, default=None, return_dtype=_UTC)


def _parse(text: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    text = re.sub(r"\s*[年月]\s*", "-", text[:100]).replace("日", " ").strip()
    text = re.sub(r"[时点分]\s*(?=\d)", ":", text).rstrip("分秒")
    text = re.sub(r"上午\s*(\S+)", r" \1 AM", re.sub(r"下午\s*(\S+)", r" \1 PM", text))
    text = re.sub(r"(?:GMT|UTC)(?=[+-])|\(.*\)", "", text)  # dateutil reverses GMT+8
    day_first = day_first and not text[:4].isdigit()
    try:
        # Two defaults expose a date with a part missing, which would be filled in silently.
        time, other = (
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC) if time == other else None
    except (ValueError, ArithmeticError):
        return None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset
