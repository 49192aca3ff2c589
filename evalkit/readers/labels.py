"""People's verdicts as a labels frame."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

import polars as pl

from evalkit.errors import ArgumentError, ReadError
from evalkit.frames.boundary import is_frame
from evalkit.frames.cells import CellError, refuse, to_choice, to_name, to_number, to_text
from evalkit.frames.schemas import LABELS, TRACES, Drawn
from evalkit.frames.traces import as_series
from evalkit.readers import label_log
from evalkit.readers.flat import has_schema
from evalkit.readers.formats import TABLE, Format
from evalkit.readers.keys import has_content, with_ids
from evalkit.readers.mapping import Columns, Renamer, check_columns
from evalkit.readers.merging import stacked
from evalkit.readers.names import LABEL_NAMES, TRACE_NAMES
from evalkit.readers.pass_rules import PassWhen, judged, read_cells
from evalkit.readers.reading import OnError, Reading, collector_paused, converted, trace_tables
from evalkit.readers.source import Source
from evalkit.readers.table import Table
from evalkit.readers.traces import typed

_NAMES = {**TRACE_NAMES, **LABEL_NAMES}
_KEYS = ("sample_id", "variant", "trial")
# What identifies a trace. The rest of a traces table is of no use here, so it can't be at fault.
_IDENTITY = ("trace_id", *_KEYS, "parent_id", "step", "input", "output", "messages", "tool_calls")


def read_labels(
    source: Any,
    *,
    columns: Columns | None = None,
    pass_when: PassWhen = None,
    drawn: Drawn | None = None,
    encoding: str | None = None,
    on_error: OnError = "raise",
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read a file, frame, list of dicts or labelling widget as labels, a row a trace and rater.

    Pass and fail may have any usual spelling, and rows with no label are left out. Ratings stay
    numbers unless `pass_when` says what passes: a comparison (">=4"), the passing value or values
    (`False` where true means bad), a function or a polars expression. `drawn` says how the traces
    were picked, for rows that don't. `columns={"label": ["ann", "bo"]}` reads a column for each
    rater. The other arguments are those of `read_traces`.
    """
    if drawn not in (None, *get_args(Drawn)):
        raise ArgumentError(f"`drawn` must be one of {', '.join(get_args(Drawn))}, not {drawn!r}.")
    if not is_frame(source):
        source = getattr(source, "frame", source)
    reading = Reading(source, None, encoding, on_error, sheet)
    columns = check_columns(columns, _NAMES)
    frames, origin = [], "label"
    for format, sources in reading.groups():
        if sources[0].path and label_log.is_log(sources[0].head):
            format, sources = TABLE, [Source(label_log.read_log(sources[0].path), reading.options)]
        with collector_paused():
            rows, renamer = _rows(format, sources, columns, pass_when)
        frames.append(rows)
        origin = renamer.origins.get("label", origin)
    labels = _identified(stacked(frames), reading.name).drop_nulls("label")
    reading.finish(labels.height)
    labels = labels.with_columns(
        label=judged(labels["label"], pass_when, origin, reading.name),
        drawn=pl.col("drawn").fill_null(pl.lit(drawn, pl.String)),
    )
    keys = [key for key in _KEYS if labels[key].count()]
    own = [name for name in labels.columns if name not in _NAMES]
    return _once_each(labels[[*LABELS, *keys, *own]], reading.name)


def _rows(
    format: Format, sources: list[Source], columns: Columns, pass_when: PassWhen
) -> tuple[pl.DataFrame, Renamer]:
    source, frames, labelled = sources[0], [], False
    renamer = Renamer(source, columns, _NAMES)
    raters = columns.get("label")
    for table in trace_tables(format, sources):
        exported = has_schema(table.columns, LABELS)
        table = renamer.rename(table)
        named = "trace_id" in table.columns
        for doubt in renamer.doubts:
            if doubt.column in LABELS or (doubt.column in _IDENTITY and not named):
                if doubt.column in ("input", "output") and "sample_id" in table.columns:
                    table.columns.pop("output", None)  # an id derived from a part matches nothing
                else:
                    raise doubt
        labelled = labelled or "label" in table.columns
        needed = (*LABELS, *(_KEYS if named else _IDENTITY))
        kept = {
            name: cells
            for name, cells in table.columns.items()
            if name in needed or (exported and name not in _NAMES)
        }
        convert = partial(_typed, flat=format is TABLE, raters=raters, pass_when=pass_when)
        frames.append(converted(replace(table, columns=kept), source, convert))
    renamer.finish()
    if not labelled and any(frame.height for frame in frames):
        raise ReadError(
            f"{source.name} has no column that evalkit knows as a label. {renamer.listing()} "
            "Name it, as in columns={'label': 'verdict'}."
        )
    return stacked(frames or [_typed(Table({}, []), True, None, pass_when)]), renamer


def _typed(table: Table, flat: bool, raters: Any, pass_when: PassWhen) -> pl.DataFrame:
    def cells(name: str) -> pl.Series:
        absent = pl.Series(dtype=pl.String).clear(table.height)
        return as_series(name, table.columns.get(name, absent))

    others = {name: column for name, column in table.columns.items() if name not in LABEL_NAMES}
    probability = to_number(cells("probability"), table.decimal_comma)
    refuse(probability, (probability <= 0) | (probability > 1), "is not above 0 and at most 1")
    rows = typed(replace(table, columns=others), flat).with_columns(
        rater=to_name(cells("rater")),
        note=to_text(cells("note")),
        drawn=to_choice(cells("drawn"), get_args(Drawn)),
        probability=probability,
    )
    read = partial(read_cells, pass_when=pass_when, decimal_comma=table.decimal_comma)
    if isinstance(raters, list | tuple):
        each = [[row[at] for row in table.columns["label"]] for at in range(len(raters))]
        rows = stacked(
            [
                rows.with_columns(label=read(as_series(name, labels)), rater=pl.lit(name))
                for name, labels in zip(raters, each, strict=True)
            ]
        )
    else:
        rows = rows.with_columns(label=read(cells("label")))
    if rows["trace_id"].count() and not rows["sample_id"].count():
        nameless = rows["trace_id"].is_null() & rows["label"].is_not_null()
        if nameless.any():
            problem = "the label has no trace_id"
            raise CellError({row % table.height: problem for row in nameless.arg_true()})
    return rows


def _identified(rows: pl.DataFrame, place: str) -> pl.DataFrame:
    if has_content(rows) and not rows["trace_id"].count():
        return rows.with_columns(with_ids(rows, ["rater"])["trace_id"])
    if rows["label"].count() and not (rows["trace_id"].count() or rows["sample_id"].count()):
        raise ReadError(
            f"{place} doesn't say which trace each label is for. It needs a `trace_id` column, "
            "or `sample_id` or `id`; name yours, as in columns={'trace_id': 'run'}."
        )
    return rows


def _once_each(labels: pl.DataFrame, place: str) -> pl.DataFrame:
    """A named rater has one label for a trace. Rows without a name may be several people's."""
    if not labels["rater"].count():
        return labels
    key = [name for name in labels.columns if name in TRACES] + ["rater"]
    anonymous = pl.col("rater").is_null()
    labels = labels.filter(anonymous | pl.struct(*key, "label").is_first_distinct())
    torn = labels.filter(~anonymous & pl.struct(key).is_duplicated())
    if torn.height:
        row = torn.row(0, named=True)
        raise ReadError(
            f"{place}: {row['rater']!r} gave {row['trace_id'] or row['sample_id']!r} two "
            "different labels. Keep one, or add the variant or trial that tells them apart."
        )
    return labels
