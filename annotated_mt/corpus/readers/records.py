"""Pairs from records with named fields, flat or nested as in `{"translation": {"en": ...}}`."""

from collections.abc import Iterable, Iterator
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair
from annotated_mt.corpus.readers.columns import (
    candidates,
    numbered_columns,
    other_varieties,
    unclear_columns,
)
from annotated_mt.corpus.readers.tally import Tally
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.limits import MAX_DEPTH, too_deep

Record = tuple[int, dict[str, Any]]  # A line or row number, and fields.


def record_pairs(
    records: Iterable[Record], name: str, config: DataConfig, report: Report, *, uniform: bool
) -> Iterator[Pair]:
    """Unless all records have the same fields, one that lacks a side has an empty side."""
    layouts: dict[tuple[str, ...], tuple[list[str | None], list[str]]] = {}
    complete, first, tally = False, None, Tally(name, config)
    for line, record in records:
        fields = flatten(record, name, line)
        labels = tuple(fields)
        if labels not in layouts:
            if len(layouts) > 10_000:
                layouts.clear()
            first = first or (line, labels)
            chosen = choose_fields(labels, name, line, config)
            layouts[labels] = chosen, other_varieties(labels, config) if None in chosen else []
            complete |= None not in chosen
            if uniform and not complete:
                break
        chosen, others = layouts[labels]
        if others:
            tally.left_out[f"in {others[0]}"] += 1
            continue
        source, target = (
            "" if label is None else as_text(fields[label], label, name, line) for label in chosen
        )
        if chosen[0] and chosen[1]:
            tally.taken[chosen[0], chosen[1]] += 1
        yield cell_pair(source, target, name, line)
    if first and not complete:
        raise unclear_columns(name, *first, config)
    tally.tell("record", report)


def choose_fields(
    labels: tuple[str, ...], name: str, line: int, config: DataConfig
) -> list[str | None]:
    sources, targets = candidates(labels, config)
    if not (sources and targets) and (numbered := numbered_columns(config, len(labels))):
        return [labels[index] for index in numbered]
    if len(sources) > 1 or len(targets) > 1 or (sources and sources == targets):
        raise unclear_columns(name, line, labels, config)
    return [labels[side[0]] if side else None for side in (sources, targets)]


def flatten(record: dict[str, Any], name: str, line: int, depth: int = 1) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise too_deep(name, line)
    fields: dict[str, Any] = {}
    for label, value in record.items():
        if isinstance(value, dict):
            inner = flatten(value, name, line, depth + 1)
            fields |= {f"{label}.{key}": item for key, item in inner.items()}
        else:
            fields[label] = value
    return fields


def as_text(value: Any, label: str, name: str, line: int) -> str:
    if value is None or value != value:  # NaN is how data frames write a missing cell.
        return ""
    if isinstance(value, list):
        raise InputError(
            f"{name}, line {line:,}: {label!r} holds a list, not a sentence. Save one pair in "
            "each record, or choose other fields with --columns SOURCE,TARGET."
        )
    try:
        if isinstance(value, bytes):
            return value.decode()
        text = str(value).lower() if isinstance(value, bool) else str(value)
        text.encode()  # JSON's escapes can spell half a character.
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {line:,}: {label!r} is not valid Unicode. Mend or remove this record."
        ) from error
    return text
