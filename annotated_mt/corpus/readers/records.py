"""Pairs from records with named fields, flat or nested as in `{"translation": {"en": ...}}`."""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.columns import (
    candidate_columns,
    numbered_columns,
    other_varieties,
    unclear_columns,
)
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError, UnclearTable
from annotated_mt.events import Report
from annotated_mt.formats.jsonfile import NumberOfLostSpelling
from annotated_mt.formats.limits import MAX_DEPTH, too_deep
from annotated_mt.formats.parquet import read_parquet_records

NumberedRecord = tuple[int, dict[str, Any]]  # A record's line or row number, and its fields.


class ChosenFields(NamedTuple):
    """The labels of the two fields that are read. A side that the record lacks has None."""

    source: str | None
    target: str | None
    unwanted_variety: str = ""  # A label such as `zh-TW` that stands in place of a missing side.


def read_parquet(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    records = enumerate(read_parquet_records(path), start=1)
    return record_pairs(records, str(path), config, report, same_fields=True)


def record_pairs(
    records: Iterable[NumberedRecord],
    name: str,
    config: DataConfig,
    report: Report,
    *,
    same_fields: bool,
) -> Iterator[Pair]:
    """Yield a pair from each record with named fields in the file `name`, such as a JSON object.

    A side that a record lacks is empty. It is an error if no record has both sides. Where all
    records have the `same_fields`, as in Parquet, the first one shows that. A record whose text is
    for an unwanted region or script is left out, with a note.
    """
    tally = Tally(name, config)
    choose = lru_cache(maxsize=10_000)(partial(choose_fields, config=config))
    first_record: tuple[int, tuple[str, ...]] | None = None  # Its line and labels.
    for line, record in records:
        fields = flatten_record(record, name, line)
        labels = tuple(fields)
        first_record = first_record or (line, labels)
        chosen = choose(labels)
        if chosen is None:
            raise unclear_columns(name, line, labels, config)
        if chosen.source is not None and chosen.target is not None:
            tally.taken[chosen.source, chosen.target] += 1
        elif same_fields and not tally.taken:
            break
        elif chosen.unwanted_variety:
            tally.left_out[f"in {chosen.unwanted_variety}"] += 1
            continue
        source, target = (
            "" if label is None else field_text(fields[label], label, name, line)
            for label in (chosen.source, chosen.target)
        )
        yield cell_pair(source, target, name, line)
    if first_record and not tally.taken:
        raise unclear_columns(name, *first_record, config)
    tally.report_counts("record", report)


def choose_fields(labels: tuple[str, ...], config: DataConfig) -> ChosenFields | None:
    """Which of a record's fields, named `labels`, are the source and target. None if unclear."""
    sources, targets = candidate_columns(labels, config)
    numbered = numbered_columns(config, len(labels))
    if numbered and not (sources and targets):
        return ChosenFields(labels[numbered[0]], labels[numbered[1]])
    if len(sources) > 1 or len(targets) > 1 or (sources and sources == targets):
        return None
    source = labels[sources[0]] if sources else None
    target = labels[targets[0]] if targets else None
    unwanted = [] if sources and targets else other_varieties(labels, config)
    return ChosenFields(source, target, unwanted[0] if unwanted else "")


def flatten_record(record: dict[str, Any], name: str, line: int, depth: int = 1) -> dict[str, Any]:
    """Turn `{"translation": {"en": x}}` into `{"translation.en": x}`, at any depth.

    The file's `name` and the record's `line` are for the error if it is nested too deeply.
    """
    if depth > MAX_DEPTH:
        raise too_deep(name, line)
    fields: dict[str, Any] = {}
    for label, value in record.items():
        if isinstance(value, dict):
            for inner_label, inner_value in flatten_record(value, name, line, depth + 1).items():
                fields[f"{label}.{inner_label}"] = inner_value
        else:
            fields[label] = value
    return fields


def field_text(value: Any, label: str, name: str, line: int) -> str:
    """The value of a record's field as text, or "" if it is missing. `label` is the field's name.

    A value that can't be read as text is refused, with the file's `name` and the record's `line`.
    """
    is_nan = value != value  # Data frames write a missing cell as NaN.
    if value is None or is_nan:
        return ""
    if isinstance(value, list | dict):
        raise UnclearTable(
            f"{name}, line {line:,}: {label!r} holds a list, not a sentence.",
            "Save one pair in each record, or choose other fields with --columns SOURCE,TARGET.",
        )
    if isinstance(value, NumberOfLostSpelling):
        raise InputError(
            f"{name}, line {line:,}: {label!r} is a number with a fraction or an exponent, which "
            "can't be read as it is written. Put quotes around it, or save the pairs as JSON "
            "Lines, with the ending .jsonl."
        )
    if isinstance(value, bool):
        return str(value).lower()
    try:
        text = value.decode() if isinstance(value, bytes) else str(value)
        text.encode()  # This fails if an escape in JSON has spelled half of a surrogate pair.
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {line:,}: {label!r} is not valid Unicode. Mend or remove this record."
        ) from error
    return text
