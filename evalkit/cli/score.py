"""`evalkit score`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evalkit.cli.files import check_outputs, column_map, store_at
from evalkit.cli.options import Column, Encoding, OnError, Sheet, ToolError
from evalkit.cli.user_code import load
from evalkit.errors import ArgumentError
from evalkit.files import replacing


def score(
    traces: Annotated[str, Argument(help="A file, a folder, a glob or a store.")],
    scorers: Annotated[
        str, Option("--scorers", "-s", help="FILE.py that defines `scorers`, or FILE.py:NAME.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file for the scores. Parquet is written as it streams."),
    ] = None,
    format: Annotated[str | None, Option(help="The traces' format, if not detected.")] = None,
    column: Column = None,
    tool_error: ToolError = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    on_error: OnError = "raise",
    keep: Annotated[list[str] | None, Option(help="A column to copy to the scores.")] = None,
    budget_usd: Annotated[float | None, Option(help="The most that judges may spend.")] = None,
    run: Annotated[list[str] | None, Option(help="In a store: score only this run.")] = None,
) -> None:
    """Score traces. In a store, compute and keep whichever scores are missing."""
    import polars as pl

    import evalkit as ek

    store = store_at(traces, run)
    if store is None and output is None:
        raise ArgumentError("Name a file for the scores, as in: --output scores.parquet")
    reading: dict[str, Any] = {
        "format": format,
        "columns": column_map(column),
        "tool_error": tool_error,
    }
    reading |= {"encoding": encoding, "sheet": sheet}
    if store is not None and any(reading.values()):
        raise ArgumentError(f"{traces} is a store, so the options for reading files don't apply.")
    check_outputs([traces], output)
    chosen = load(scorers, "scorers")
    if store is not None:
        scores = store.score(chosen, run=run or None, keep=keep or (), budget_usd=budget_usd).lazy()
    else:
        lazy = ek.scan_traces(traces, on_error=on_error, **reading)
        scores = ek.score(lazy, chosen, keep=keep or (), budget_usd=budget_usd)

    if output and output.suffix.lower() == ".parquet":
        with replacing(output) as partial:
            scores.sink_parquet(partial)
        scores = pl.scan_parquet(output, glob=False)
    elif output:
        ek.write(collected := scores.collect(), output)
        scores = collected.lazy()
    counts = scores.group_by("status").len().sort("len", descending=True).collect()
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.rows()) or "none"
    typer.echo(f"Scores in {output or traces}: {statuses}.")
