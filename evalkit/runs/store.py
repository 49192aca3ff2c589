"""One SQLite file that keeps runs, traces, scores and labels."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from evalkit.errors import ArgumentError, DataError
from evalkit.frames.boundary import Frame, require_columns, to_polars
from evalkit.frames.schemas import COPIED_TO_SCORES, LABELS, SCORES, TRACES
from evalkit.frames.traces import conform_traces
from evalkit.models.loop import run_blocking
from evalkit.runs.database import transaction
from evalkit.runs.queries import Filters, Selection, microseconds
from evalkit.runs.redaction import redacted
from evalkit.runs.rescoring import score_missing
from evalkit.runs.tables import Schema, from_rows, to_rows
from evalkit.runs.values import as_json
from evalkit.scoring.job import as_scorers
from evalkit.scoring.protocol import Scorer

_TRACE = {**TRACES, "run": pl.String()}
_OF_ITS_TRACE = (*COPIED_TO_SCORES[1:], "run_failed", "run")
_SCORE = {name: dtype for name, dtype in SCORES.items() if name not in _OF_ITS_TRACE}
_RUN = {
    "run": pl.String(),
    "started_at": TRACES["started_at"],
    "finished_at": TRACES["started_at"],
    "dataset_version": pl.String(),
    "variants": pl.List(pl.String),
    "trials": pl.Int64(),
    "n_traces": pl.Int64(),
    "n_dropped": pl.Int64(),
}


class Store:
    """Runs, traces, scores and labels in one SQLite file, which the first write creates.

    Any number of threads and processes may use a file at once. What an `add_...` call was given is
    on disk when it returns, with secrets redacted. There is nothing to close.

    `traces`, `scores`, `labels` and `score` take the same filters: `run` and `variant`, each a name
    or a list of names, and `since` (inclusive) and `until` (exclusive) on `started_at`, each a
    datetime, a date, ISO text, or a timedelta for that long ago.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or str(path) in ("", ":memory:"):
            raise ArgumentError(f"A store is a file: give a path such as 'runs.db', not {path!r}.")
        self.path = Path(path).expanduser().absolute()
        self._fetch("SELECT 1")  # refuses a newer store, or a file that is none

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def runs(self) -> pl.DataFrame:
        """One row per run, oldest first. `finished_at` is null unless a `run` came to its end."""
        query = """SELECT run, started_at, finished_at, dataset_version, variants, trials,
                (SELECT count(*) FROM traces t
                 WHERE t.run = runs.run AND parent_id IS NULL AND NOT superseded), dropped, '{}'
            FROM runs ORDER BY rowid"""
        return self._frame(query, (), _RUN)

    def traces(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The traces frame, with a `run` column, in the order stored."""
        where, parameters = Selection(**filters).sql()
        query = f"SELECT {', '.join(_TRACE)}, extra FROM traces t WHERE {where} ORDER BY rowid"
        return self._frame(query, parameters, _TRACE)

    def scores(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The scores frame, with a `run` column: the latest score of each trace and scorer."""
        where, parameters = Selection(**filters).sql()
        schema = {**SCORES, "run": pl.String()}
        source = {name: f"{'s' if name in _SCORE else 't'}.{name}" for name in schema}
        source["run_failed"] = "coalesce(trim(t.error, char(9, 10, 13, 32)), '') != ''"
        query = f"""SELECT {", ".join(source.values())}, s.extra
            FROM traces t JOIN scores s USING (trace_id) WHERE {where} ORDER BY t.rowid, s.rowid"""
        return self._frame(query, parameters, schema)

    def labels(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        """The labels frame: the latest label of each trace and rater.

        Unless some label has a `probability`, random ones get the labelled share of the runs. That
        has analyses check them against the scores, as the store may have grown since the draw.
        """
        labels, is_random = self._labels_as_given(**filters), pl.col("drawn") == "random"
        drawn = labels.filter(is_random)["trace_id"].n_unique()
        if not drawn or labels["probability"].count():
            return labels
        where, parameters = Selection(**filters).sql()
        query = f"SELECT count(*) FROM traces t WHERE parent_id IS NULL AND {where}"
        [(runs,)] = self._fetch(query, parameters)
        return labels.with_columns(probability=pl.when(is_random).then(drawn / max(runs, drawn)))

    def _labels_as_given(self, **filters: Unpack[Filters]) -> pl.DataFrame:
        where, parameters = Selection(**filters).sql()
        query = f"""SELECT trace_id, label, nullif(rater, ''), note, drawn, probability, is_rating,
            '{{}}' FROM labels l LEFT JOIN traces t USING (trace_id)
            WHERE {where} ORDER BY l.rowid"""
        schema = {**LABELS, "label": pl.Float64(), "is_rating": pl.Boolean()}
        labels = self._frame(query, parameters, schema)
        if labels["is_rating"].n_unique() > 1:
            raise DataError(
                f"{self.path} holds both pass/fail labels and ratings. Read one `run=` at a time."
            )
        return labels.cast({} if labels["is_rating"].any() else {"label": pl.Boolean}).drop(
            "is_rating"
        )

    def add_traces(self, traces: Frame, *, run: str | None = None) -> None:
        """Add traces under `run`: by default their `run` column, or else "imported".

        Adding a trace again changes nothing. Another trace with the same id is refused.
        """
        frame = conform_traces(to_polars(traces, "traces"))
        own = pl.col("run").cast(pl.String) if "run" in frame.columns else None
        self._add_traces(frame.with_columns(run=pl.coalesce(pl.lit(run), own, pl.lit("imported"))))

    def _add_traces(self, traces: pl.DataFrame) -> None:
        stored = to_rows(traces, _TRACE)
        runs = [(name, microseconds()) for name in traces["run"].unique(maintain_order=True)]
        with transaction(self.path, write=True) as db:
            if _insert(db, "traces", [*_TRACE, "extra"], stored.iter_rows(), "IGNORE") < len(
                stored
            ):
                query = f"SELECT {', '.join(_TRACE)} FROM traces WHERE trace_id = ?"
                for row in stored.iter_rows():
                    if db.execute(query, row[:1]).fetchone() != row[:-1]:
                        raise DataError(
                            f"{self.path} already holds another trace with the id {row[0]!r}, so "
                            "nothing was added. Give these traces ids of their own."
                        )
            _insert(db, "runs", ["run", "started_at"], runs, "IGNORE")

    def add_scores(self, scores: Frame) -> None:
        """Add scores of stored traces, each in place of any for the same trace and scorer."""
        frame = to_polars(scores, "scores")
        require_columns(frame, _SCORE, "scores")
        frame = frame.drop(_OF_ITS_TRACE, strict=False).cast(_SCORE)  # type: ignore[arg-type]
        rows = to_rows(frame, _SCORE).iter_rows()
        ids = frame["trace_id"].unique(maintain_order=True).to_list()
        if unknown := set(ids) - self._held(ids):
            raise DataError(
                f"{self.path} has no trace {next(iter(unknown))!r}, so no scores were added. "
                "Call `add_traces` first."
            )
        with transaction(self.path, write=True) as db:
            _insert(db, "scores", [*_SCORE, "extra"], rows, "REPLACE")

    def add_labels(self, labels: Any, **options: Any) -> None:
        """Add labels, each in place of any for the same trace and rater.

        `labels` and `options` are those of `read_labels`.
        """
        from evalkit.readers.labels import read_labels

        frame = read_labels(labels, **options)
        if frame["trace_id"].has_nulls():
            raise DataError("A stored label needs its `trace_id`; `traces()` gives each sample's.")
        frame = pl.concat([pl.DataFrame(schema=LABELS).drop("label"), frame], how="diagonal")
        frame = frame.select(*LABELS, is_rating=frame["label"].dtype != pl.Boolean)
        rows = redacted(frame).with_columns(pl.col("rater").fill_null("")).rows()
        with transaction(self.path, write=True) as db:
            _insert(db, "labels", frame.columns, rows, "REPLACE")

    def remove_labels(self, trace_ids: str | Iterable[str], *, rater: str | None = None) -> None:
        """Remove one rater's labels of these traces. `None` means the labels without a rater."""
        ids = [trace_ids] if isinstance(trace_ids, str) else trace_ids
        with transaction(self.path, write=True) as db:
            statement = "DELETE FROM labels WHERE trace_id = ? AND rater = ?"
            db.executemany(statement, [(trace_id, rater or "") for trace_id in ids])

    def score(
        self,
        scorers: Scorer | Iterable[Scorer],
        *,
        step: str | None = None,
        keep: str | Sequence[str] = (),
        budget_usd: float | None = None,
        progress: bool = True,
        **filters: Unpack[Filters],
    ) -> pl.DataFrame:
        """Score stored traces, keep the scores, and return all that these scorers have given.

        Only what is missing is computed: a trace that this version of a scorer has not scored, or
        on which it failed. So this both adds new scorers and finishes scoring that was cut short.
        With `step`, the rows of that step are scored in place of whole runs. Columns that earlier
        scores kept from the traces are kept again, along with `keep`.
        """
        work = self.ascore(
            scorers, step=step, keep=keep, budget_usd=budget_usd, progress=progress, **filters
        )
        return run_blocking(work)

    async def ascore(
        self,
        scorers: Scorer | Iterable[Scorer],
        *,
        step: str | None = None,
        keep: str | Sequence[str] = (),
        budget_usd: float | None = None,
        progress: bool = True,
        **filters: Unpack[Filters],
    ) -> pl.DataFrame:
        """`score`, on the caller's event loop."""
        from evalkit.models.session import Session

        chosen = as_scorers(scorers)
        traces = self.traces(**filters)
        steps = traces["step"].drop_nulls().unique(maintain_order=True).to_list()
        if step is not None and step not in steps:
            raise ArgumentError(f"No stored trace has the step {step!r}. The steps are: {steps}.")
        wanted = pl.col("parent_id").is_null() if step is None else pl.col("step") == step
        earlier = self.scores(**filters)
        keep = [keep] if isinstance(keep, str) else list(keep)
        keep += [name for name in earlier.columns if name in traces.columns and name not in SCORES]
        with Session(budget_usd, progress) as session:
            return await score_missing(
                traces.filter(wanted),
                chosen,
                session,
                earlier,
                self.add_scores,
                keep=keep,
                strict=True,
            )

    def _held(self, trace_ids: Sequence[str]) -> set[str]:
        query = "SELECT trace_id FROM traces WHERE trace_id IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._fetch(query, [as_json(trace_ids)])}

    def _frame(self, query: str, parameters: Sequence[Any], schema: Schema) -> pl.DataFrame:
        with transaction(self.path) as db:
            return from_rows(db.execute(query, parameters), schema)

    def _fetch(self, query: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with transaction(self.path) as db:
            return db.execute(query, parameters).fetchall()


def _insert(
    db: sqlite3.Connection, table: str, columns: list[str], rows: Iterable[Any], on_conflict: str
) -> int:
    marks = ", ".join("?" * len(columns))
    statement = f"INSERT OR {on_conflict} INTO {table} ({', '.join(columns)}) VALUES ({marks})"
    return db.executemany(statement, rows).rowcount
