"""The records of a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotated_mt.errors import InputError

ROWS_AT_A_TIME = 2048  # The number of rows that are turned into Python objects together.


def read_parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    """Stream the rows of a Parquet file, each as a dictionary of its columns."""
    import pyarrow.parquet  # It is slow to import, and most commands never need it.

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(batch_size=ROWS_AT_A_TIME):
                yield from batch.to_pylist(maps_as_pydicts="strict")
    except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise InputError(
            f"{path} is not a Parquet file, or is damaged ({error}). Copy or export it again."
        ) from error
