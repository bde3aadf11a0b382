"""Pairs from rows of cells, which may start with a title and a header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair, trim
from annotated_mt.corpus.readers.columns import (
    candidate_columns,
    numbered_columns,
    other_varieties,
    unclear_columns,
)
from annotated_mt.events import Note, Report, plural
from annotated_mt.formats.delimited import TableRow
from annotated_mt.languages import codes_by_name, fold, language_code

HEAD_ROWS = 200  # A table's layout is judged from this many rows, which are called its head.
HEADER_SEARCH_ROWS = 12  # The header must be among this many first rows.
TATOEBA_CREDIT = re.compile(r"CC[- ]?(BY|0)\b.*(Attribution|tatoeba)", re.IGNORECASE)


class TableLayout(NamedTuple):
    source_column: int
    target_column: int
    width: int  # A row with text beyond this many cells is malformed.
    first_pair: int = 0  # The index of the first row that is not a title or the header.
    header: list[str] | None = None


def table_pairs(
    rows: Iterable[TableRow], name: str, config: DataConfig, report: Report
) -> Iterator[Pair]:
    """A pair from each row of the table `name`, apart from empty rows, its title and its header.

    A row with more cells than the others gives a pair that is marked as malformed.
    """
    rows = filled_rows(rows)
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        return
    layout = find_layout(head, name, config, report)
    for line, cells in chain(head[layout.first_pair :], rows):
        if cells == layout.header:  # Joining several files leaves the header of each.
            report(Note(f"{name}: skipped a repeat of the header on line {line:,}."))
        elif any(map(trim, cells[layout.width :])):
            rest_of_row = " ".join(cells[layout.source_column + 1 :])
            yield cell_pair(cells[layout.source_column], rest_of_row, name, line, malformed=True)
        else:
            cells += [""] * (layout.width - len(cells))
            yield cell_pair(cells[layout.source_column], cells[layout.target_column], name, line)


def filled_rows(rows: Iterable[TableRow]) -> Iterator[TableRow]:
    """The rows that have text in some cell."""
    return ((line, cells) for line, cells in rows if any(map(trim, cells)))


def find_layout(
    head: Sequence[TableRow], name: str, config: DataConfig, report: Report
) -> TableLayout:
    """Which columns and rows of a table hold its pairs, judged by its first rows, `head`.

    Any guess is reported as a note, and a table whose columns are unclear is refused.
    """
    header_index = find_header(head, config)
    if header_index is not None:
        return layout_from_header(head, header_index, name, config, report)
    first_pair = first_tatoeba_row(head, config)
    if first_pair is not None:
        return tatoeba_layout(head, first_pair, name, config, report)
    return layout_without_header(head, name, config, report)


def find_header(head: Sequence[TableRow], config: DataConfig) -> int | None:
    """The index of a table's header among its first rows, or None if it has none.

    The header is the first row that has a label for the source and another for the target.
    """
    without_columns = config.model_copy(update={"columns": ""})
    for index, (_, cells) in enumerate(head[:HEADER_SEARCH_ROWS]):
        # The numbers in `--columns 2,3` are no labels, so such a header is known by its languages.
        is_numbered = numbered_columns(config, len(cells)) is not None
        sources, targets = candidate_columns(cells, without_columns if is_numbered else config)
        if sources and targets and len({*sources, *targets}) > 1:
            return index
    return None


def layout_from_header(
    head: Sequence[TableRow], header_index: int, name: str, config: DataConfig, report: Report
) -> TableLayout:
    """The source and target columns of a table whose header is the row `head[header_index]`.

    Several columns for one side are an error. A note says if rows above the header are skipped.
    """
    line, header = head[header_index]
    if header_index:
        skipped = plural(header_index, "row")
        report(Note(f"{name}: skipped {skipped} above the header on line {line}."))
    columns = numbered_columns(config, len(header))
    if columns is None:
        sources, targets = candidate_columns(header, config)
        if len(sources) > 1 or len(targets) > 1:
            raise unclear_columns(name, line, header, config)
        columns = sources[0], targets[0]
    return TableLayout(*columns, width=len(header), first_pair=header_index + 1, header=header)


def first_tatoeba_row(head: Sequence[TableRow], config: DataConfig) -> int | None:
    """The index of the first pair in a table of Tatoeba's sentences, or None for any other table.

    Such a download has no header, but is known by the licence in the third cell of each row.
    """
    if config.columns:
        return None
    credited = [
        index
        for index, (_, cells) in enumerate(head)
        if len(cells) > 2 and TATOEBA_CREDIT.match(trim(cells[2])) and not any(map(trim, cells[3:]))
    ]
    return credited[0] if len(credited) > len(head) / 2 else None


def tatoeba_layout(
    head: Sequence[TableRow], first_pair: int, name: str, config: DataConfig, report: Report
) -> TableLayout:
    """The source and target columns of a table of Tatoeba's sentences, which a note also reports.

    Such a table has English first, whichever way the user translates.
    """
    source, target = (1, 0) if language_code(config.tgt) == "en" else (0, 1)
    line, _ = head[first_pair]
    report(
        Note(
            f"{name}: this is Tatoeba's export, so column {source + 1} is read as {config.src} "
            f"and column {target + 1} as {config.tgt}, from line {line}. The credits are left out."
        )
    )
    return TableLayout(source, target, width=3, first_pair=first_pair)


def layout_without_header(
    head: Sequence[TableRow], name: str, config: DataConfig, report: Report
) -> TableLayout:
    """The source and target columns of a table with no header, which a note also reports.

    They are those that the user numbered, or else the only two that hold text, source first. Any
    other table is refused.
    """
    first_line, _ = head[0]
    line, cells = typical_row(head)
    if numbered := numbered_columns(config, len(cells)):
        report(Note(f"{name}: found no header, so line {first_line} is read as a pair."))
        return TableLayout(*numbered, width=len(cells))
    columns = filled_columns(cells)
    if len(columns) == 1:
        advice = " If something else separates the cells, name it, as in --set 'data.delimiter=;'."
        raise unclear_columns(name, line, cells, config, advice)
    if config.columns or len(columns) > 2 or is_unsuitable_header(cells, config):
        raise unclear_columns(name, line, cells, config)
    source, target = columns
    report(
        Note(
            f"{name}: found no header, so column {source + 1} is read as {config.src} and "
            f"column {target + 1} as {config.tgt}, from line {first_line}. A header that names "
            "the languages changes that."
        )
    )
    return TableLayout(source, target, width=target + 1)


def typical_row(head: Sequence[TableRow]) -> TableRow:
    """The first row that has text in the same columns as most rows have.

    Rows with a single cell, such as a title, count only if there are no others.
    """
    patterns = [filled_columns(cells) for _, cells in head]
    with_several_cells = [columns for columns in patterns if len(columns) > 1]
    [(most_common, _)] = Counter(with_several_cells or patterns).most_common(1)
    return head[patterns.index(most_common)]


def filled_columns(cells: Sequence[str]) -> tuple[int, ...]:
    """The indices of the cells that hold text."""
    return tuple(index for index, cell in enumerate(cells) if trim(cell))


def is_unsuitable_header(cells: Sequence[str], config: DataConfig) -> bool:
    """Whether a row is a header after all, of other languages than the user's, such as `en, fr`.

    Taking it for a pair would read the whole table in the wrong languages.
    """
    codes = codes_by_name("en")
    texts = [fold(cell) for cell in cells if trim(cell)]
    names_only_languages = all(text in codes or text in codes.values() for text in texts)
    sources, targets = candidate_columns(cells, config)
    return names_only_languages or bool(sources or targets or other_varieties(cells, config))
