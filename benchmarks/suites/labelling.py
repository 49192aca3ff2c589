"""How narrow 100 labels make the pass rate of NQ301, by the way that they are drawn."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

import evalkit as ek
from benchmarks.harness import Row
from benchmarks.simulations.worlds import inside, seeded
from evalkit import scorers

LABELS = 100
DRAWS = 1000


def nq301() -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two rules' and two judges' scores, with every answer as its own sample, and all labels."""
    data = ek.datasets.load("nq301")
    rules = ek.score(data.traces, [scorers.exact_match(normalize="squad"), scorers.token_f1()])
    scores = pl.concat([data.scores, rules], how="diagonal_relaxed")
    return scores.select("trace_id", "scorer", "kind", "score"), data.labels.select(
        "trace_id", "label"
    )


def uniform(rng, consensus):
    return rng.choice(consensus.size, LABELS, replace=False), np.full(consensus.size, 1.0)


def stratified(rng, consensus):
    """Ten labels from each tenth of the scorers' ranking."""
    tenths = np.lexsort((rng.random(consensus.size), consensus)).reshape(10, -1)
    return rng.permuted(tenths, axis=1)[:, : LABELS // 10].ravel(), np.full(consensus.size, 1.0)


def guided(rng, consensus):
    """Half of the chance goes where the scorers are least sure."""
    doubt = np.sqrt(consensus * (1 - consensus))
    pull = 0.5 + 0.5 * doubt / doubt.mean()
    order = rng.permutation(consensus.size)
    marks = (rng.random() + np.arange(LABELS)) * consensus.size / LABELS
    return order[np.searchsorted(pull[order].cumsum(), marks)], pull


def estimates(
    scores: pl.DataFrame, labels: pl.DataFrame, way: Callable, draws: int
) -> pl.DataFrame:
    """The row of `pass_rate` for each of `draws` sets of labels."""
    means = scores.group_by("trace_id").agg(pl.col("score").mean())
    consensus = labels.join(means, on="trace_id", maintain_order="left")["score"].fill_null(0.5)
    rng, tables = seeded("nq301"), []
    for _ in range(draws):
        rows, pull = way(rng, consensus.to_numpy())
        drawn = labels[rows].with_columns(probability=pull[rows] * LABELS / labels.height)
        tables.append(ek.pass_rate(scores, drawn, drawn="random"))
    return pl.concat(tables)


def measure() -> Iterator[Row]:
    scores, labels = nq301()
    truth = labels["label"].mean()
    settings = [("gpt-4 alone", scores.filter(scorer="gpt-4"), uniform)]
    settings += [("four scorers", scores, way) for way in (uniform, stratified, guided)]
    for used, frame, way in settings:
        table = estimates(frame, labels, way, DRAWS)
        name = f"{used}, {way.__name__}"
        widest = 0.146 if way is uniform else None  # the other ways are here for comparison
        yield Row(f"{name}: mean width", (table["high"] - table["low"]).mean(), "", at_most=widest)
        yield Row(f"{name}: coverage", 100 * inside(table, truth).mean(), "%", at_least=93)
        yield Row(
            f"{name}: root mean square error", ((table["estimate"] - truth) ** 2).mean() ** 0.5, ""
        )
    alone = estimates(scores, labels, uniform, 200)
    yield Row("labels alone: mean width", (alone["labels_high"] - alone["labels_low"]).mean(), "")
