"""A whole analysis as one HTML file."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from evalkit.analysis.inputs import check_scores, one_step
from evalkit.analysis.labelled import join_labels
from evalkit.analysis.result import html_table
from evalkit.analysis.trace_text import check_traces
from evalkit.analysis.wording import counted
from evalkit.errors import ArgumentError, DataError
from evalkit.files import save
from evalkit.frames.boundary import Frame, is_frame, to_polars
from evalkit.readers.labels import read_labels
from evalkit.runs.redaction import redacted
from evalkit.secrets import redact
from evalkit.sharing import sections
from evalkit.sharing.page import render
from evalkit.sharing.sections import Content, Material
from evalkit.widgets.records import part_of, unpack
from evalkit.widgets.rendering import CSS

_TARGETS = ("max_false_pass", "max_false_fail", "min_precision", "costs", "threshold")
_SECTIONS: dict[str, Callable[[Material], Content | None]] = {
    "Scores": sections.distributions,
    "Where to draw the line": sections.threshold,
    "True pass rate": sections.true_rate,
    "Change between versions": sections.change,
    "How the scorers compare": sections.agreement,
    "Checks on the judges": sections.judges,
    "Worst traces": sections.worst,
    "Versions and data": sections.provenance,
}


def report(
    scores: Any,
    labels: Any = None,
    traces: Frame | None = None,
    *,
    path: str | os.PathLike[str] = "report.html",
    title: str = "Evaluation report",
    scorer: Any = None,
    baseline: str | None = None,
    candidate: str | None = None,
    step: str | None = None,
    text: bool = True,
    pass_when: Any = None,
    drawn: Any = None,
    **target: Any,
) -> Path:
    """Write the findings, plots and worst traces to one HTML file, and return its path.

    `scores` is a frame, or a store, run or data set, which brings its own traces and labels.
    `scorer` and the `target` go to `calibrate`; by default it seeks `max_false_pass=0.1` among all
    scorers. Two variants are compared in the order they appear, unless `baseline` and `candidate`
    say otherwise. `step` limits the report to that step.
    `text=False` leaves out every trace and reason. Keys are always removed.
    """
    if isinstance(labels, str | os.PathLike) and str(labels).lower().endswith(".html"):
        raise ArgumentError(f"To name the report's file, write `path={str(labels)!r}`.")
    if unknown := set(target) - set(_TARGETS):
        raise ArgumentError(f"`{unknown.pop()}` is no option. Targets are: {', '.join(_TARGETS)}.")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise ArgumentError(f"`path` must end in .html, unlike {str(path)!r}.")
    labels = part_of(scores, "labels") if labels is None else labels
    frame, traces = unpack(scores, traces)
    checked = redacted(check_scores(frame))
    checked = checked if step is None else one_step(checked, step)
    given = Material(
        checked,
        _read(labels, checked, pass_when, drawn),
        None if traces is None else check_traces(traces),
        scorer,
        target,
        _variants(checked, baseline, candidate),
        text,
    )
    counts = {"trace": "trace_id", "sample": "sample_id", "scorer": "scorer"}
    facts = [counted(checked[column].n_unique(), noun) for noun, column in counts.items()]
    facts.append("no labels" if given.labels is None else counted(given.labels.height, "label"))
    page = render(
        "report.html",
        title=redact(str(title)),
        subtitle=" ".join([" · ".join(facts) + ".", getattr(scores, "credit", "")]),
        sections=list(_filled(given)),
        css=CSS,
        html_table=html_table,
    )
    return save(path, page.encode(errors="replace"))


def _read(labels: Any, scores: pl.DataFrame, pass_when: Any, drawn: Any) -> pl.DataFrame | None:
    """The labels, or None if none has been made yet."""
    labels = labels if is_frame(labels) else getattr(labels, "frame", labels)
    if labels is None or (is_frame(labels) and to_polars(labels).is_empty()):
        return None
    frame = read_labels(labels, pass_when=pass_when, drawn=drawn)
    join_labels(scores, frame, ratings=True)  # labels of other traces are an error, not a finding
    return frame


def _variants(
    scores: pl.DataFrame, baseline: str | None, candidate: str | None
) -> tuple[str, str] | None:
    known = scores["variant"].drop_nulls().unique(maintain_order=True).to_list()
    named = [name for name in (baseline, candidate) if name is not None]
    others = [name for name in known if name not in named]
    if len(set(named) & set(known)) < len(named) or (len(named) == 1 and len(others) != 1):
        raise ArgumentError(f"`baseline` and `candidate` must be two of the variants: {known}.")
    if len(named) < 2 and len(known) != 2:
        return None
    return baseline or others.pop(0), candidate or others.pop(0)


def _filled(given: Material) -> Iterator[dict[str, Any]]:
    for number, (heading, fill) in enumerate(_SECTIONS.items(), 1):
        try:
            content = fill(given)
        except DataError as error:  # such as too few labels for this one analysis
            content = Content(f"Not available. {error}")
        if content is not None:
            yield {"heading": heading, "anchor": f"section-{number}", **vars(content)}
