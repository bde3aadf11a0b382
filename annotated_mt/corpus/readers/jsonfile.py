"""JSON and JSON Lines. Both are streamed, and a number stays the text that it was written as."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair
from annotated_mt.corpus.readers.columns import table_pairs
from annotated_mt.corpus.readers.records import as_text, record_pairs
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.formats.limits import MAX_JSON_VALUE, too_deep
from annotated_mt.formats.text import read_text

Value = tuple[int, Any]  # The line on which a value starts, and the value.
BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def read_json(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    name = str(path)
    values = stream_values(read_text(path, config.encoding), name)
    head = list(islice(values, 2))
    if len(head) == 1 and isinstance(head[0][1], dict):
        head = list(enumerate(unwrap(head[0][1]), start=1))
    rest = chain(head, values)
    if head and isinstance(head[0][1], list):
        rows = (
            (line, [as_text(cell, "a cell", name, line) for cell in cells])
            for line, cells in all_of_type(list, rest, name)
        )
        return table_pairs(rows, name, config, report)
    return record_pairs(all_of_type(dict, rest, name), name, config, report, uniform=False)


def all_of_type(kind: type, values: Iterable[Value], name: str) -> Iterator[Value]:
    for line, value in values:
        if not isinstance(value, kind):
            raise InputError(
                f"{name}, line {line:,}: this is not a record. Write each pair like "
                '{"en": "A dog.", "de": "Ein Hund."}.'
            )
        yield line, value


def unwrap(document: dict[str, Any]) -> list[Any]:
    """The records in a file that is one object: a list under some key, or whole columns."""
    lists = [value for value in document.values() if isinstance(value, list) and value]
    tables = [value for value in lists if isinstance(value[0], dict | list)]
    if len(tables) == 1:
        header = document.get("columns") if isinstance(tables[0][0], list) else None
        return [header, *tables[0]] if isinstance(header, list) else tables[0]
    columns = list(document.values())
    if len(lists) == len(columns) > 1 and len({len(column) for column in lists}) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    if len(columns) > 1 and all(isinstance(column, dict) for column in columns):
        rows = dict.fromkeys(chain(*columns))
        if all(row.isdecimal() for row in rows):  # As pandas writes a data frame.
            return [{label: cells.get(row) for label, cells in document.items()} for row in rows]
        return columns
    return [document]


def stream_values(chunks: Iterator[str], name: str) -> Iterator[Value]:
    """The items of a file that is one array, or else the values that follow each other in it."""
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,
        strict=False,
        object_pairs_hook=unique_fields,
    )
    text, position, line, more = "", 0, 1, True
    in_array = started = False

    def read_on() -> bool:
        nonlocal text, position
        wanted = (len(text) - position) >> 15  # Doubling keeps the retries linear in time.
        new = list(islice(chunks, wanted + 1))
        text, position = text[position:] + "".join(new), 0
        return bool(new)

    while True:
        gap = BETWEEN_VALUES.match(text, position)
        assert gap
        line, position = line + gap[0].count("\n"), gap.end()
        if more and len(text) - position < 4096:
            more = read_on()
        elif position == len(text):
            break
        elif not started and re.match(r"\[\s*[\[{\]]", text[position : position + 4096]):
            in_array, started, position = True, True, position + 1
        elif in_array and text[position] == "]":
            in_array, started, position = False, False, position + 1
        else:
            try:
                value, end = decoder.raw_decode(text, position)
            except json.JSONDecodeError as error:
                cut_off = error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
                if not (more and cut_off):
                    line += text.count("\n", position, error.pos)
                    raise invalid(name, line, error.msg.removesuffix(" at")) from error
                if len(text) - position > MAX_JSON_VALUE:
                    raise InputError(
                        f"{name}, line {line:,}: this value is over the limit of "
                        f"{MAX_JSON_VALUE:,} characters. Save the pairs as JSON Lines."
                    ) from error
                more = read_on()
            except ValueError as error:
                raise invalid(name, line, str(error)) from error
            except RecursionError as error:
                raise too_deep(name, line) from error
            else:
                yield line, value
                line, position, started = line + text.count("\n", position, end), end, True
    if in_array:
        raise invalid(name, line, "The array never ends, so the file may have been cut short")


def unique_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(fields)
    if len(record) < len(fields):
        raise ValueError("A record has the same key twice")
    return record


def invalid(name: str, line: int, problem: str) -> InputError:
    return InputError(f"{name}, line {line:,}: this is not valid JSON. {problem}. Mend it there.")
