"""Record the `support` data set. It resumes where it stopped. README.md here says how to run it."""

import argparse
import json
import random
from pathlib import Path

import polars as pl
from agent import VARIANTS, support_agent
from sentence_transformers import SentenceTransformer
from tasks import all_tasks, is_resolved

import evalkit as ek
from evalkit import checks
from evalkit import scorers as s

MODEL = "SmolLM2-1.7B-Instruct"
EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TRIALS = 2
OUTCOME_COLUMNS = ("must_state", "must_not_state", "must_cancel")


def scorers(judge: ek.Model, embedder: ek.Embedder) -> list[ek.Scorer]:
    correct = "Does the output state the same fact as the expected answer? Its language is free."
    grounded = "Is the output supported by the tool results?"
    verdicts = {"reply": {"yes": 1, "no": 0}, "logprobs": True}
    return [
        s.exact_match(normalize="squad"),
        s.token_f1(),
        s.keyword_coverage(),
        s.numeric_match(),
        s.tool_call_accuracy(),
        checks.no_tool_errors(),
        s.relevance(embedder),
        s.custom_judge(
            judge, prompt=correct, show=["input", "expected", "output"], name="correct", **verdicts
        ),
        s.custom_judge(
            judge, prompt=grounded, show=["tool_calls", "output"], name="grounded", **verdicts
        ),
    ]


def outcome_labels(traces: pl.DataFrame) -> pl.DataFrame:
    tasks = {task["sample_id"]: task for task in all_tasks()}
    passed = []
    for trace in traces.iter_rows(named=True):
        cancelled = {
            json.loads(call["args"])["argument"].strip("# ")
            for call in trace["tool_calls"] or ()
            if call["name"] == "cancel_order" and call["result"] == "Cancelled."
        }
        passed.append(is_resolved(tasks[trace["sample_id"]], trace["output"], cancelled))
    return traces.select("trace_id", label=pl.Series(passed), rater=pl.lit("outcome check"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chat", required=True, help=f"the address that serves {MODEL}")
    parser.add_argument("--store", required=True, help="the file that keeps finished runs")
    parser.add_argument("--pilot", type=int, help="try this many tasks and write nothing")
    options = parser.parse_args()

    model = ek.Model(MODEL, base_url=options.chat, concurrency=4, timeout=600)
    tasks = random.Random(1).sample(all_tasks(), options.pilot) if options.pilot else all_tasks()
    # One variant at a time, so that the server keeps its prompt cached.
    runs = [
        ek.run(
            pl.DataFrame(tasks).drop(OUTCOME_COLUMNS),
            {variant: support_agent(model, variant)},
            trials=1 if options.pilot else TRIALS,
            concurrency=4,
            store=options.store,
            name=f"pilot {variant}" if options.pilot else variant,
        )
        for variant in VARIANTS
    ]
    traces = pl.concat([run.traces for run in runs])
    labels = outcome_labels(traces)
    print(traces.join(labels, on="trace_id").group_by("variant").agg(pl.mean("label")))
    if options.pilot:
        return

    embedder = ek.Embedder(SentenceTransformer(EMBEDDER).encode, name=EMBEDDER)
    scores = ek.score(traces, scorers(model, embedder), keep=["topic", "language"])
    folder = Path(__file__).parents[2] / "evalkit" / "datasets" / "support"
    folder.mkdir(exist_ok=True)
    for name, frame in {"traces": traces, "scores": scores, "labels": labels}.items():
        frame.write_parquet(folder / f"{name}.parquet", compression_level=19)
    ek.export_replies(scores.filter(kind="judge"), folder / "replies.jsonl")


if __name__ == "__main__":
    main()
