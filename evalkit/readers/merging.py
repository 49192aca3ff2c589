"""The types of users' own columns, which may differ from batch to batch and file to file."""

import polars as pl

from evalkit.frames.cells import CellError, folded, parse_numbers, to_text

_INTEGER = r"^\s*-?(?:0|[1-9]\d{0,17})\s*$"
_CODE = r"^\s*(?:\+|-?0\d|\d{19})"  # 007, a telephone number, or more digits than a number holds


def infer_type(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Numbers or booleans if every cell of a text column is one; otherwise the text."""
    if text.dtype != pl.String or text.null_count() == len(text):
        return text
    sample = folded(text.drop_nulls().head(20))
    if sample.is_in(["true", "false"]).all() and (words := folded(text)).count():
        return words == "true" if words.is_in(["true", "false"]).all() else text
    if not sample.str.contains(r"^[-+.]?\d[\d.,e+-]*$").all() or text.str.contains(_CODE).any():
        return text
    if text.str.contains(_INTEGER).all():
        return text.str.strip_chars().cast(pl.Int64, strict=False)
    try:
        numbers = parse_numbers(text, decimal_comma=decimal_comma)
    except CellError:
        return text
    whole_column = numbers.count() and not folded(text.filter(numbers.is_null())).count()
    return numbers.alias(text.name) if whole_column else text


def _is_blank(cells: pl.Series) -> bool:
    if isinstance(cells.dtype, pl.List):
        return not cells.list.len().sum()
    return cells.null_count() == len(cells)


def common_schema(frames: list[pl.DataFrame]) -> pl.Schema:
    """Every column, in the one type that holds all its values: text, if nothing else does."""
    columns: dict[str, list[pl.Series]] = {}
    for frame in frames:
        for cells in frame:
            columns.setdefault(cells.name, []).append(cells)
    return pl.Schema({name: _common_type(parts) for name, parts in columns.items()})


def _common_type(parts: list[pl.Series]) -> pl.DataType:
    if all(part.dtype == parts[0].dtype for part in parts):
        return parts[0].dtype
    filled = [part for part in parts if part.count()] or parts
    if all(isinstance(part.dtype, pl.List) for part in filled):
        filled = [part for part in filled if not _is_blank(part)] or filled[:1]
    dtypes = {part.dtype for part in filled}
    if len(dtypes) == 1:
        return dtypes.pop()
    if all(dtype.is_numeric() for dtype in dtypes):
        return pl.Int64() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    return pl.String()


def fitted(cells: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """`cells` as `dtype`, or None if that would change a value."""
    if cells.dtype == dtype:
        return cells
    if not cells.count():
        return pl.Series(cells.name, dtype=dtype).clear(len(cells))
    if dtype == pl.String:
        return to_text(cells)
    if isinstance(dtype, pl.List) and isinstance(cells.dtype, pl.List) and _is_blank(cells):
        return pl.Series(cells.name, cells.to_list(), dtype)
    if dtype.is_numeric() and cells.dtype.is_numeric():
        cast = cells.cast(dtype, strict=False)
        return cast if dtype.is_float() or cast.eq_missing(cells).all() else None
    return None


def aligned(frame: pl.DataFrame, schema: pl.Schema) -> dict[str, pl.Series | None]:
    absent = pl.Series(dtype=pl.Null).clear(frame.height)
    columns = frame.to_dict()
    return {
        name: fitted(columns[name] if name in columns else absent.alias(name), dtype)
        for name, dtype in schema.items()
    }


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    if len(frames) > 1:
        schema = common_schema(frames)
        frames = [f if f.schema == schema else pl.DataFrame(aligned(f, schema)) for f in frames]
    return pl.concat(frames, rechunk=False)
