"""Score LLM agents, learn whether to trust the scores, and find where to draw the line."""

from importlib import import_module
from typing import Any

_NAMES = {
    "errors": (
        "ArgumentError DataError EvalkitError EvalkitWarning "
        "GateError ModelError ReadError StoreError"
    ),
    "readers.traces": "read_traces scan_traces",
    "readers.scores": "read_scores",
    "readers.labels": "read_labels",
    "readers.formats": "register_format",
    "readers.export": "write",
    "models.model": "Model",
    "models.embedder": "Embedder",
    "models.reply": "CallFailed Reply",
    "models.recording": "export_replies",
    "scoring.engine": "ascore score",
    "scoring.estimate": "estimate",
    "scoring.breakdown": "breakdown",
    "scoring.custom": "scorer",
    "scoring.protocol": "Scorer",
    "runs.experiment": "arun run",
    "runs.recording": "in_trace step tool",
    "runs.versions": "dataset_version diff_datasets promote split",
    "models.usage": "record_usage",
    "runs.live": "watch",
    "runs.store": "Store",
    "analysis.summary": "summarize",
    "analysis.calibration": "Calibration calibrate",
    "analysis.scorer_comparison": "compare_scorers",
    "analysis.rates": "pass_rate",
    "analysis.run_comparison": "compare_runs",
    "analysis.trials": "pass_at_k",
    "analysis.power": "sample_size",
    "analysis.pareto": "pareto",
    "analysis.slices": "slices",
    "analysis.audit": "audit",
    "analysis.drift": "drift",
    "analysis.cascade": "cascade",
    "analysis.weights": "fit_composite",
    "analysis.gate": "gate",
    "widgets.explore": "explore",
    "widgets.tune": "tune",
    "widgets.label": "label",
    "sharing.report": "report",
}
_HOME = {name: module for module, names in _NAMES.items() for name in names.split()}
_SUBMODULES = ("checks", "datasets", "gates", "plot", "scorers")

__all__ = [*_HOME, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"evalkit.{name}")
    if name in _HOME:
        return getattr(import_module(f"evalkit.{_HOME[name]}"), name)
    raise AttributeError(f"module 'evalkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
