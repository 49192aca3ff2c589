"""Where the labelling widget keeps labels: a label file, or a store."""

from pathlib import Path
from typing import Any, Protocol

import polars as pl

from evalkit.frames.schemas import LABELS
from evalkit.readers import label_log
from evalkit.runs.store import Store


class Book(Protocol):
    path: Path

    def read(self) -> pl.DataFrame:
        """Every rater's standing labels, oldest first. A skip is a row with no label."""

    def add(self, row: dict[str, Any], draw: dict[str, Any]) -> None: ...

    def undo(self, trace_id: str, rater: str | None) -> None: ...


class FileBook:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> pl.DataFrame:
        return label_log.read_log(self.path, skips=True)

    def add(self, row: dict[str, Any], draw: dict[str, Any]) -> None:
        how = {"rater": row["rater"], "drawn": row["drawn"], "draw": draw}
        if row["label"] is None:
            label_log.append_skip(self.path, row["trace_id"], **how)
        else:
            label_log.append_label(
                self.path, row["trace_id"], row["label"], note=row["note"], **how
            )

    def undo(self, trace_id: str, rater: str | None) -> None:
        label_log.append_undo(self.path, trace_id, rater=rater)


class StoreBook:
    """A store holds only each rater's latest label, so skips and what undo restores live here."""

    def __init__(self, store: Store) -> None:
        self.path, self._store = store.path, store
        self._session: list[tuple[dict[str, Any], pl.DataFrame]] = []

    def read(self) -> pl.DataFrame:
        session = pl.DataFrame([row for row, _ in self._session], LABELS)
        key = ["trace_id", "rater"]
        turns = session.with_row_index("turn").unique(key, keep="last")
        skips = turns.filter(pl.col("label").is_null()).drop("turn")
        return (
            pl.concat([self._store.labels(), skips], how="vertical_relaxed")
            .unique(key, keep="last", maintain_order=True)
            .join(turns.select(*key, "turn"), key, "left", nulls_equal=True, maintain_order="left")
            .sort("turn", maintain_order=True)
            .drop("turn")
        )

    def add(self, row: dict[str, Any], draw: dict[str, Any]) -> None:
        same = (pl.col("trace_id") == row["trace_id"]) & pl.col("rater").eq_missing(row["rater"])
        replaced = self._store._labels_as_given().filter(same)
        if row["label"] is not None:
            self._store.add_labels(pl.DataFrame([row], LABELS))
        self._session.append((row, replaced))

    def undo(self, trace_id: str, rater: str | None) -> None:
        if self._session and (replaced := self._session.pop()[1]).height:
            self._store.add_labels(replaced)
        else:
            self._store.remove_labels(trace_id, rater=rater)
