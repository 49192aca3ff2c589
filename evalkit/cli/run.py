"""`evalkit run`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evalkit.cli.files import check_outputs, column_map, show_summary
from evalkit.cli.options import Column, Encoding, Sheet
from evalkit.cli.user_code import load, split_reference


def run(
    dataset: Annotated[str, Argument(help="The test cases: a file, a folder or a glob.")],
    agents: Annotated[
        str,
        Option("--agents", "-a", help="FILE.py that defines `agents` or `agent`, or FILE.py:NAME."),
    ],
    scorers: Annotated[
        str | None,
        Option(
            "--scorers", "-s", help="FILE.py that defines `scorers`; by default the agents' file."
        ),
    ] = None,
    store: Annotated[Path, Option(help="Where the run is kept and resumed.")] = Path("evalkit.db"),
    name: Annotated[str | None, Option(help="The run's name in the store.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="A file for the scores.")] = None,
    traces: Annotated[Path | None, Option(help="A file for the traces.")] = None,
    trials: Annotated[int, Option(help="Runs of each case by each agent.")] = 1,
    concurrency: Annotated[int, Option(help="Runs at once.")] = 8,
    timeout: Annotated[float, Option(help="Seconds that one run may take.")] = 600,
    keep: Annotated[list[str] | None, Option(help="A column to copy to the scores.")] = None,
    budget_usd: Annotated[float | None, Option(help="The most that judges may spend.")] = None,
    column: Column = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Run agents on a data set and score them. The same command resumes an interrupted run."""
    import evalkit as ek
    from evalkit.runs.cases import read_cases

    check_outputs([dataset, store], output, traces)
    beside_agents = split_reference(agents)[0]
    result = ek.run(
        read_cases(dataset, column_map(column), encoding=encoding, sheet=sheet),
        load(agents, "agents", "agent"),
        load(scorers, "scorers") if scorers else load(beside_agents, "scorers", default=()),
        trials=trials,
        concurrency=concurrency,
        timeout=timeout,
        store=store,
        name=name,
        keep=keep or (),
        budget_usd=budget_usd,
    )
    for frame, path in ((result.scores, output), (result.traces, traces)):
        if path:
            ek.write(frame, path)
    typer.echo(f"{result.finding} It is kept in {store}.")
    if result.scores.height:
        show_summary(ek.summarize(result.scores))
