"""Parquet files, a few thousand rows at a time."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow
import pyarrow.parquet

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.records import record_pairs
from annotated_mt.errors import InputError
from annotated_mt.events import Report


def read_parquet(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = file.iter_batches(batch_size=2048)
            rows = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
            yield from record_pairs(
                enumerate(rows, start=1), str(path), config, report, uniform=True
            )
    except (pyarrow.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise InputError(
            f"{path} is not a Parquet file, or is damaged ({error}). Copy or export it again."
        ) from error
