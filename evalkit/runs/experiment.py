"""Run agents over a data set, and score what they did."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from evalkit.errors import ArgumentError
from evalkit.frames.boundary import like, require_columns
from evalkit.frames.schemas import TRACES
from evalkit.models.loop import run_blocking
from evalkit.models.session import Session
from evalkit.runs.agents import Interrupted, as_agents
from evalkit.runs.cases import load_cases
from evalkit.runs.recording import optional_scorers
from evalkit.runs.redaction import redacted
from evalkit.runs.result import Run
from evalkit.runs.runner import Runner
from evalkit.runs.steps import StepScorers
from evalkit.runs.store import Store
from evalkit.scoring.job import Job
from evalkit.scoring.protocol import Scorer

Scorers: TypeAlias = Scorer | Iterable[Scorer]


def run(
    dataset: Any,
    agents: Any,
    scorers: Scorers = (),
    *,
    trials: int = 1,
    concurrency: int = 8,
    timeout: float | None = 600,
    store: Store | str | os.PathLike[str] | None = None,
    name: str | None = None,
    step_scorers: Mapping[str, Scorers] | None = None,
    keep: str | Sequence[str] = (),
    budget_usd: float | None = None,
    progress: bool = True,
) -> Run:
    """Run every agent on every case, `trials` times, and score the traces.

    A crash or a timeout becomes a trace with `error`, and gets every scorer's worst score.

    Args:
        dataset: Anything `read_traces` takes, a list of questions, or a dict of those by suite.
        agents: A function or a `Model`, a list of them, or a dict of them by variant. A function
            may be plain, async or a generator, and may give text, messages, events or a trace. Its
            parameters are filled by name from the case's columns, `trial`, `variant` and `case`
            (the whole row); a first parameter with any other name gets the `input`.
        scorers: What scores each whole run. May be empty.
        trials: How often each agent runs each case. `trial` counts from 0.
        concurrency: How many runs go at once. Plain functions run on threads.
        timeout: The seconds that one run may take, or None for no limit.
        store: Where each trace is kept as it finishes. The same call then resumes a run that was
            interrupted, repeating only the cases, or agents, that have changed.
        name: The run's name. A named run is taken up from the store even if it had finished.
        step_scorers: Scorers by step name, in place of those given to `@step`.
        keep: Further columns of the data set to copy to the scores.
        budget_usd: The most that judges may spend. The agents' own calls are not limited.
        progress: Whether to show progress bars.
    """
    return run_blocking(arun(**locals()))


async def arun(
    dataset: Any,
    agents: Any,
    scorers: Scorers = (),
    *,
    trials: int = 1,
    concurrency: int = 8,
    timeout: float | None = 600,
    store: Store | str | os.PathLike[str] | None = None,
    name: str | None = None,
    step_scorers: Mapping[str, Scorers] | None = None,
    keep: str | Sequence[str] = (),
    budget_usd: float | None = None,
    progress: bool = True,
) -> Run:
    """`run`, on the caller's event loop, where async agents then run too."""
    for argument, count in (("trials", trials), ("concurrency", concurrency)):
        if not isinstance(count, int) or count < 1:
            raise ArgumentError(f"`{argument}` must be a whole number from 1 up, not {count!r}.")
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise ArgumentError(f"`timeout` must be seconds above 0, or None, not {timeout!r}.")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise ArgumentError(f"`name` must be non-empty text, not {name!r}.")
    if not isinstance(step_scorers, Mapping | None):
        raise ArgumentError("`step_scorers` must be a dict, as in {'retrieve': [...]}.")
    whole, steps = optional_scorers(scorers), StepScorers(step_scorers)
    cases = load_cases(dataset)
    keep = [keep] if isinstance(keep, str) else list(keep)
    require_columns(cases, keep, "dataset")

    with Session(budget_usd, progress) as session:
        if whole:
            _check_before_paying(Job.of(whole, keep), cases, session)
        runner = Runner(cases, as_agents(agents, cases), trials, steps)
        runner.open(None if store is None else Store(store), name)
        try:
            traces = await runner.run(concurrency, timeout, progress)
        except Interrupted as interrupted:
            raise interrupted.__cause__ or interrupted from None
        steps.warn_of_unknown(traces)
        journal = runner.journal
        earlier = journal.store.scores(run=journal.name) if journal else None
        save = journal.store.add_scores if journal else None
        scores = await steps.score(traces, whole, session, earlier, save, keep)
    if journal:
        await asyncio.to_thread(journal.finish)
    traces, scores = (like(redacted(frame), dataset) for frame in (traces, scores))
    return Run(runner.name, runner.dataset_version, traces, scores, runner.n_resumed)


def _check_before_paying(job: Job, cases: pl.DataFrame, session: Session) -> None:
    """Refuse a judge that can't run, and a scorer whose references no case has."""
    job.prepare(session)
    # Of a failed run the engine asks only what its case gives. The agent may add other columns.
    read = {name for scorer in job.scorers for part in scorer.walk() for name in part.reads}
    to_come = dict.fromkeys(read.union(TRACES).difference(cases.columns), pl.lit(None))
    job.load(cases.with_columns(**to_come).with_columns(error=pl.lit("not run yet")))
