"""Which columns of a table hold the source and the target."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair, trim
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, plural
from annotated_mt.languages import codes_by_name, fits_language, fold, language_code, names_language

Row = tuple[int, list[str]]  # A line number, and cells.
HEAD = 200  # Rows from which a table's layout is judged.
TITLE_ROWS = 12  # The most rows that may stand above the header.
CREDIT = re.compile(r"CC[- ]?(BY|0)\b.*(Attribution|tatoeba)", re.IGNORECASE)
ROLES = (
    {"source", "src", "source text", "source-text", "original", "input"},
    {"target", "tgt", "trg", "target text", "target-text", "translation", "output", "reference"},
)


def asked_columns(config: DataConfig) -> list[str]:
    asked = [part.strip() for part in config.columns.split(",")] if config.columns else []
    if asked and (len(asked) != 2 or not all(asked) or asked[0] == asked[1]):
        raise InputError(
            f"--columns is {config.columns!r}, but should name two columns, the source first, "
            "as in --columns English,German or --columns 2,3."
        )
    return asked


def candidates(labels: Sequence[str], config: DataConfig) -> tuple[list[int], list[int]]:
    """The columns that may be the source, and those that may be the target.

    The best kind of match wins: the very name, then another name of the language, then a role.
    """
    asked = asked_columns(config)
    folded = [fold(trim(label)) for label in labels]
    leaves = [label.rpartition(".")[2] for label in folded]  # As in `translation.en`.

    def side(which: int, language: str, other: str) -> list[int]:
        name = asked[which] if asked else language
        matches = [[label == name for label in labels]]
        matches += [[label == fold(name) for label in names] for names in (folded, leaves)]
        if not asked:
            matches.append([fits_language(label, language, other) for label in folded])
            matches.append([leaf in ROLES[which] for leaf in leaves])
        best = next((match for match in matches if any(match)), [])
        return [index for index, matched in enumerate(best) if matched]

    sources, targets = side(0, config.src, config.tgt), side(1, config.tgt, config.src)
    if sources != targets:  # As with `pt-BR` and `pt-PT`, where one side may fit both.
        sources = [i for i in sources if [i] != targets]
        targets = [i for i in targets if [i] != sources]
    return sources, targets


def other_varieties(labels: Iterable[str], config: DataConfig) -> list[str]:
    """The labels that name one of our languages, but in a region or script that is not ours."""
    sides = (config.src, config.tgt), (config.tgt, config.src)
    return [
        label
        for label in map(trim, labels)
        if any(names_language(label, *side) for side in sides)
        and not any(fits_language(label, *side) for side in sides)
    ]


def numbered_columns(config: DataConfig, width: int) -> tuple[int, int] | None:
    asked = asked_columns(config)
    if asked and all(part.isdecimal() and 1 <= int(part) <= width for part in asked):
        return int(asked[0]) - 1, int(asked[1]) - 1
    return None


def unclear_columns(name: str, line: int, labels: Iterable[str], config: DataConfig) -> InputError:
    listing = ", ".join(f"{n} {label[:40]!r}" for n, label in enumerate(islice(labels, 30), 1))
    wanted = config.columns.replace(",", " and ") or f"{config.src} and {config.tgt}"
    return InputError(
        f"{name}, line {line:,}: can't tell which columns hold {wanted}. The columns are: "
        f"{listing}. Choose two by name or number, with --columns SOURCE,TARGET."
    )


def find_header(head: Sequence[Row], config: DataConfig) -> int | None:
    """The index of the first row that names both sides."""
    by_language = config.model_copy(update={"columns": ""})
    for index, (_, cells) in enumerate(head[:TITLE_ROWS]):
        numbered = numbered_columns(config, len(cells))
        sources, targets = candidates(cells, by_language if numbered else config)
        if sources and targets and len({*sources, *targets}) > 1:
            return index
    return None


def first_credit(head: Sequence[Row], config: DataConfig) -> int | None:
    """In Tatoeba's export, the index of the first pair. Each has a licence in its third cell."""
    credited = [
        index
        for index, (_, cells) in enumerate(head)
        if len(cells) > 2 and CREDIT.match(trim(cells[2])) and not any(map(trim, cells[3:]))
    ]
    return credited[0] if len(credited) > len(head) / 2 and not config.columns else None


def filled_rows(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if any(map(trim, row[1])))


def table_pairs(
    rows: Iterable[Row], name: str, config: DataConfig, report: Report
) -> Iterator[Pair]:
    """The pairs in rows of cells, which may start with a title and a header."""
    rows = filled_rows(rows)
    head = list(islice(rows, HEAD))
    if not head:
        return
    start = find_header(head, config)
    if start is None and (first := first_credit(head, config)) is not None:
        # Tatoeba's export has English first, whichever way the user translates.
        source, target = (1, 0) if language_code(config.tgt) == "en" else (0, 1)
        header, width, head = None, 3, head[first:]
        report(
            Note(
                f"{name}: this is Tatoeba's export, so column {source + 1} is read as {config.src} "
                f"and column {target + 1} as {config.tgt}, from line {head[0][0]}. The credits "
                "are left out."
            )
        )
    elif start is None:
        header, (source, target, width) = None, headless_layout(head, name, config, report)
    else:
        (line, header), head = head[start], head[start + 1 :]
        width = len(header)
        if start:
            report(Note(f"{name}: skipped {plural(start, 'row')} above the header on line {line}."))
        if numbered := numbered_columns(config, width):
            source, target = numbered
        else:
            sources, targets = candidates(header, config)
            if len(sources) > 1 or len(targets) > 1:
                raise unclear_columns(name, line, header, config)
            source, target = sources[0], targets[0]
    for line, cells in chain(head, rows):
        if cells == header:
            report(Note(f"{name}: skipped a repeat of the header on line {line:,}."))
        elif any(map(trim, cells[width:])):
            yield cell_pair(cells[source], " ".join(cells[source + 1 :]), name, line, True)
        else:
            cells += [""] * (width - len(cells))
            yield cell_pair(cells[source], cells[target], name, line)


def headless_layout(
    head: Sequence[Row], name: str, config: DataConfig, report: Report
) -> tuple[int, int, int]:
    """The source's column, the target's, and the width. Only two columns are a clear case."""
    filled = [tuple(i for i, cell in enumerate(cells) if trim(cell)) for _, cells in head]
    usual = Counter([columns for columns in filled if len(columns) > 1] or filled).most_common(1)
    used = usual[0][0]
    line, first = head[filled.index(used)]
    if numbered := numbered_columns(config, len(first)):
        report(Note(f"{name}: found no header, so line {head[0][0]} is read as a pair."))
        return *numbered, len(first)
    # A header that names one of our languages, or two others, must not pass for a pair.
    languages = codes_by_name("en")
    foreign = all(fold(first[i]) in languages or fold(first[i]) in languages.values() for i in used)
    named = any(candidates(first, config)) or other_varieties(first, config)
    if config.columns or len(used) != 2 or foreign or named:
        raise unclear_columns(name, line, first, config)
    report(
        Note(
            f"{name}: found no header, so column {used[0] + 1} is read as {config.src} and "
            f"column {used[1] + 1} as {config.tgt}, from line {head[0][0]}. --columns changes that."
        )
    )
    return used[0], used[1], used[1] + 1
