"""Pairs from JSON and JSON Lines, in the layouts that programs write tables in."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.records import field_text, record_pairs
from annotated_mt.corpus.readers.tables import table_pairs
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.jsonfile import JsonValue, read_json_lines, read_json_values


def read_json(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return json_pairs(read_json_values(path, config.encoding), str(path), config, report)


def read_jsonl(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return json_pairs(read_json_lines(path, config.encoding), str(path), config, report)


def json_pairs(
    values: Iterator[JsonValue], name: str, config: DataConfig, report: Report
) -> Iterator[Pair]:
    """The pairs in a file's JSON values: objects are records, and arrays are rows of a table.

    If the file has only one value, that may hold all the records, which are then counted as rows.
    """
    head = list(islice(values, 2))
    if len(head) == 1:
        [(_, only_value)] = head
        head = list(enumerate(records_inside(only_value), start=1))
    all_values = chain(head, values)
    starts_with_array = bool(head) and isinstance(head[0][1], list)
    if starts_with_array:
        rows = (
            (line, [field_text(cell, "a cell", name, line) for cell in cells])
            for line, cells in all_of_type(list, all_values, name)
        )
        return table_pairs(rows, name, config, report)
    records = all_of_type(dict, all_values, name)
    return record_pairs(records, name, config, report, same_fields=False)


def all_of_type(expected: type, values: Iterable[JsonValue], name: str) -> Iterator[JsonValue]:
    """Yield a JSON file's numbered values, and refuse the first not of the `expected` type."""
    for line, value in values:
        if not isinstance(value, expected):
            raise InputError(
                f"{name}, line {line:,}: this is not a record. Write each pair like "
                '{"en": "A dog.", "de": "Ein Hund."}.'
            )
        yield line, value


def records_inside(document: Any) -> list[Any]:
    """The records or rows in a JSON file that is one value, in the layouts that programs write.

    A value that fits none of the layouts shown below is itself the only record.
    """
    if not isinstance(document, dict):
        return document if is_array_of_records(document) else [document]
    fields = list(document.values())

    # {"data": [{"en": ..., "de": ...}, ...]}, or {"columns": ["en", "de"], "data": [[...], ...]}
    tables = [field for field in fields if is_array_of_records(field)]
    if len(tables) == 1:
        [table] = tables
        header = document.get("columns")
        has_header = isinstance(header, list) and isinstance(table[0], list)
        return [header, *table] if has_header else table

    # {"en": ["A dog.", ...], "de": ["Ein Hund.", ...]}
    are_arrays = len(fields) > 1 and all(isinstance(field, list) and field for field in fields)
    if are_arrays and len(set(map(len, fields))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*fields, strict=True)]

    if len(fields) > 1 and all(isinstance(field, dict) for field in fields):
        inner_keys = dict.fromkeys(chain(*fields))
        # {"en": {"0": "A dog.", ...}, "de": {"0": "Ein Hund.", ...}}, which pandas writes
        if all(key.isdecimal() for key in inner_keys):
            return [
                {label: column.get(row) for label, column in document.items()} for row in inner_keys
            ]
        # {"first": {"en": ..., "de": ...}, "second": {"en": ..., "de": ...}}
        return fields
    return [document]


def is_array_of_records(value: Any) -> bool:
    """Whether a value is an array that starts with a record (an object) or a row (an array)."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)
