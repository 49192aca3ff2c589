"""Which scorers each step's rows get."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from evalkit.errors import EvalkitWarning
from evalkit.frames.schemas import SCORES
from evalkit.models.session import Session
from evalkit.runs.recording import Recording, optional_scorers, step_scorers_declared
from evalkit.runs.records import steps_of
from evalkit.runs.rescoring import KEPT_ON_SCORES, in_order, score_missing
from evalkit.scoring.protocol import Scorer


class StepScorers:
    def __init__(self, by_name: Mapping[str, Any] | None = None) -> None:
        self.by_name = {name: optional_scorers(given) for name, given in (by_name or {}).items()}
        self._by_row: dict[str, Sequence[Scorer]] = {}

    def note(self, recording: Recording, trace_id: str) -> None:
        for step, step_id, _ in steps_of(recording, trace_id):
            self._by_row[step_id] = step.scorers

    def warn_of_unknown(self, traces: pl.DataFrame) -> None:
        steps = traces["step"].drop_nulls().unique(maintain_order=True).to_list()
        if unknown := [name for name in self.by_name if name not in steps]:
            message = f"`step_scorers` names {unknown[0]!r}, but the steps that ran are: {steps}."
            warnings.warn(message, EvalkitWarning, stacklevel=2)

    def groups(
        self, traces: pl.DataFrame, whole: Sequence[Scorer]
    ) -> list[tuple[tuple[Scorer, ...], pl.DataFrame]]:
        """Each set of scorers with its rows: `whole` for whole runs, and each step's own."""
        groups: defaultdict[tuple[Scorer, ...], list[int]] = defaultdict(list)
        function = pl.col("step_function") if "step_function" in traces.columns else pl.lit(None)
        rows = traces.select("trace_id", "parent_id", "step", function).iter_rows()
        for place, (trace_id, parent_id, step, source) in enumerate(rows):
            declared = self._by_row.get(trace_id, step_scorers_declared.get((step, source), ()))
            own = whole if parent_id is None else self.by_name.get(step, declared)
            groups[tuple(own)].append(place)
        return [(scorers, traces[places]) for scorers, places in groups.items() if scorers]

    async def score(
        self,
        traces: pl.DataFrame,
        whole: Sequence[Scorer],
        session: Session,
        earlier: pl.DataFrame | None = None,
        save: Callable[[pl.DataFrame], None] | None = None,
        keep: Sequence[str] = (),
    ) -> pl.DataFrame:
        kept = {name: traces.schema[name] for name in KEPT_ON_SCORES if name in traces.columns}
        parts = [pl.DataFrame(schema={**SCORES, **kept})]
        for scorers, rows in self.groups(traces, whole):
            parts.append(await score_missing(rows, scorers, session, earlier, save, keep=keep))
        return in_order(pl.concat(parts, how="diagonal_relaxed"), traces)
