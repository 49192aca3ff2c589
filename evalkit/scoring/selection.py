"""Which rows a scorer gets: `where`, then `sample`, then references, then failed runs."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256

import numpy as np
import polars as pl

from evalkit.errors import DataError, EvalkitWarning
from evalkit.frames.schemas import TRACES
from evalkit.scoring.protocol import Combination, Need, Scorer
from evalkit.scoring.rows import Rows

# A crash is a likely cause for these to be missing, so their absence does not excuse a failed run.
_MADE_BY_THE_RUN = {
    *("output", "context", "messages", "tool_calls"),
    *("input_tokens", "output_tokens", "cost_usd", "duration_ms", "steps"),
}
_EMPTY_IS_MISSING = {"expected", "context", "messages"}


def _nowhere(rows: Rows) -> pl.Series:
    return pl.Series(np.zeros(len(rows), bool))


def failed(rows: Rows) -> pl.Series:
    """Whether the run itself failed. A blank `error`, as a spreadsheet leaves, is no failure."""
    if rows["error"].null_count() == len(rows):
        return _nowhere(rows)
    return (rows["error"].str.strip_chars() != "").fill_null(False)


def _draws(rows: Rows, column: str) -> pl.Series:
    ids = rows[column].cast(pl.String).fill_null(rows["trace_id"]).cast(pl.Binary).to_list()
    digests = b"".join([sha256(id_).digest() for id_ in ids])
    return pl.Series((np.frombuffer(digests, ">u8")[::4] >> 16) / 2**48)


def _columns(need: Need) -> tuple[str, ...]:
    return (need,) if isinstance(need, str) else need


def _words(need: Need) -> str:
    return " or ".join(f"`{column}`" for column in _columns(need))


def _is_missing(lists: pl.Series) -> pl.Series:
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    if items.dtype == pl.String and items.str.len_bytes().min() == 0:  # a blank cell
        lists = lists.list.filter(pl.element() != "")
    elif items.has_nulls():
        lists = lists.list.drop_nulls()
    return lists.list.len().eq_missing(0) | lists.is_null()


def _is_made_by_the_run(need: Need) -> bool:
    return not _MADE_BY_THE_RUN.isdisjoint(_columns(need))


def _lacks(rows: Rows, need: Need) -> pl.Series:
    lacking = ~_nowhere(rows)
    for name in _columns(need):
        if name in rows.columns:
            column = rows[name]
            lacking &= _is_missing(column) if name in _EMPTY_IS_MISSING else column.is_null()
    return lacking


def _meets_condition(scorer: Scorer, rows: Rows) -> pl.Series:
    assert scorer.condition is not None
    try:
        met = rows.frame().with_columns(scorer.condition.alias("where"))["where"]
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DataError(f"The `where` of scorer {scorer.name!r} failed: {cause}") from None
    if met.dtype != pl.Boolean:
        raise DataError(
            f"The `where` of scorer {scorer.name!r} gives {met.dtype}, not true or false."
        )
    return met.fill_null(False)


def exclusions(scorer: Scorer, rows: Rows, sample_by: str) -> list[tuple[pl.Series, str, str]]:
    """Mask, status and reason for each cause that keeps rows from a scorer. The first one wins."""
    causes = []
    if scorer.condition is not None:
        causes.append((~_meets_condition(scorer, rows), "skipped", "Left out by `where`."))
    if scorer.sample_rate < 1:
        draws = rows.shared(_draws, scorer.sample_by or sample_by)
        reason = f"Not in the {scorer.sample_rate * 100:g}% sample."
        causes.append((draws >= scorer.sample_rate, "unsampled", reason))
    absent = [column for column in scorer.reads if column not in rows.columns]
    for need in (*scorer.needs, *absent):
        lacking = rows.shared(_lacks, need)
        if _is_made_by_the_run(need):
            lacking = lacking & ~rows.shared(failed)
        causes.append((lacking, "skipped", f"The trace has no {_words(need)}."))
    return [cause for cause in causes if cause[0].any()]


def check_columns(scorers: Sequence[Scorer], columns: Collection[str]) -> None:
    """Refuse a frame that lacks a column which a scorer reads."""
    for scorer in (part for whole in scorers for part in whole.walk()):
        wanted = [column for column in scorer.reads if column not in scorer.needs]
        if scorer.sample_by is not None and scorer.sample_by not in TRACES:
            wanted.append(scorer.sample_by)
        if missing := [column for column in wanted if column not in columns]:
            raise DataError(
                f"Scorer {scorer.name!r} reads the column {missing[0]!r}, which `traces` lacks. "
                f"Its columns are: {', '.join(columns)}. Rename yours, or map it with "
                f"read_traces(..., columns={{{missing[0]!r}: 'your name'}})."
            )


def _is_silent(rows: Rows) -> bool:
    """Whether these traces hold no sign of what the agent said or did."""
    if rows["output"].null_count() < len(rows):
        return False
    roles = rows["messages"].explode(empty_as_null=False, keep_nulls=False).struct["role"]
    return not ((roles == "assistant").any() or rows["tool_calls"].list.len().sum())


def check_references(scorers: Sequence[Scorer], batches: Iterable[Rows]) -> None:
    """Refuse a scorer that no row has the references for; for one part of several, only warn.

    Outputs that are all null, with nothing to explain it, are refused too. It stops reading
    `batches` once it has seen every reference and an output.
    """
    silent = any("output" in part.reads for scorer in scorers for part in scorer.walk())
    unseen = {need for scorer in scorers for part in scorer.walk() for need in part.needs}
    any_rows = any_finished = False
    for rows in filter(len, batches if unseen or silent else ()):
        any_rows, any_finished = True, any_finished or not failed(rows).all()
        silent = silent and _is_silent(rows)
        unseen = {need for need in unseen if _lacks(rows, need).all()}
        if not (unseen or silent):
            return
    if silent and any_finished:
        raise DataError(
            "No trace has an `output`. If yours are in another column, map it with read_traces("
            "..., columns={'output': 'your name'}). To score them as empty, pass strict=False."
        )
    if not any_finished:
        unseen = {need for need in unseen if not _is_made_by_the_run(need)}
    for scorer in scorers:
        if any_rows and (problem := _unusable(scorer, unseen)):
            raise DataError(
                f"{problem} Add the column, map yours to it with read_traces(..., columns=...), "
                "or leave the scorer out."
            )


def _unusable(scorer: Scorer, unseen: set[Need]) -> str | None:
    for need in scorer.needs:
        if need in unseen:
            return f"Scorer {scorer.name!r} needs {_words(need)}, which no trace has."
    if isinstance(scorer, Combination):
        problems = [problem for part in scorer.parts if (problem := _unusable(part, unseen))]
        if len(problems) == len(scorer.parts):
            return problems[0]
        for problem in problems:
            warnings.warn(f"{problem} It drops out of {scorer.name!r}.", EvalkitWarning, 2)
    return None
