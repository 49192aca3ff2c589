"""Laying outcomes out as the scores frame: trace by trace, with the scorers in the order given."""

from collections.abc import Sequence

import polars as pl

from evalkit.frames.schemas import COPIED_TO_SCORES, JUDGE_COLUMNS, SCORES
from evalkit.scoring.outcome import OUTCOME
from evalkit.scoring.protocol import Rule, Scorer
from evalkit.scoring.rows import Rows
from evalkit.scoring.selection import failed


def outcome_schema(scorers: Sequence[Scorer]) -> pl.Schema:
    """It depends on the scorers alone, so that every batch of a stream has the same columns."""
    schema = pl.Schema(OUTCOME)
    if not all(isinstance(scorer, Rule) for scorer in scorers):
        schema["breakdown"] = pl.String()
    if any(scorer.kind != "rule" for scorer in scorers):
        schema.update(JUDGE_COLUMNS)
    return schema


def scores_table(
    rows: Rows,
    scorers: Sequence[Scorer],
    versions: Sequence[str],
    outcomes: Sequence[pl.DataFrame],
    keep: Sequence[str],
) -> pl.DataFrame:
    place = pl.int_range(len(rows) * len(scorers), dtype=pl.UInt32, eager=True)
    trace, scorer = place // len(scorers), place % len(scorers)
    of_traces = rows.frame(*COPIED_TO_SCORES, *keep).with_columns(run_failed=rows.shared(failed))
    of_scorers = pl.DataFrame(
        [
            (one.name, one.kind, one.higher_is_better, version)
            for one, version in zip(scorers, versions, strict=True)
        ],
        {name: SCORES[name] for name in ("scorer", "kind", "higher_is_better", "version")},
        orient="row",
    )
    schema = outcome_schema(scorers)
    stacked = pl.concat([pl.DataFrame(schema=schema), *outcomes], how="diagonal")
    table = of_traces[trace].hstack(of_scorers[scorer]).hstack(stacked[scorer * len(rows) + trace])
    return table.select(pl.col(name) for name in dict.fromkeys([*SCORES, *keep, *schema]))
