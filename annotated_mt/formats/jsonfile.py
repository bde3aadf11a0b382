"""The values in JSON and JSON Lines files, streamed, each with the line on which it starts.

A sentence may be a number, and must not be rewritten on the way in, as `1.50` to `1.5`. So a
number is given as its text, or as `NumberOfLostSpelling` where the parser does not keep that.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from annotated_mt.errors import InputError
from annotated_mt.formats.limits import MAX_DEPTH, MAX_JSON_VALUE, too_deep
from annotated_mt.formats.text import read_lines, read_text

JsonValue = tuple[int, Any]  # The number of the line on which a value starts, and the value.


class NumberOfLostSpelling:
    """A number with a fraction or an exponent. ijson gives the same for `0.001` and `1e-3`."""


class JsonObject(dict[str, Any]):
    """A dictionary that refuses a repeated key, whose first value would be lost in silence."""

    def __setitem__(self, key: str, value: Any) -> None:
        if key in self:
            raise ValueError("A record has the same key twice")
        super().__setitem__(key, value)


class JsonEvent(NamedTuple):
    kind: str  # ijson's name for it, such as `start_map`, `map_key` or `string`.
    value: Any
    line: int
    characters_read: int


def read_json_lines(path: Path, encoding: str) -> Iterator[JsonValue]:
    """Stream the values of a JSON Lines file as (line number, value), skipping blank lines.

    Numbers come as their text, so that `1.50` does not become `1.5`. Invalid JSON is refused.
    """
    decoder = json.JSONDecoder(
        parse_int=str,
        parse_float=str,
        parse_constant=lambda _: None,  # Data frames write a missing cell as NaN.
        strict=False,  # A tab in a string need not be escaped.
        object_pairs_hook=unique_fields,
    )
    for line, text in enumerate(read_lines(path, encoding), start=1):
        # Joining files with `cat` leaves their byte-order marks at the starts of lines.
        text = text.lstrip("\ufeff").strip()
        if text:
            try:
                yield line, decoder.decode(text)
            except RecursionError as error:
                raise too_deep(str(path), line) from error
            except ValueError as error:
                raise InputError(
                    f"{path}, line {line:,}: this is not valid JSON ({problem_of(error)}). Mend it "
                    "there or, if a record may take several lines, give the file the ending .json."
                ) from error


def unique_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object from its fields. A repeated key is refused, since it would lose a value."""
    record = dict(fields)
    if len(record) < len(fields):
        raise ValueError("A record has the same key twice")
    return record


def read_json_values(path: Path, encoding: str) -> Iterator[JsonValue]:
    """The items of a JSON file that is an array, or else the values that follow each other in it.

    Each comes as (line number, value), and only one is in memory at a time.
    """
    events = read_json_events(path, encoding)
    is_in_outer_array = False
    for event in events:
        if event.kind == "start_array" and not is_in_outer_array:
            is_in_outer_array = True
        elif event.kind == "end_array":
            is_in_outer_array = False
        else:
            yield event.line, build_value(event, events, path)


def build_value(first: JsonEvent, events: Iterator[JsonEvent], path: Path) -> Any:
    """Build the JSON value that starts with the parser event `first`, consuming the rest of it.

    An integer becomes its text, and any other number a `NumberOfLostSpelling`. A value that is too
    deep or too large, or that repeats a key, is refused.
    """
    from ijson import ObjectBuilder

    builder = ObjectBuilder(map_type=JsonObject)
    depth = 0
    for kind, value, line, characters_read in chain([first], events):
        if kind == "number":
            value = str(value) if isinstance(value, int) else NumberOfLostSpelling()
        elif kind in ("start_map", "start_array"):
            depth += 1
        elif kind in ("end_map", "end_array"):
            depth -= 1
        if depth > MAX_DEPTH:
            raise too_deep(str(path), line)
        if characters_read - first.characters_read > MAX_JSON_VALUE:
            raise InputError(
                f"{path}, line {first.line:,}: this value is over the limit of "
                f"{MAX_JSON_VALUE:,} characters. Save the pairs as JSON Lines."
            )
        try:
            builder.event(kind, value)
        except ValueError as error:
            raise invalid_json(path, line, error) from error
        if depth == 0:
            break
    return builder.value


def read_json_events(path: Path, encoding: str) -> Iterator[JsonEvent]:
    """Stream the parser events of a JSON file, each with its line. Invalid JSON is refused.

    ijson counts no lines, so it is fed at most one at a time.
    """
    import ijson  # It is imported here so that plain text can be read without it.

    # ijson's C parser turns half a surrogate pair into `?`, and crashes on a very long integer.
    backend = ijson.get_backend("python")
    parsed = ijson.sendable_list()
    parser = backend.basic_parse_coro(parsed, multiple_values=True)
    line = 1
    characters_read = 0
    try:
        for chunk in read_text(path, encoding):
            for text in re.findall(r".*\n|.+", chunk):
                parser.send(text.encode())
                characters_read += len(text)
                yield from (JsonEvent(kind, value, line, characters_read) for kind, value in parsed)
                parsed.clear()
                line += text.count("\n")
        parser.close()
        yield from (JsonEvent(kind, value, line, characters_read) for kind, value in parsed)
    except (ijson.JSONError, json.JSONDecodeError) as error:
        raise invalid_json(path, line, error) from error
    finally:
        # An unfinished parser raises an error when it is closed, even by the garbage collector.
        with suppress(ijson.JSONError):
            parser.close()


def invalid_json(path: Path, line: int, error: Exception) -> InputError:
    """The error for the user when parsing a `.json` file has failed with `error` at this line."""
    return InputError(
        f"{path}, line {line:,}: this is not valid JSON ({problem_of(error)}). Mend it there, or "
        "check whether the file was cut short. A missing value must be null, not NaN."
    )


def problem_of(error: Exception) -> str:
    """A JSON parser's message without its position, which is not counted from the file's start."""
    return re.sub(r"( starting)?( at)?(: line \d+ column .*| at \d+)$", "", str(error))[:200]
