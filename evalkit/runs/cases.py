"""A data set as a frame of test cases, each with a fingerprint of its content."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import msgspec
import polars as pl

from evalkit.errors import DataError
from evalkit.frames.schemas import TRACES
from evalkit.readers.mapping import Columns
from evalkit.readers.traces import read_traces
from evalkit.runs.tables import json_safe

CASE_COLUMNS = ("sample_id", "input", "expected", "expected_tools", "context", "messages")
OF_A_RUN = {*TRACES, "run", "step_function", "case_version"} - {*CASE_COLUMNS}
# A data set has no results: its "answer" is the right one, its "model" or "cost" a plain column.
_UNFILLED = dict.fromkeys(["output", "variant", "cost_usd", "started_at"])
_DISPLACED = [f"{name}_original" for name in _UNFILLED if name != "output"]
_RESULTS = ("output_original", "messages")
_NAMESAKES = OF_A_RUN - {"trace_id", "case_version"}
_ENCODER = msgspec.json.Encoder(order="sorted")


def load_cases(dataset: Any) -> pl.DataFrame:
    """`CASE_COLUMNS`, `suite`, `case_version` and the user's own columns."""
    if isinstance(dataset, Mapping) and dataset and not _is_columns(dataset):
        suites = [
            read_cases(part).with_columns(suite=pl.lit(str(n))) for n, part in dataset.items()
        ]
        cases = pl.concat(suites, how="diagonal_relaxed")
    else:
        cases = read_cases(dataset)
    suite = pl.col("suite").cast(pl.String) if "suite" in cases.columns else pl.lit(None, pl.String)
    cases = cases.with_columns(suite=suite)
    # Suites that each count their cases from 1 must not merge into one sample.
    clash = pl.col("suite").n_unique().over("sample_id") > 1
    qualified = pl.concat_str("suite", "sample_id", separator="/", ignore_nulls=True)
    return cases.with_columns(
        sample_id=pl.when(clash).then(qualified).otherwise("sample_id"),
        case_version=pl.Series([digest(case) for case in contents(cases)], dtype=pl.String),
    )


def _is_columns(dataset: Mapping[Any, Any]) -> bool:
    """Whether a dict is one case or a table's columns, rather than suites."""
    return not {"input", "question", "问题"}.isdisjoint(dataset)


def read_cases(dataset: Any, columns: Columns | None = None, **options: Any) -> pl.DataFrame:
    """One suite's cases. `columns` and `options` are those of `read_traces`."""
    if isinstance(dataset, list | tuple):
        dataset = [{"input": case} if isinstance(case, str) else case for case in dataset]
    empty = isinstance(dataset, list | Mapping) and not dataset
    columns = {**_UNFILLED, **(columns or {})}
    if empty or (traces := read_traces(dataset, columns=columns, **options)).is_empty():
        raise DataError("The data set has no cases.")
    if not any(traces[name].count() for name in traces.columns if name in _RESULTS):
        # Nothing has run, so a column such as `steps` or `error` is the user's own.
        filled = [cells.name for cells in traces if cells.count()]
        own = [name for name in filled if name in _NAMESAKES and f"{name}_original" not in traces]
        renamed = traces.rename({name: f"{name}_original" for name in own})
        blank = [name for name in (*_DISPLACED, "output_original") if name not in filled]
        return renamed.drop(*OF_A_RUN, *blank, strict=False)
    # A conversation is a case up to its last question: what follows is the answer.
    roles = pl.col("messages").list.eval(pl.element().struct.field("role") == "user")
    asked = pl.col("messages").list.head(roles.list.len() - roles.list.reverse().list.arg_max())
    cases = traces.filter(pl.col("parent_id").is_null()).with_columns(
        messages=pl.when(roles.list.any()).then(asked)
    )
    return cases.drop(*OF_A_RUN, *_DISPLACED, strict=False)


def contents(cases: pl.DataFrame) -> list[dict[str, Any]]:
    """Each case without its ids, as plain values."""
    content = json_safe(cases.drop("sample_id", "suite", "case_version", strict=False))
    return list(map(_canonical, msgspec.json.Decoder().decode_lines(content.write_ndjson())))


def _canonical(value: Any) -> Any:
    """The same for a case whatever file it came from, and whatever columns other cases add."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def digest(value: Any, length: int = 12) -> str:
    return sha256(_ENCODER.encode(value)).hexdigest()[:length]


def version_of(cases: pl.DataFrame) -> str:
    keys = cases.select("suite", "sample_id", "case_version")
    return digest(keys.sort(keys.columns).rows())
