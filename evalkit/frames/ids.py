"""Ids for traces that came without them. The hashes are XXH3, whose values are frozen."""

import polars as pl
from xxhash import xxh3_64_hexdigest

from evalkit.errors import DataError

_SEPARATOR = "\x1f"


def _joined(*parts: pl.Expr) -> pl.Expr:
    return pl.concat_str([part.fill_null("") for part in parts], separator=_SEPARATOR)


def _each(column: str, *fields: str) -> pl.Expr:
    item = _joined(*map(pl.element().struct.field, fields))
    return pl.col(column).list.eval(item).list.join(_SEPARATOR)


# References, usage and error flags stay out: they depend on the options a file was read with,
# and its traces, scores and labels must get the same ids.
_CONTENT = _joined(
    *map(pl.col, ("sample_id", "variant", "parent_id", "step", "input", "output")),
    pl.col("trial").cast(pl.String),
    _each("messages", "role", "content"),
    _each("tool_calls", "name"),
)
_USER_TURN = (
    pl.element().struct.field("content").filter(pl.element().struct.field("role") == "user")
)
_TASK = pl.coalesce(
    pl.col("messages").list.eval(_USER_TURN).list.join(_SEPARATOR).replace("", None),
    pl.col("input").replace("", None),
)


def _hashed(frame: pl.DataFrame, text: pl.Expr) -> list[str]:
    cells = frame.select(text.fill_null("").cast(pl.Binary)).to_series().to_list()
    return list(map(xxh3_64_hexdigest, cells))


class IdLedger:
    """Fills in ids and refuses duplicates, alike for one frame and for its batches in turn."""

    def __init__(self) -> None:
        self._occurrences: dict[str, int] = {}
        self._seen: set[str] = set()

    def fill(self, traces: pl.DataFrame) -> pl.DataFrame:
        if traces["trace_id"].has_nulls():
            ids = traces["trace_id"].clone()
            absent = ids.is_null()
            hashes = self._numbered(_hashed(traces.filter(absent), _CONTENT))
            traces = traces.with_columns(trace_id=ids.scatter(absent.arg_true(), hashes))
        if traces["sample_id"].has_nulls():
            task = traces.select(task=_TASK)
            digests = pl.Series(_hashed(task, pl.col("task")), dtype=pl.String)
            shared = pl.when(task["task"].is_not_null()).then(digests)
            traces = traces.with_columns(pl.coalesce("sample_id", shared, "trace_id"))
        return traces

    def admit(self, ids: pl.Series) -> None:
        """Refuse an id that repeats, within this batch or from an earlier one."""
        refuse_duplicates(ids)
        fresh = ids.to_list()
        if not self._seen.isdisjoint(fresh):
            raise _duplicate(next(id_ for id_ in fresh if id_ in self._seen))
        self._seen.update(fresh)

    def _numbered(self, hashes: list[str]) -> pl.Series:
        counts, ids = self._occurrences, []
        for digest in hashes:
            count = counts[digest] = counts.get(digest, 0) + 1
            ids.append(digest if count == 1 else f"{digest}-{count}")
        return pl.Series(ids, dtype=pl.String)


def refuse_duplicates(ids: pl.Series) -> None:
    if ids.n_unique() < len(ids):
        raise _duplicate(ids.filter(ids.is_duplicated())[0])


def _duplicate(id_: str) -> DataError:
    return DataError(
        f"Duplicate trace_id {id_!r}: each trace needs its own. If the column names the test "
        "case, make it `sample_id`, and trace ids will be derived."
    )
