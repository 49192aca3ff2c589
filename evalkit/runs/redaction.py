"""Remove secrets from every text in a frame, nested ones included."""

import json

import polars as pl

from evalkit.secrets import PATTERNS, known_secrets, redact_column

_SHAPES = "|".join(PATTERNS.values())
# In JSON text a line break is `\n`, which leaves no word boundary before the next word.
_SHAPES_ANYWHERE = _SHAPES.replace(r"(?-u:\b)", "")
_IDS = ("trace_id", "parent_id")


def redacted(frame: pl.DataFrame) -> pl.DataFrame:
    known = known_secrets()
    columns = [name for name, dtype in frame.schema.items() if _has_text(dtype)]
    if not any(_suspect(part, known) for part in frame.select(columns).iter_slices(10_000)):
        return frame
    return frame.with_columns(
        _redact(pl.col(name), frame.schema[name], known) for name in columns if name not in _IDS
    )


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _has_text(dtype: object) -> bool:
    if isinstance(dtype, pl.List):
        return _has_text(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return any(_has_text(field.dtype) for field in dtype.fields)
    return dtype in (pl.String, pl.Categorical)


def _suspect(frame: pl.DataFrame, known: list[str]) -> bool:
    """One search of the whole frame as text: nearly all are clean, and then cost no more."""
    text = frame.write_ndjson()
    return any(_escaped(secret) in text for secret in known) or bool(
        pl.Series([text]).str.contains(_SHAPES_ANYWHERE).item()
    )


def _redact(column: pl.Expr, dtype: object, known: list[str]) -> pl.Expr:
    if isinstance(dtype, pl.List):
        return column.list.eval(_redact(pl.element(), dtype.inner, known))
    if isinstance(dtype, pl.Struct):
        texts = [field for field in dtype.fields if _has_text(field.dtype)]
        return column.struct.with_fields(_redact(pl.field(f.name), f.dtype, known) for f in texts)
    return redact_column(column.cast(pl.String), known)
