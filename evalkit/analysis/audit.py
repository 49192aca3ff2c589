"""The usual ways in which a judge goes wrong."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from evalkit.analysis.audit_checks import Check, Subject, run_checks
from evalkit.analysis.cutoffs import cuts_for
from evalkit.analysis.inputs import (
    ATTEMPTED,
    ESSENTIALS,
    check_scores,
    in_one_step,
    pick_scorers,
    rows_of,
)
from evalkit.analysis.labelled import NOT_RANDOM, join_labels
from evalkit.analysis.pairing import FEWEST_SAMPLES
from evalkit.analysis.result import Result
from evalkit.analysis.trace_text import check_traces
from evalkit.analysis.wording import NAMED, counted
from evalkit.errors import DataError
from evalkit.frames.boundary import Frame, like, to_polars

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SCHEMA = {
    "scorer": pl.String,
    "check": pl.String,
    **dict.fromkeys(("value", "low", "high"), pl.Float64),
    "n": pl.Int64,
    "flagged": pl.Boolean,
    "detail": pl.String,
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Audit(Result):
    """The result of `audit`: a row for each scorer and check.

    `flagged` is null where a check could not be run, and `detail` then says what it needs.
    """

    finding: str
    notes: tuple[str, ...]
    table: Frame

    def plot(self, ax: Axes | None = None) -> Axes | Figure:
        """Every check's figure with its interval. Flagged ones stand out."""
        from evalkit.drawing.audit import draw_audit

        return draw_audit(to_polars(self.table), ax)


def audit(
    scores: Frame,
    labels: Any = None,
    *,
    scorer: Any = None,
    traces: Frame | None = None,
    thresholds: Any = None,
    pass_when: Any = None,
    drawn: str | None = None,
    step: str | None = None,
) -> Audit:
    """Check judges for leniency, length bias, bunched scores, failures and self-disagreement.

    `scorer` is one scorer or several: by default every judge or, if there is none, every scorer.
    Leniency needs `labels`; length bias needs `traces`; self-agreement needs a judge that was run
    with `repeats=`. Verdicts are taken at 0.5, unless `thresholds` gives a number, a calibration
    or a dict of those by scorer.
    """
    frame = check_scores(scores)
    chosen = pick_scorers(frame, scorer, "scorer")
    if scorer is None:
        chosen = [one for one in chosen if one.kind == "judge"] or chosen
    cuts = cuts_for(frame, thresholds)
    rows, chosen = in_one_step(frame, chosen, step, named=scorer is not None)
    # A crashed run is given the worst score without the judge being asked.
    asked = ATTEMPTED & ~pl.col("run_failed")
    if not rows.select(asked.any()).item():
        raise DataError(
            "There is nothing to audit: every row is skipped, unsampled or a failed run."
        )
    rows = _with_lengths(rows, traces).select(*ESSENTIALS, "run_failed", "^(judge_draws|length)$")
    labelled, notes, usable = None, [], False
    if labels is not None:
        labelled = join_labels(rows, labels, pass_when=pass_when, drawn=drawn)
        rows, suspect = labelled.rows, labelled.looks_picked(labelled.rows.filter(asked))
        notes = [NOT_RANDOM] if suspect else labelled.notes
        usable = not (suspect or labelled.by_class)
    if crashed := rows.filter("run_failed")["trace_id"].n_unique():
        notes.append(f"Left out, as no scorer was asked: {counted(crashed, 'failed run')}.")
    rows = rows.filter(asked)
    checks = [
        (one.name, check)
        for one in chosen
        for check in run_checks(Subject(rows_of(rows, one), one, cuts[one.name], labelled, usable))
    ]
    entries = [(name, c.name, *c.figure, c.n, c.flagged, c.detail) for name, c in checks]
    table = pl.DataFrame(entries, _SCHEMA, orient="row").fill_nan(None)
    return Audit(finding=_finding(checks), notes=tuple(notes), table=like(table, scores))


def _with_lengths(rows: pl.DataFrame, traces: Frame | None) -> pl.DataFrame:
    length = pl.col("output").cast(pl.String).str.len_chars().fill_null(0).alias("length")
    rows = rows.drop("length", strict=False)
    if traces is None:
        return rows.with_columns(length) if "output" in rows.columns else rows
    text = check_traces(traces, rows)
    if text["output"].null_count() == text.height:
        raise DataError("`traces` has no 'output' to measure. Give the traces that were scored.")
    return rows.join(text.select("trace_id", length), "trace_id", "left", maintain_order="left")


def _finding(checks: list[tuple[str, Check]]) -> str:
    flagged = [(name, check.detail) for name, check in checks if check.flagged]
    if flagged:
        more = len(flagged) - NAMED
        rest = f"; the table has {more} more" if more > 0 else ""
        return f"{'; '.join(_clauses(flagged[:NAMED]))}{rest}."
    names = list(dict.fromkeys(name for name, _ in checks))
    who = names[0] if len(names) == 1 else f"these {len(names)} scorers"
    ran = {check.name for _, check in checks if check.flagged is not None}
    missing = dict.fromkeys(c.name.replace("_", " ") for _, c in checks if c.name not in ran)
    unchecked = f", though not every check could run ({', '.join(missing)})" if missing else ""
    if (most := max(check.n for _, check in checks)) < FEWEST_SAMPLES:
        return f"{counted(most, 'trace')} would hardly show a fault in {who}: score more."
    return f"No fault was found in {who}{unchecked}."


def _clauses(flagged: list[tuple[str, str]]) -> Iterator[str]:
    previous = None
    for name, detail in flagged:
        yield f"{'it' if name == previous else name} {detail}"
        previous = name
