"""Scores that exist already, as a scores frame."""

import math
import re
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, get_args

import polars as pl

from evalkit.errors import ArgumentError, ReadError
from evalkit.frames.schemas import SCORES, Kind
from evalkit.readers.mapping import Columns, check_columns
from evalkit.readers.merging import stacked
from evalkit.readers.names import find_column, plain_name
from evalkit.readers.reading import OnError, Reading, collector_paused
from evalkit.readers.score_rows import NAMES, SCALED, SHARE, WRITTEN, score_rows
from evalkit.readers.source import Source

Scale = tuple[float, float]

_RULE = re.compile(
    r"(^|[\W_])(em|f1|exact|match|includes|contains|equals|regex|pattern|string|bleu|rouge\w*"
    r"|chrf|meteor|levenshtein|non_llm|reward|rule)($|[\W_])",
    re.IGNORECASE,
)
_EMBEDDING = re.compile(r"embedding|cosine|bert_?score|semantic_similarity", re.IGNORECASE)
_ROUNDING = 1e-9  # a cosine of 1.0000000000000002 is on the scale
_BOUNDS = ("scale_min", "scale_max")
_WORKING: dict[str, Any] = {
    WRITTEN: pl.String,
    SCALED: pl.Boolean,
    SHARE: pl.Boolean,
    **dict.fromkeys(_BOUNDS, pl.Float64),
}


def read_scores(
    source: Any,
    *,
    scorers: Mapping[str, Kind] | Collection[str] | None = None,
    columns: Columns | None = None,
    scale: Mapping[str, Scale] | Scale | None = None,
    lower_is_better: Collection[str] = (),
    format: str | None = None,
    encoding: str | None = None,
    on_error: OnError = "raise",
    sheet: str | None = None,
) -> pl.DataFrame:
    """Read a long table, a wide table or another tool's export as a scores frame.

    `scorers` picks scores by name and gives their kinds, as in `{"em": "rule", "gpt4": "judge"}`.
    `scale={"gpt4": (0, 9)}` maps a scorer's values onto 0-1 and keeps the range in `scale_min`
    and `scale_max`. A cell that is empty, unreadable or off its scale becomes an `error` row;
    values outside 0-1 without a scale are refused. The other arguments are `read_traces`' own.
    """
    kinds, lower = _kinds(scorers), _names(lower_is_better)
    reading = Reading(source, format, encoding, on_error, sheet)
    columns = check_columns(columns, NAMES)
    with collector_paused():
        found = [score_rows(*group, columns, list(kinds) or None) for group in reading.groups()]
    frames = [frame for frame in found if frame is not None]
    if not frames and not all(Source(part, reading.options).is_empty for part in reading.parts):
        raise ReadError(f"{reading.name} holds no scores. `read_traces` reads its traces.")
    rows = stacked(frames) if frames else pl.DataFrame()
    dtypes = {name: dtype for name, dtype in {**SCORES, **_WORKING}.items() if name not in rows}
    rows = rows.with_columns(pl.Series(n, dtype=t).clear(rows.height) for n, t in dtypes.items())
    reading.finish(rows.height)
    present = rows["scorer"].unique(maintain_order=True).to_list()
    if kinds:
        kinds = {_known(name, present, "scorers"): kind for name, kind in kinds.items()}
        rows, present = rows.filter(pl.col("scorer").is_in(list(kinds))), list(kinds)
    _refuse_repeats(rows, present, reading.name)
    scales = scale if isinstance(scale, Mapping) else dict.fromkeys(present if scale else (), scale)
    scales = {_known(name, present, "scale"): _scale(name, span) for name, span in scales.items()}
    lower = [_known(name, present, "lower_is_better") for name in lower]
    rows = _described(_rescaled(rows, scales, reading.name), present, kinds, lower)
    spare = [WRITTEN, SCALED, SHARE, *(() if rows["scale_max"].count() else _BOUNDS)]
    return rows[[*SCORES, *(name for name in rows.columns if name not in (*SCORES, *spare))]]


def _names(names: Collection[str] | None) -> list[str]:
    if not isinstance(names, Collection | None):
        raise ArgumentError(f"Expected the names of scorers, as in ['toxicity'], not {names!r}.")
    return [names] if isinstance(names, str) else list(map(str, names or ()))


def _kinds(scorers: Mapping[str, Kind] | Collection[str] | None) -> dict[str, str | None]:
    if not isinstance(scorers, Mapping):
        return dict.fromkeys(_names(scorers))
    for name, kind in scorers.items():
        if kind not in get_args(Kind):
            kinds = ", ".join(get_args(Kind))
            raise ArgumentError(f"`scorers` must give {name!r} one of {kinds}, not {kind!r}.")
    return dict(scorers)


def _known(name: str, present: list[str], argument: str) -> str:
    if (found := find_column(name, present)) is None and present:
        listed = ", ".join(present[:40])
        raise ArgumentError(f"`{argument}` names {name!r}, but the scorers are: {listed}.")
    return found or name


def _scale(name: str, span: Any) -> Scale:
    ends = list(span) if isinstance(span, list | tuple) else []
    if len(ends) != 2 or not all(isinstance(end, Real) and math.isfinite(end) for end in ends):
        raise ArgumentError(f"`scale` must give {name!r} a pair such as (1, 5), not {span!r}.")
    if ends[0] >= ends[1]:
        raise ArgumentError(
            f"`scale` must give {name!r} its lowest value first; see also `lower_is_better`."
        )
    return float(ends[0]), float(ends[1])


def _refuse_repeats(rows: pl.DataFrame, present: list[str], place: str) -> None:
    if rows.n_unique(["trace_id", "scorer"]) < rows.height:
        row = rows.filter(pl.struct("trace_id", "scorer").is_duplicated()).row(0, named=True)
        raise ReadError(
            f"{place} has two scores from {row['scorer']!r} for trace {row['trace_id']!r}. "
            "If that column names the test case, make it `sample_id` with `columns=`."
        )
    spellings: dict[str, str] = {}
    for name in () if rows[SCALED].any() else present:
        other = spellings.setdefault(plain_name(name), name)
        if (
            other != name
            and rows.filter(pl.col("scorer").is_in([name, other]))["trace_id"].is_unique().all()
        ):
            raise ReadError(f"{place} spells one scorer as {other!r} and {name!r}. Keep one.")


def _by_scorer(values: Mapping[str, Any], dtype: type[pl.DataType]) -> pl.Expr:
    if not values:
        return pl.lit(None, dtype)
    new = pl.Series(list(values.values()), dtype=dtype)
    return pl.col("scorer").replace_strict(list(values), new, default=None, return_dtype=dtype)


def _rescaled(rows: pl.DataFrame, scales: dict[str, Scale], place: str) -> pl.DataFrame:
    low, high, value = pl.col("scale_min"), pl.col("scale_max"), pl.col("score")
    done = (pl.col(SCALED) & high.is_not_null()).fill_null(False)
    rows = rows.with_columns(done.alias(SCALED))
    for end, name in enumerate(_BOUNDS):
        declared = _by_scorer({scorer: span[end] for scorer, span in scales.items()}, pl.Float64)
        declared = pl.when(~pl.col(SCALED)).then(declared)
        rows = rows.with_columns(pl.coalesce(declared, name).alias(name))
    stated = pl.col("status").fill_null("ok")
    raw = ~pl.col(SCALED) & ~pl.col(SHARE).fill_null(False) & high.is_not_null()
    share = (
        pl.when(raw).then((value - low.fill_null(0)) / (high - low.fill_null(0))).otherwise(value)
    )
    off_scale = ~share.is_between(-_ROUNDING, 1 + _ROUNDING)
    wild = rows.filter((stated == "ok") & high.is_null() & off_scale & value.is_finite())
    if wild.height:
        name = wild["scorer"][0]
        seen = rows.filter(pl.col("scorer") == name)["score"]
        raise ReadError(
            f"{place}: {name!r} runs from {seen.min()!r} to {seen.max()!r}, and scores are 0 to 1. "
            f"Declare its range, as in scale={{{name!r}: (1, 5)}}, or leave it out of `scorers=`."
        )
    fault = (
        pl.when(stated != "ok")
        .then(None)
        .when(pl.col(WRITTEN).str.strip_chars() != "")
        .then(pl.format("The source has '{}', which is not a score.", pl.col(WRITTEN)))
        .when(value.is_null())
        .then(pl.lit("The source has no score here."))
        .when(off_scale)
        .then(
            pl.format(
                "{} is off the scale of {} to {}.", value, low.fill_null(0), high.fill_null(1)
            )
        )
    )
    rows = rows.with_columns(fault.alias(WRITTEN))
    failed = pl.col(WRITTEN).is_not_null()
    return rows.with_columns(
        score=pl.when((stated == "ok") & ~failed).then(share.clip(0, 1)),
        status=pl.when(failed).then(pl.lit("error")).otherwise(stated),
        reason=pl.when(failed)
        .then(pl.concat_str(WRITTEN, "reason", separator=" ", ignore_nulls=True))
        .otherwise("reason"),
        scale_min=pl.when(high.is_not_null()).then(low.fill_null(0)),
    )


def _described(
    rows: pl.DataFrame, present: list[str], kinds: dict[str, str | None], lower: list[str]
) -> pl.DataFrame:
    """Add kinds and directions: the caller's, else the source's, else what the name suggests."""
    guessed = {
        name: "embedding" if _EMBEDDING.search(name) else "rule" if _RULE.search(name) else "judge"
        for name in present
    }
    usual = {name: not plain_name(name).startswith("noisesensitivity") for name in present}  # ragas
    return rows.with_columns(
        kind=pl.coalesce(_by_scorer(kinds, pl.String), "kind", _by_scorer(guessed, pl.String)),
        higher_is_better=pl.coalesce(
            _by_scorer(dict.fromkeys(lower, False), pl.Boolean),
            "higher_is_better",
            _by_scorer(usual, pl.Boolean),
        ),
    )
