"""The sections of a report. Each runs one analysis and lays out what it found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import polars as pl

from evalkit import plot
from evalkit.analysis.audit import audit
from evalkit.analysis.calibration import calibrate
from evalkit.analysis.calibration.target import USUAL_TARGET
from evalkit.analysis.inputs import describe_scorers
from evalkit.analysis.rates import pass_rate
from evalkit.analysis.run_comparison import compare_runs
from evalkit.analysis.scorer_comparison import compare_scorers
from evalkit.analysis.summary import summarize
from evalkit.runs.redaction import redacted
from evalkit.widgets.records import Records
from evalkit.widgets.rendering import picture

_SHOWN_TRACES = 5
_MEANS_IN_FINDING = 4


@dataclass(frozen=True)
class Material:
    """What a report is made from. `scores` has been checked, and `labels` read."""

    scores: pl.DataFrame
    labels: pl.DataFrame | None
    traces: pl.DataFrame | None
    scorer: Any
    target: Mapping[str, Any]
    variants: tuple[str, str] | None
    text: bool

    def shown(self, captions: Mapping[str, str]) -> list[tuple[str, str]]:
        """Each caption with its trace as HTML; nothing if trace text is left out."""
        if not self.text or not captions:
            return []
        wanted = pl.col("trace_id").is_in(list(captions))
        traces = None if self.traces is None else redacted(self.traces.filter(wanted))
        records = Records(
            self.scores.filter(wanted), traces if traces is not None and traces.height else None
        )
        return [(text, records.html(key, styled=False)) for key, text in captions.items()]


@dataclass(frozen=True)
class Content:
    finding: str = ""
    notes: Sequence[str] = ()
    pictures: Mapping[str, str] = field(default_factory=dict)  # by description
    tables: Sequence[pl.DataFrame] = ()
    traces: Sequence[tuple[str, str]] = ()


def distributions(given: Material) -> Content:
    summary = summarize(given.scores).sort(pl.row_index().min().over("scorer"), maintain_order=True)
    means = list(_means(summary))
    ok, skipped, failed = summary.select(pl.sum("n_ok", "n_skipped", "n_error")).row(0)
    finding = f"Rows scored: {ok:,}; skipped: {skipped:,}; failed to score: {failed:,}."
    if 0 < len(means) <= _MEANS_IN_FINDING:
        finding = f"{'; '.join(means)}. {finding}"
    return Content(
        finding,
        ["Intervals are 95%, and take the sample as the independent unit."],
        {"Each scorer's scores": picture(lambda: plot.distribution(given.scores))},
        [_lean(summary.select(pl.exclude(r"^p\d\d$")))],
    )


def _lean(table: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that say nothing: counts of zero, and bounds where nothing failed."""
    idle = [name for name in table.columns if name.startswith("n_") and not table[name].sum()]
    if "n_error" in idle:
        idle += [name for name in table.columns if name.endswith(("_min", "_max"))]
    if "higher_is_better" in table.columns and table["higher_is_better"].all():
        idle.append("higher_is_better")
    return table.drop(idle)


def _means(summary: pl.DataFrame) -> Iterator[str]:
    for row in summary.drop_nulls("mean").iter_rows(named=True):
        where = "".join(f" in {row[key]}" for key in ("step", "variant") if row.get(key))
        yield "{scorer} averages {mean:.2f} ({low:.2f} to {high:.2f})".format_map(row) + where


def threshold(given: Material) -> Content:
    if given.labels is None:
        return Content(
            "With no labels, there is no telling how far to trust the scores or where to cut them.",
            ["Label about 100 random traces with `ek.label`, and pass the labels to the report."],
        )
    options = {"scores": given.scores, "labels": given.labels, "scorer": given.scorer}
    cut, notes = calibrate(**options, **(given.target or USUAL_TARGET)), []
    if cut.outcome != "found" and not given.target:
        notes = [f"This cut carries no guarantee. Asked for one: {cut.finding}"]
        cut = calibrate(**options)
    return Content(cut.finding, [*notes, *cut.notes], {"The cut": picture(cut.plot)}, [cut.table])


def true_rate(given: Material) -> Content | None:
    if given.labels is None:
        return None
    rates = pass_rate(given.scores, given.labels)
    pictures = {"Pass rates": picture(lambda: plot.pass_rate(rates))}
    return Content(" ".join(rates["finding"]), (), pictures, [_lean(rates.drop("finding"))])


def change(given: Material) -> Content | None:
    if given.variants is None:
        return None
    found = compare_runs(given.scores, baseline=given.variants[0], candidate=given.variants[1])
    notes = getattr(found, "notes", ())
    return Content(
        found.finding, notes, {"Each scorer's change": picture(found.plot)}, [_lean(found.table)]
    )


def agreement(given: Material) -> Content | None:
    kinds = {name: info.kind for name, info in describe_scorers(given.scores).items()}
    if len(kinds) < 2:
        return None
    found = compare_scorers(given.scores, given.labels)
    pictures = {"Agreement between scorers": picture(found.plot_agreement)}
    if found.ranking is not None:
        pictures = {"Scorers against the labels": picture(found.plot), **pictures}
    best_first = list(kinds) if found.ranking is None else found.ranking["scorer"].to_list()
    rule = min(best_first, key=lambda name: kinds[name] != "rule")
    judge = min(best_first, key=lambda name: (name == rule, kinds[name] != "judge"))
    pictures[f"{rule} against {judge}"] = picture(lambda: found.plot_pair(rule, judge))
    differing = found.disagreements(rule, judge).unique(
        "sample_id", keep="first", maintain_order=True
    )

    captions = {
        key: f"{rule} and {judge} disagree on {key}"
        for key in differing["trace_id"].head(_SHOWN_TRACES)
    }
    return Content(found.finding, found.notes, pictures, [found.table], given.shown(captions))


def judges(given: Material) -> Content | None:
    if "judge" not in given.scores["kind"]:
        return None
    found = audit(given.scores, given.labels, traces=given.traces)
    return Content(found.finding, getattr(found, "notes", ()), {}, [found.table])


def worst(given: Material) -> Content:
    goodness = pl.when("higher_is_better").then("score").otherwise(1 - pl.col("score"))
    rows = (
        given.scores.drop_nulls("score")
        .group_by("trace_id", maintain_order=True)
        .agg(pl.first("sample_id", "variant"), mean_score=goodness.mean(), scorers=pl.len())
        .sort("mean_score", maintain_order=True)
        .unique("sample_id", keep="first", maintain_order=True)
        .head(2 * _SHOWN_TRACES)
    )
    captions = {
        key: f"{key}: mean score {mean:.2f}"
        for key, mean in rows.select("trace_id", "mean_score").iter_rows()
    }
    note = "Ranked by the mean of their scores, with higher made better; one trace a sample."
    traces = given.shown(captions)
    return Content(notes=[note], tables=[] if traces else [rows], traces=traces)


def provenance(given: Material) -> Content:
    columns = [name for name in ("kind", "version", "judge_model") if name in given.scores.columns]
    scorers = given.scores.group_by("scorer", maintain_order=True).agg(
        pl.col(columns).drop_nulls().first()
    )
    frames = {
        "traces": (given.traces, ["trace_id", "input", "output", "expected"]),
        "scores": (given.scores, ["trace_id", "scorer", "version", "status", "score"]),
        "labels": (given.labels, ["trace_id", "sample_id", "rater", "label"]),
    }
    data = [
        {"data": name, "rows": frame.height, "fingerprint": _fingerprint(frame, keys)}
        for name, (frame, keys) in frames.items()
        if frame is not None
    ]
    packages = ", ".join(f"{name} {version(name)}" for name in ("evalkit", "polars", "scipy"))
    note = f"Made on {datetime.now(UTC):%Y-%m-%d} with {packages}."
    return Content(notes=[note], tables=[scorers, pl.DataFrame(data)])


def _fingerprint(frame: pl.DataFrame, columns: list[str]) -> str:
    """SHA-256 of those columns as JSON lines, in an order that doesn't depend on the frame's."""
    frame = frame.select(name for name in columns if name in frame.columns)
    digest = sha256()
    for part in frame.sort(pl.exclude("input", "output", "expected")).iter_slices(50_000):
        digest.update(part.write_ndjson().encode())
    return digest.hexdigest()[:16]
