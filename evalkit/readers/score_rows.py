"""Long tables, wide tables and other tools' exports, as one row for each trace and scorer.

The values are still as they were written: `scores` puts them on a common scale.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import polars as pl

from evalkit.errors import ReadError
from evalkit.frames import cells as convert
from evalkit.frames.schemas import COPIED_TO_SCORES, JUDGE_COLUMNS, SCORES, TRACES, Kind, Status
from evalkit.frames.traces import as_series
from evalkit.readers.flat import has_schema
from evalkit.readers.formats import TABLE, Batch, Format
from evalkit.readers.keys import with_ids
from evalkit.readers.mapping import Columns, Renamer
from evalkit.readers.merging import stacked
from evalkit.readers.names import SCORE_NAMES, TRACE_NAMES, find_column, plain_name, recognise
from evalkit.readers.reading import converted, tables, trace_tables
from evalkit.readers.source import Source
from evalkit.readers.table import Table, values
from evalkit.readers.traces import typed

NAMES = {**TRACE_NAMES, **SCORE_NAMES}
WRITTEN = "__written__"  # the cell as text, where it is not a number
SCALED = "__scaled__"  # the row is evalkit's own, so its score is on 0-1 already
SHARE = "__share__"  # the cell was a verdict or a percentage, which no scale applies to

_CONTENT = [name for name in TRACES if name not in COPIED_TO_SCORES]
_REASONS = ("reason", "explanation", "理由", "原因")
_VERDICTS = ["pass", "passed", "fail", "通过", "不通过", "未通过"]
_STATUSES: dict[str, str | None] = {
    "success": "ok",
    "completed": "ok",
    "failed": "error",
    "skip": "skipped",
}


def score_rows(
    format: Format, sources: list[Source], columns: Columns, scorers: Collection[str] | None
) -> pl.DataFrame | None:
    if format.scores:
        return _carried(format, sources, columns)
    found = list(trace_tables(format, sources))
    if not found:
        return None
    names = dict.fromkeys(name for table in found for name in table.columns)
    spotted, _ = recognise(names, NAMES, columns, sources[0].name)
    if _names_cases(found[0], spotted):
        del spotted["scorer"]
    wide = scorers and all(find_column(name, names) or "." in name for name in scorers)
    if columns.get("scorer") or (
        format is TABLE
        and all(columns.get(name) or name in spotted for name in ("scorer", "score"))
        and not (wide and spotted.get("scorer") != "scorer")
    ):
        return _long(found, sources[0], columns, exported=has_schema(names, SCORES))
    return _wide(found, format, sources[0], columns, scorers)


def _names_cases(table: Table, spotted: dict[str, str]) -> bool:
    """Whether a `name` column holds the names of test cases, one each, and not of scorers."""
    case = next((spotted[key] for key in ("trace_id", "sample_id", "input") if key in spotted), "")
    if plain_name(spotted.get("scorer", "")) not in ("name", "key") or table.height < 2:
        return False
    checked = [name for name in (spotted["scorer"], case) if name in table.columns]
    return all(as_series(name, table.columns[name]).n_unique() == table.height for name in checked)


def _renamed(found: list[Table], renamer: Renamer) -> Iterator[Table]:
    for table in map(renamer.rename, found):
        for doubt in renamer.doubts:
            if doubt.column not in _CONTENT or not {"trace_id", "sample_id"} & set(table.columns):
                raise doubt
        yield table
    renamer.finish()


def _long(found: list[Table], source: Source, columns: Columns, exported: bool) -> pl.DataFrame:
    renamer = Renamer(source, columns, dict.fromkeys(NAMES, "") if exported else NAMES)
    renamed = _renamed(found, renamer)
    rows = stacked([converted(t, source, partial(_long_rows, flat=not exported)) for t in renamed])
    named = any(rows[name].count() for name in ("trace_id", "sample_id", "input", "output"))
    if rows.height and not named:
        raise ReadError(
            f"{source.name} doesn't say which trace each score is for. {renamer.listing()} "
            "Name the column, as in columns={'trace_id': 'run'}."
        )
    if not rows["run_failed"].count():  # on a score's own row, an error may well be the scorer's
        failed = pl.col("error").is_not_null()
        rows = rows.with_columns(
            status=pl.when(failed).then(pl.lit("error")).otherwise("status"),
            reason=pl.coalesce("error", "reason"),
            run_failed=False,
        )
    rows = _with_failures(with_ids(rows, ["scorer"])).with_columns(pl.lit(exported).alias(SCALED))
    rows = rows.drop(name for name in _CONTENT if not (exported and name in renamer.origins))
    return rows[
        [name for name in dict.fromkeys([*found[0].columns, *rows.columns]) if name in rows]
    ]


def _long_rows(table: Table, flat: bool) -> pl.DataFrame:
    comma = table.decimal_comma

    def cells(name: str) -> pl.Series:
        return as_series(name, table.columns.get(name, pl.Series(dtype=pl.String).clear(height)))

    height, ours = table.height, (*SCORE_NAMES, *JUDGE_COLUMNS)
    others = {name: column for name, column in table.columns.items() if name not in ours}
    scorer, status = convert.to_name(cells("scorer")), cells("status")
    convert.refuse(scorer, scorer.is_null(), "names no scorer")
    if not convert.to_text(status).is_in(get_args(Status)).all():
        status = convert.folded(status)
        # Beside "passed", "failed" is a low score's verdict; beside "completed", the scorer's fate.
        verdicts = [*_VERDICTS, "failed"] if status.is_in(_VERDICTS).any() else []
        status = status.replace(_STATUSES | dict.fromkeys(verdicts))
    readers: dict[Any, Any] = {
        pl.String: convert.to_text,
        pl.Boolean: convert.to_boolean,
        pl.Int64: partial(convert.to_integer, decimal_comma=comma),
        pl.Float64: partial(convert.to_number, decimal_comma=comma),
    }
    dtypes = {
        name: SCORES[name] for name in ("reason", "higher_is_better", "run_failed", "version")
    }
    optional = {**JUDGE_COLUMNS, "scale_min": pl.Float64(), "scale_max": pl.Float64()}
    dtypes |= {name: dtype for name, dtype in optional.items() if name in table.columns}
    return typed(replace(table, columns=others), flat).with_columns(
        *_values(cells("score"), comma),
        *(readers[type(dtype)](cells(name)).alias(name) for name, dtype in dtypes.items()),
        scorer=scorer,
        kind=convert.to_choice(cells("kind"), get_args(Kind)),
        status=convert.to_choice(status, get_args(Status)),
    )


def _values(cells: pl.Series, decimal_comma: bool) -> list[pl.Series]:
    numbers = convert.parse_numbers(cells, decimal_comma=decimal_comma, verdicts=True)
    written = pl.Series(dtype=pl.String).clear(len(cells))
    if numbers.null_count() > cells.null_count():
        written = convert.to_text(cells).set(numbers.is_not_null(), None)
    return [numbers.alias("score"), written.alias(WRITTEN), convert.is_share(cells).alias(SHARE)]


def _with_failures(rows: pl.DataFrame) -> pl.DataFrame:
    failed = pl.col("error").is_not_null()
    known = "run_failed" in rows.columns
    return rows.with_columns(run_failed=pl.col("run_failed").fill_null(failed) if known else failed)


def _wide(
    found: list[Table],
    format: Format,
    source: Source,
    columns: Columns,
    scorers: Collection[str] | None,
) -> pl.DataFrame:
    # Asked-for scores move out of the way first, as one may be called `steps` or `target`.
    picks = {f"__score_{at}__": name for at, name in enumerate(scorers or ())}
    if not picks and columns.get("score"):
        picks = {"__score_0__": str(columns["score"])}
    mapping = {name: theirs for name, theirs in columns.items() if name != "score"} | picks
    renamer = Renamer(source, mapping, TRACE_NAMES)
    read = partial(typed, flat=format is TABLE, keep_text=picks)
    traces = stacked([converted(table, source, read) for table in _renamed(found, renamer)])
    own = traces.columns[len(TRACES) :]
    picks = picks or {name: name for name in own if _holds_scores(traces[name])}
    if not picks and traces.height:
        raise ReadError(
            f"{source.name} has no column of scores. {renamer.listing()} Name them, as in "
            "scorers={'em': 'rule'}, or a long table's with columns={'scorer': ..., 'score': ...}."
        )
    reasons = {column: _reason_column(name, own, len(picks) == 1) for column, name in picks.items()}
    taken = (*picks, *reasons.values())
    traces = _with_failures(with_ids(traces))
    kept = [name for name in own if name not in taken and name not in SCORE_NAMES]
    shared = traces[[*COPIED_TO_SCORES, "run_failed", *kept]]
    comma, parts = any(table.decimal_comma for table in found), []
    for column, name in picks.items():
        try:
            scores = _values(traces[column].alias(name), comma)
        except convert.CellError as error:
            raise ReadError(f"{source.name}: {error}") from None
        reason = convert.to_text(traces[why]) if (why := reasons[column]) else None
        part = shared.with_columns(*scores, scorer=pl.lit(name), reason=reason)
        parts.append(part.cast({"reason": pl.String}).with_row_index("__row__"))
    return (
        pl.concat(parts).sort("__row__", maintain_order=True).drop("__row__") if parts else shared
    )


def _holds_scores(cells: pl.Series) -> bool:
    if plain_name(cells.name).endswith(_REASONS) or cells.name in ("status", "higher_is_better"):
        return False
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric() or cells.dtype == pl.Boolean
    sample = convert.folded(cells.head(1000)).drop_nulls()
    return 2 * convert.parse_numbers(sample, whole=True, verdicts=True).count() > len(sample)


def _reason_column(scorer: str, names: list[str], alone: bool) -> str | None:
    wanted = [plain_name(scorer) + word for word in (*_REASONS, "reasoning")]
    wanted += _REASONS if alone else ()
    return next((name for name in names if plain_name(name) in wanted), None)


def _carried(format: Format, sources: list[Source], columns: Columns) -> pl.DataFrame | None:
    """The scores in another tool's export, with what its traces say about each run."""

    def batches() -> Iterator[Batch]:
        for source in sources:
            yield from format.scores(source)  # type: ignore[misc]

    source, frames = sources[0], []
    held: dict[int, tuple[int, dict[str, Any]]] = {}  # traces given in place of an id
    for table in tables(batches, format, source):
        given = values(table.columns.pop("trace", [None] * table.height))
        table.columns["__held__"] = [
            None if trace is None else held.setdefault(id(trace), (len(held), trace))[0]
            for trace in given
        ]
        frames.append(converted(table, source, partial(_long_rows, flat=False)))
    if not frames:
        return None
    rows = stacked(frames)
    found = list(trace_tables(format, sources)) if rows["trace_id"].count() else []
    parts = [_runs(found, source, columns)] if found else []
    if held:
        parts.append(
            _runs([Table.of_dicts([trace for _, trace in held.values()])], source, columns)
        )
        ids = parts[-1]["trace_id"].gather(rows["__held__"].cast(pl.Int64))
        rows = rows.with_columns(pl.col("trace_id").fill_null(ids))
    runs = pl.concat(parts).unique("trace_id", keep="first", maintain_order=True)
    about = [name for name in runs.columns if name != "trace_id"]
    rows = rows.join(runs, "trace_id", "left", suffix="__run", maintain_order="left")
    rows = rows.with_columns(pl.coalesce(f"{name}__run", name).alias(name) for name in about)
    rows = _with_failures(with_ids(rows, ["scorer"]))
    return rows.drop("__held__", *_CONTENT, *(f"{name}__run" for name in about))


def _runs(found: list[Table], source: Source, columns: Columns) -> pl.DataFrame:
    renamer = Renamer(source, {k: v for k, v in columns.items() if k in TRACES}, TRACE_NAMES)
    read = partial(typed, flat=False)
    traces = stacked([converted(table, source, read) for table in map(renamer.rename, found)])
    renamer.finish()
    return with_ids(traces)[[*COPIED_TO_SCORES, "error"]]
