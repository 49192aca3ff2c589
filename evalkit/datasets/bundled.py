"""The data that ships in the wheel."""

from pathlib import Path

import polars as pl

from evalkit.datasets.dataset import Dataset
from evalkit.readers.labels import read_labels

_FOLDER = Path(__file__).with_name("support")


def support() -> Dataset:
    traces, scores, labels = (
        pl.read_parquet((_FOLDER / f"{frame}.parquet").read_bytes())
        for frame in ("traces", "scores", "labels")
    )
    credit = (
        "Real runs of SmolLM2-1.7B-Instruct in an invented shop, judged by the same model. "
        "Labels are computed from each task's known outcome; no person made them."
    )
    labels = read_labels(labels, drawn="random")  # every trace has one
    return Dataset("support", credit, traces, scores, labels, replies=_FOLDER / "replies.jsonl")
