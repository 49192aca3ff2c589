"""The files that commands read and write, and the tables that they print."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import typer

from evalkit.errors import ArgumentError, DataError, EvalkitError

if TYPE_CHECKING:
    import polars as pl

    from evalkit.runs.store import Store

_SHOWN = ("mean", "low", "high", "n_ok", "n_skipped", "n_unsampled", "n_error", "n_run_failed")


def store_at(source: str, runs: list[str] | None) -> Store | None:
    """The store that `source` names, checked to have `runs`; None if it is another kind of file."""
    if Path(source).is_file():
        with Path(source).open("rb") as file:
            is_store = file.read(16) == b"SQLite format 3\0"
        if is_store:
            from evalkit.runs.store import Store

            store = Store(source)
            held = store.runs()["run"].to_list()
            if unknown := [run for run in runs or () if run not in held]:
                raise ArgumentError(
                    f"{source} has no run {unknown[0]!r}. It has: {', '.join(held)}."
                )
            return store
    if runs:
        raise ArgumentError(f"--run picks from a store, and {source} is none.")
    return None


def scored_runs(store: Store, runs: list[str] | None) -> tuple[list[str], pl.DataFrame]:
    """`runs` or else the latest run that has scores, and those scores."""
    for names in [runs] if runs else [[name] for name in store.runs()["run"].reverse()]:
        if (scores := store.scores(run=names)).height:
            return names, scores
    raise DataError(f"{store.path} has no scores for this. Add some with `evalkit score`.")


def column_map(pairs: list[str] | None) -> dict[str, str | None] | None:
    """The `--column` options as the readers' `columns=`. `OURS=` leaves a column unmapped."""
    if bad := [pair for pair in pairs or () if "=" not in pair]:
        raise ArgumentError(f"--column takes OURS=THEIRS, such as output=answer, not {bad[0]!r}.")
    split = (pair.split("=", 1) for pair in pairs or ())
    return {ours: theirs or None for ours, theirs in split} or None


def scale_of(option: str) -> tuple[str, tuple[float, float]]:
    name, _, span = option.rpartition("=")
    try:
        low, high = map(float, span.split(":"))
    except ValueError:
        raise ArgumentError(f"--scale is written like gpt4=1:5, not {option!r}.") from None
    return name, (low, high)


def check_outputs(inputs: list[str | Path], *outputs: Path | None) -> None:
    """Refuse, before any work is done, a place where results couldn't or shouldn't be written."""
    import polars as pl

    from evalkit.readers.export import write

    taken = {Path(source).resolve() for source in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken or output.is_dir():
            raise ArgumentError(
                f"{output} is a folder, an input or another output. Name a new file."
            )
        taken.add(output.resolve())
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=output.parent, prefix=".evalkit-") as folder:
            trial = Path(folder, output.name)
            try:
                write(pl.DataFrame({"trace_id": ["1"]}), trial)
            except EvalkitError as error:
                raise ArgumentError(str(error).replace(str(trial), str(output))) from None


def show_summary(summary: pl.DataFrame) -> None:
    import polars as pl

    keys = summary.columns[: summary.columns.index("mean")]
    shown = [name for name in _SHOWN if name in _SHOWN[:4] or summary[name].sum()]
    shown += [] if summary["higher_is_better"].all() else ["higher_is_better"]
    shown += ["mean_min", "mean_max"] if summary["n_error"].sum() else []
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=-1,
        float_precision=3,
        fmt_str_lengths=80,
        tbl_formatting="NOTHING",
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
    ):
        typer.echo(str(summary.select(pl.col(name) for name in (*keys, *shown))))
