"""`evalkit report`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evalkit.cli.files import column_map, scale_of, scored_runs, store_at
from evalkit.cli.options import OnError, Sheet, ToolError
from evalkit.cli.user_code import load
from evalkit.errors import ArgumentError, DataError


def report(
    file: Annotated[
        str | None, Argument(help="Traces, scores or a store; by default the bundled example.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file.")] = Path("report.html"),
    labels: Annotated[Path | None, Option(help="A file of labels.")] = None,
    scorers: Annotated[
        str | None, Option("--scorers", "-s", help="FILE.py with `scorers`, to score traces.")
    ] = None,
    traces: Annotated[str | None, Option(help="The traces behind a file of scores.")] = None,
    column: Annotated[
        list[str] | None, Option(help="OURS=THEIRS: maps a column of traces.")
    ] = None,
    tool_error: ToolError = None,
    encoding: Annotated[str | None, Option(help="The files' encoding, if not UTF-8.")] = None,
    sheet: Sheet = None,
    format: Annotated[str | None, Option(help="FILE's format, if not detected.")] = None,
    on_error: OnError = "raise",
    scored: Annotated[
        bool, Option("--scored", help="Use the scores that another tool put in FILE.")
    ] = False,
    scale: Annotated[
        list[str] | None, Option(help="NAME=LOW:HIGH, the range of a score in FILE.")
    ] = None,
    lower_is_better: Annotated[
        list[str] | None, Option(help="A score in FILE of which less is better.")
    ] = None,
    pass_when: Annotated[
        str | None, Option(help="Which labels pass: a comparison such as '>=4', or a value.")
    ] = None,
    step: Annotated[str | None, Option(help="Report on this step alone.")] = None,
    run: Annotated[
        list[str] | None, Option(help="In a store: the run; by default the latest.")
    ] = None,
    scorer: Annotated[str | None, Option(help="The scorer to calibrate.")] = None,
    max_false_pass: Annotated[float | None, Option(help="The calibration's target.")] = None,
    baseline: Annotated[str | None, Option(help="The variant to compare against.")] = None,
    candidate: Annotated[str | None, Option(help="The variant to compare.")] = None,
    text: Annotated[bool, Option(help="With --no-text, traces and reasons are left out.")] = True,
) -> None:
    """Write one self-contained HTML report. Traces get starter rules unless --scorers is given."""
    import evalkit as ek

    reading: dict[str, Any] = {"encoding": encoding, "on_error": on_error, "sheet": sheet}

    def read(source: str) -> Any:
        options = {**reading, "format": format if source == file else None}
        return ek.read_traces(source, columns=column_map(column), tool_error=tool_error, **options)

    def read_scores(source: str) -> Any:
        return ek.read_scores(
            source,
            columns=None if traces else column_map(column),
            scale=dict(map(scale_of, scale or ())),
            lower_is_better=lower_is_better or (),
            format=format,
            **reading,
        )

    scores: Any
    shown, marks = read(traces) if traces else None, None
    if file is None:
        scores = ek.datasets.load("support")
    elif store := store_at(file, run):
        runs, scores = scored_runs(store, run)
        shown, marks = store.traces(run=runs), store.labels(run=runs)
    elif traces or _holds_scores(file, encoding):
        scores = read_scores(file)
    elif scored or scale or lower_is_better:
        scores = read_scores(file)
        with suppress(DataError):  # a table of scores need have no text
            shown = read(file)
    else:
        shown, scores = read(file), None
    if scores is None:
        chosen = load(scorers, "scorers") if scorers else ek.starter_scorers(shown)
        scores = ek.score(shown, chosen)
        if not scorers:
            typer.echo(
                f"Scored with {', '.join(rule.name for rule in chosen)}. For your own scorers, "
                "add --scorers; for scores that the file already holds, --scored."
            )
    elif scorers:
        raise ArgumentError("--scorers is for a file of traces, and these have been scored.")

    path = ek.report(
        scores,
        ek.read_labels(labels, encoding=encoding, pass_when=pass_when) if labels else marks,
        shown,
        path=output,
        title=f"Evaluation of {Path(file).name if file else 'the example support agent'}",
        scorer=scorer,
        baseline=baseline,
        candidate=candidate,
        step=step,
        pass_when=None if labels else pass_when,
        text=text,
        **({} if max_false_pass is None else {"max_false_pass": max_false_pass}),
    )
    typer.echo(f"Wrote {path}")


def _holds_scores(file: str, encoding: str | None) -> bool:
    """Whether the file is a long table of scores, such as `evalkit score` writes."""
    from evalkit.readers.names import find_column
    from evalkit.readers.source import Options, Source

    rows = Source(Path(file), Options(encoding)).peek() if Path(file).is_file() else []
    return any(
        isinstance(row, dict) and find_column("scorer", row) and find_column("score", row)
        for row in rows
    )
