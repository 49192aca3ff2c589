"""`evalkit summarize`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalkit.cli.files import check_outputs, scale_of, scored_runs, show_summary, store_at
from evalkit.cli.options import Encoding
from evalkit.errors import ArgumentError


def summarize(
    scores: Annotated[str, Argument(help="A file of scores, or a store.")],
    by: Annotated[list[str] | None, Option(help="A further column to split by.")] = None,
    run: Annotated[
        list[str] | None, Option(help="In a store: the run; by default the latest with scores.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the table.")] = None,
    scorer: Annotated[list[str] | None, Option(help="In a file: take only this scorer.")] = None,
    scale: Annotated[
        list[str] | None, Option(help="In a file: NAME=LOW:HIGH, the range of a scorer's values.")
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Print each scorer's mean with its 95% interval, and count what was not scored."""
    import evalkit as ek

    check_outputs([scores], output)
    if store := store_at(scores, run):
        if scorer or scale or encoding:
            raise ArgumentError(f"{scores} is a store, so the options for files don't apply.")
        runs, frame = scored_runs(store, run)
        typer.echo(f"Run {', '.join(runs)}")
        by = list(dict.fromkeys(["run", *(by or ())])) if len(runs) > 1 else by
    else:
        scales = dict(map(scale_of, scale or ()))
        frame = ek.read_scores(scores, scorers=scorer, scale=scales, encoding=encoding)
    summary = ek.summarize(frame, by=by or None)
    if output:
        ek.write(summary, output)
    show_summary(summary)
