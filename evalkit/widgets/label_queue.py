"""The order in which traces are put before a rater."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import polars as pl

from evalkit.analysis.inputs import listed
from evalkit.errors import ArgumentError
from evalkit.frames.boundary import is_frame, require_columns, to_polars
from evalkit.frames.schemas import Drawn


@dataclass(frozen=True, eq=False)
class Queue:
    """`draw` is saved with each label, to say what it was drawn from."""

    ids: pl.Series
    drawn: Drawn
    draw: dict[str, Any]

    def settled(self, own: pl.DataFrame) -> pl.DataFrame:
        """The rows of one rater's labels and skips that need not be shown again.

        A hand-picked trace that the random draw reaches is shown again. Passing over it would
        leave the sample short of just the kind of trace that gets picked.
        """
        own = own.filter(pl.col("trace_id").is_in(self.ids.filter(self._in(own)).implode()))
        return own.filter(pl.col("drawn").ne_missing("picked")) if self.drawn == "random" else own

    def next_after(self, settled: pl.DataFrame) -> str | None:
        place = self._in(settled).index_of(False)
        return None if place is None else self.ids[place]

    def _in(self, rows: pl.DataFrame) -> pl.Series:
        return self.ids.is_in(rows["trace_id"].implode())


def random_queue(traces: pl.DataFrame, seed: int) -> Queue:
    """Whole runs, ordered by a seeded hash of their ids.

    The order owes nothing to the rows' order and is the same for every rater. When traces are
    added, those that belong among the labelled come first, and the sample is uniform again.
    """
    runs = traces.filter(pl.col("parent_id").is_null())
    ids = (runs if runs.height else traces)["trace_id"]
    keys = [blake2b(f"{seed} {one}".encode(), digest_size=8).digest() for one in ids.to_list()]
    pool = blake2b(b"".join(sorted(keys)), digest_size=8).hexdigest()
    order = pl.Series(keys, dtype=pl.Binary).arg_sort()
    return Queue(ids[order], "random", {"pool": pool, "pool_size": len(ids), "seed": int(seed)})


def picked_queue(traces: pl.DataFrame, pick: Any) -> Queue:
    if is_frame(pick):
        frame = to_polars(pick, "pick")
        require_columns(frame, ["trace_id"], "pick")
        pick = frame["trace_id"]
    if not isinstance(pick, Iterable):
        raise ArgumentError(f"`pick` takes a frame or trace ids, not {type(pick).__name__}.")
    wanted = [pick] if isinstance(pick, str) else [str(one) for one in pick]
    ids = pl.Series(wanted, dtype=pl.String).unique(maintain_order=True)
    if len(unknown := ids.filter(~ids.is_in(traces["trace_id"].implode()))):
        raise ArgumentError(f"`pick` names traces that aren't in `traces`: {listed(unknown, 3)}.")
    return Queue(ids, "picked", {"pool_size": len(ids)})
