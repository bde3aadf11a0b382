"""Hugging Face data sets, from the hub or a folder: `hf:NAME:CONFIG:SPLIT`."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.records import record_pairs
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.parquet import ROWS_AT_A_TIME


def parse_dataset_spec(spec: str) -> tuple[str, str, str]:
    """The name, the config and the split in `hf:NAME:CONFIG:SPLIT`. The split defaults to `train`.

    The name may be a folder that starts with a Windows drive, whose colon is no separator.
    """
    parts = re.fullmatch(r"hf:((?:[A-Za-z]:[\\/])?[^:]+)(?::([^:]*))?(?::(.*))?", spec)
    if not parts:
        raise InputError(f"{spec} names no data set. Write it like hf:wmt/wmt14:de-en:train.")
    return parts[1], parts[2] or "", parts[3] or "train"


def load_dataset(spec: str) -> Any:
    """Load `hf:NAME:CONFIG:SPLIT` as a `datasets.Dataset`, which may download it.

    For a local folder of CSV or JSON, the result is a list of its files' paths instead. Those are
    left to our own readers, because `datasets` would turn the sentence `007` into the number 7, and
    `NA` into a missing value.
    """
    name, subset, split = parse_dataset_spec(spec)
    folder = Path(name).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or name.startswith(".")):
        raise InputError(f"{spec}: there is no folder {folder}. Check the path.")
    import datasets  # It takes seconds to import.

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It would log every retry.
    try:
        if (folder / "dataset_dict.json").exists() or (folder / "state.json").exists():
            saved = datasets.load_from_disk(str(folder))
            return take_split(saved, split) if isinstance(saved, dict) else saved
        if folder.is_dir():
            builder = datasets.load_dataset_builder(str(folder), subset or None)
            if builder.name in ("csv", "json"):
                return [Path(file) for file in take_split(builder.config.data_files, split)]
            name = str(folder)
        return datasets.load_dataset(name, subset or None, split=split)
    except (ConnectionError, datasets.exceptions.DatasetNotFoundError) as error:
        raise InputError(
            f"{spec}: the Hugging Face hub can't be reached, or does not offer {name}, and "
            "there is no copy in the cache. Check the name and your connection (and "
            "`hf auth login` for a private set), or give a local folder or file."
        ) from error
    except Exception as error:  # `datasets` has no common class for its errors.
        raise InputError(
            f"Can't load {spec}: {error}\nThe form is hf:NAME:CONFIG:SPLIT. CONFIG may be empty."
        ) from error


def take_split(splits: dict[str, Any], split: str) -> Any:
    """`splits[split]`, with an error that lists a data set's splits if it lacks this one."""
    if split not in splits:
        raise ValueError(f"it has no split {split!r}, only {', '.join(map(str, splits))}.")
    return splits[split]


def read_dataset(dataset: Any, spec: str, config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream the pairs of a `datasets.Dataset`. Messages call it `spec`, and count its rows."""
    tables = dataset.with_format("arrow").iter(batch_size=ROWS_AT_A_TIME)
    records = (record for table in tables for record in table.to_pylist())
    return record_pairs(enumerate(records, start=1), spec, config, report, same_fields=True)
