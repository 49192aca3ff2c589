"""Parquet files."""

import io
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from evalkit.errors import ReadError
from evalkit.readers.table import Table

BATCH_ROWS = 5000


def read_parquet(data: Path | bytes, place: str, limit: int | None, whole: bool) -> Iterator[Table]:
    # pyarrow decodes a page at a time, where polars takes a row group, which can be gigabytes.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        opened = io.BytesIO(data) if isinstance(data, bytes) else data
        with pq.ParquetFile(opened, buffer_size=2**20, pre_buffer=False) as file:
            line = 1
            for batch in file.iter_batches(limit or (2**20 if whole else BATCH_ROWS)):
                batch.validate(full=True)
                yield Table.of_frame(pl.DataFrame(batch), line)
                line += batch.num_rows
            if line == 1:
                yield Table.of_frame(pl.DataFrame(pa.Table.from_batches([], file.schema_arrow)))
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError) as error:
        raise ReadError(f"{place} can't be read as Parquet: {error}") from error
