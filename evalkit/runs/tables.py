"""Frames to the store's rows, and back."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from evalkit.frames.schemas import JUDGE_COLUMNS
from evalkit.runs.redaction import redacted
from evalkit.runs.values import as_text

Schema = Mapping[str, pl.DataType]

_ROWS_AT_ONCE = 2000


def to_rows(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Each row as the columns of `schema`, then its other columns as one JSON object."""
    frame = redacted(json_safe(frame))
    others = [name for name in frame.columns if name not in schema]
    extra = pl.struct(others).struct.json_encode() if others else pl.lit("{}")
    stored = [_stored(name, dtype) for name, dtype in schema.items()]
    return frame.select(*stored, extra.alias("extra"))


def json_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """`frame` with Python objects and bytes as text."""
    return frame.with_columns(
        pl.Series(name, [as_text(value) for value in frame[name]], pl.String)
        for name, dtype in frame.schema.items()
        if dtype in (pl.Object, pl.Binary)
    )


def _stored(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if isinstance(dtype, pl.List):  # polars encodes only structs, so wrap and unwrap
        text = pl.struct(v=column).struct.json_encode().str.strip_prefix('{"v":').str.head(-1)
        return pl.when(column.is_not_null()).then(text).alias(name)
    return column.to_physical()


def from_rows(rows: Iterable[tuple[Any, ...]], schema: Schema) -> pl.DataFrame:
    """The inverse of `to_rows`. Few rows at a time are Python objects."""
    flat = {name: _stored_type(dtype) for name, dtype in schema.items()}
    parts, extra, rows = [pl.DataFrame(schema=flat)], list[str](), iter(rows)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        *values, others = zip(*batch, strict=True)
        parts.append(pl.DataFrame(list(map(pl.Series, flat, values, flat.values()))))
        extra.append("\n".join(others))
    frame = pl.concat(parts).with_columns(
        pl.col(name).str.json_decode(dtype) if dtype == pl.List else pl.col(name).cast(dtype)
        for name, dtype in schema.items()
        if dtype != flat[name]
    )
    own = user_columns(msgspec.json.Decoder().decode_lines("\n".join(extra)))
    return frame.hstack([column for column in own if column.name not in schema])


def _stored_type(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.List):
        return pl.String()
    return pl.Int64() if dtype in (pl.Boolean, pl.Datetime) else dtype


def user_columns(records: Sequence[Mapping[str, Any]]) -> list[pl.Series]:
    """Columns from JSON objects. One whose values have no type in common becomes text."""
    names = dict.fromkeys(name for record in records for name in record)
    return [_inferred(name, [record.get(name) for record in records]) for name in names]


def _inferred(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    try:
        if name in JUDGE_COLUMNS:
            return pl.Series(name, values, JUDGE_COLUMNS[name])
        if kinds == {int, float}:
            return pl.Series(name, values, pl.Float64)
        if kinds in ({list}, {dict}):
            lines = msgspec.json.Encoder().encode_lines([{name: value} for value in values])
            return pl.read_ndjson(lines, infer_schema_length=None)[name]
        if len(kinds) == 1:
            return pl.Series(name, values)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        pass
    return pl.Series(name, [as_text(value) for value in values], pl.String)
