"""From labelled score rows to the arrays that the statistics take."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalkit.analysis.inputs import ORIENTED, ScorerInfo, has_repeats
from evalkit.analysis.labelled import Labelled
from evalkit.errors import DataError
from evalkit.stats.confusion import Codes, Estimate, Flags
from evalkit.stats.intervals import Floats
from evalkit.stats.lookup import numbered

_SORTED_UP_TO = 50_000


def in_fixed_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort, so that seeded choices don't depend on row order. Among very many rows none matters."""
    return rows.sort("trace_id", maintain_order=True) if rows.height <= _SORTED_UP_TO else rows


def codes_of(column: pl.Series) -> Codes:
    """Ids as the integers from 0 up."""
    if len(column) <= _SORTED_UP_TO:
        return column.rank("dense").to_numpy().astype(np.intp) - 1
    # An id's rows are usually together, and then counting the runs is enough.
    hashes = column.hash()
    starts = hashes.ne_missing(hashes.shift())
    runs, heads = starts.cum_sum().to_numpy().astype(np.intp) - 1, hashes.filter(starts)
    return numbered(heads.to_numpy())[runs] if has_repeats(heads) else runs


def label_weights(rows: pl.DataFrame, labelled: Labelled | None) -> Floats | None:
    """One over each label's chance of being drawn, or None where the chances are all equal."""
    if labelled is None or not labelled.weighted:
        return None
    chances = rows["probability"]
    if unknown := int((~(chances > 0).fill_null(False)).sum()):
        raise DataError(
            f"The labels were drawn with unequal probabilities, but {unknown:,} of them have none "
            "recorded, or zero. Fill in `probability`, or leave those labels out."
        )
    return np.asarray(1 / chances.to_numpy())


def scorer_places(rows: pl.DataFrame, scorers: list[ScorerInfo]) -> Codes:
    """Each row's scorer, as its position in `scorers`."""
    if len(scorers) == 1:
        return np.zeros(rows.height, np.intp)
    names = pl.Enum([scorer.name for scorer in scorers])
    return rows["scorer"].cast(names).to_physical().to_numpy().astype(np.intp)


@dataclass(frozen=True, eq=False)
class Wide:
    """Scores side by side: a row for each scorer, and a column for each trace."""

    scores: Floats  # oriented, and NaN where there is none
    places: Codes  # the position of each in the frame, or -1
    errors: Flags
    samples: Codes
    labels: Floats  # NaN where there is none
    weights: Floats | None


def widen(rows: pl.DataFrame, scorers: list[ScorerInfo], labelled: Labelled | None = None) -> Wide:
    traces = codes_of(rows["trace_id"])
    places = np.full((len(scorers), traces.max(initial=-1) + 1), -1)
    places[scorer_places(rows, scorers), traces] = np.arange(rows.height)
    first = places.max(axis=0)
    labels, weights = np.full(len(first), np.nan), None
    if labelled is not None:
        each = rows.select("label", "probability")[first]
        labels = each["label"].cast(pl.Float64).to_numpy()
        if (known := label_weights(each.drop_nulls("label"), labelled)) is not None:
            weights = np.zeros(len(first))
            weights[~np.isnan(labels)] = known
    return Wide(
        scores=np.append(rows.select(ORIENTED).to_series().to_numpy(), np.nan)[places],
        places=places,
        errors=np.append((rows["status"] == "error").to_numpy(), False)[places],
        samples=codes_of(rows["sample_id"].gather(first)),
        labels=labels,
        weights=weights,
    )


def some(weights: Floats | None, rows: Flags | Codes) -> Floats | None:
    return None if weights is None else weights[rows]


def number(value: float | None) -> float | None:
    """A plain float, or None in place of NaN."""
    return None if value is None or np.isnan(value) else float(value) + 0.0


def spread_out(figures: dict[str, Estimate]) -> dict[str, float | None]:
    """Estimates as `name`, `name_low` and `name_high`."""
    return {
        name + end: number(value)
        for name, figure in figures.items()
        for end, value in zip(("", "_low", "_high"), figure, strict=True)
    }
