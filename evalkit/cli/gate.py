"""`evalkit gate`: a verdict on a scores file, as an exit code."""

from pathlib import Path
from typing import Annotated

import typer

from evalkit.cli.user_code import load
from evalkit.errors import ArgumentError

_EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


def gate(
    scores: Annotated[list[Path], typer.Argument(help="Scores files, such as one per variant.")],
    rules: Annotated[
        str, typer.Option(help="A Python file that defines `rules`, or FILE.py:NAME.")
    ] = "gates.py",
    traces: Annotated[
        Path | None, typer.Option(help="The traces, to show the worst ones' input and output.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a Markdown summary here.")] = None,
) -> None:
    """Check scores against rules. Exits 0 for pass, 1 for fail and 3 for inconclusive."""
    import polars as pl

    from evalkit.analysis.gate import gate as decide
    from evalkit.readers.scores import read_scores
    from evalkit.readers.traces import read_traces

    paths = [path.resolve() for path in (*scores, Path(rules), traces, junit, markdown) if path]
    for report in filter(None, (junit, markdown)):
        if paths.count(report.resolve()) > 1:
            raise ArgumentError(f"{report} is named twice, and a report would overwrite it.")
    chosen = load(rules, "rules", "gates")
    frame = pl.concat([read_scores(path) for path in scores], how="diagonal_relaxed")
    result = decide(frame, chosen, traces=read_traces(traces) if traces else None)
    typer.echo(result.to_text())
    for path, render in ((junit, result.to_junit), (markdown, result.to_markdown)):
        if path:
            _write(path, render())
    raise typer.Exit(_EXIT_CODES[result.verdict])


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ArgumentError(
            f"Can't write {path}: {error.strerror}. Choose another path."
        ) from error
