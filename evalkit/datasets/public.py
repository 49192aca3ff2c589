"""Two public data sets, as evalkit's frames."""

from pathlib import Path

import polars as pl

from evalkit.datasets.dataset import Dataset
from evalkit.datasets.download import Origin
from evalkit.readers.labels import read_labels
from evalkit.readers.scores import read_scores
from evalkit.readers.source import Source
from evalkit.readers.traces import read_traces

NQ301 = Origin(
    "nq301",
    "ehsk/OpenQA-eval",
    "8b9317d0f0c92b52e1c71c0168dff74b5f76a5f4",
    "data",
    {
        "NQ301_human.tsv": "45ea9fa6106eb3a094efef41de12ce5b0bc88522cf310bcdf99277d4d297890e",
        "NQ301_gpt-4.tsv": "90ac9b7d868726908802d42d8f846b2f61e8bda557c352d8188a8965d9437ac6",
        "NQ301_BEM.tsv": "b755ff7fbad3b6909ba22ba5f45e9e01aef4512f1a1a5d3eb4124d4851efaf55",
    },
)
TAU_BENCH = Origin(
    "tau-bench-airline",
    "sierra-research/tau-bench",
    "59a200c6d575d595120f1cb70fea53cef0632f6b",
    "historical_trajectories",
    {"gpt-4o-airline.json": "e9e6c0297660c537f83d4fd9c476ce7a9a86ecd2784874b7bfc13be598e37bfa"},
)


def nq301() -> Dataset:
    # The files are paired by position: a spreadsheet changed three answers, and one repeats.
    human, gpt4, bem = (_table(NQ301.fetch(file)) for file in NQ301.checksums)
    ids = human.select(trace_id=pl.format("answer-{}", pl.row_index() + 1), sample_id="id")
    traces = ids.with_columns(
        input=human["Question"],
        output=human["Model answer"],
        expected=bem["Gold answers"].str.split(" | "),
    )
    probabilities = bem["BEM probs per gold answer"].str.json_decode(pl.List(pl.List(pl.Float64)))
    best = probabilities.list.eval(pl.element().list.last()).list.max()
    recorded = [
        ids.with_columns(scorer=pl.lit("gpt-4"), score=gpt4["Acceptable?"], reason=gpt4["gpt-4"]),
        ids.with_columns(scorer=pl.lit("bem"), score=best.cast(pl.String), reason=None),
    ]
    raters = pl.concat([ids["trace_id"].to_frame(), human.select("^annotator.$")], how="horizontal")
    raters = raters.unpivot(index="trace_id", variable_name="rater", value_name="label")
    return Dataset(
        NQ301.name,
        "From Kamalloo, Dziri, Clarke and Rafiei (ACL 2023), github.com/ehsk/OpenQA-eval, MIT "
        "licence; they labelled the answers. Questions and gold answers are from Natural "
        "Questions, under its own licence.",
        read_traces(traces),
        read_scores(
            pl.concat(recorded, how="vertical_relaxed"), scorers={"gpt-4": "judge", "bem": "judge"}
        ),
        read_labels(ids.select("trace_id", label=human["Acceptable?"]), drawn="random"),
        rater_labels=read_labels(raters.drop_nulls(), drawn="random"),
    )


def tau_bench_airline() -> Dataset:
    file = TAU_BENCH.fetch("gpt-4o-airline.json")
    traces = read_traces(file, columns={"expected_tools": "info.task.actions"}, tool_error="^Error")
    return Dataset(
        TAU_BENCH.name,
        "GPT-4o runs from Sierra's tau-bench, github.com/sierra-research/tau-bench, MIT licence. "
        "Labels are the reward that the benchmark's program gave; the customer is simulated.",
        traces,
        read_scores(traces.drop("info"), scorers={"reward": "rule"}),
        read_labels(traces.select("trace_id", label="reward"), drawn="random"),
    )


def _table(path: Path) -> pl.DataFrame:
    """A TSV file's cells as text. polars' own reader refuses the bare quotes in these."""
    return pl.concat([pl.DataFrame(table.columns) for table in Source(path).tables()])
