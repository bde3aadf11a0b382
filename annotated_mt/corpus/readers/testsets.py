"""Sources, translations and references side by side, where some are in WMT's XML or SGML.

Each file is given with its role: `src` for sources, `ref` for references, or `hyp` for a system's
output. The segments of WMT files are matched by their ids, and those of plain files by their order.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair, trim
from annotated_mt.corpus.readers.orientation import warn_of_other_languages
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural
from annotated_mt.formats.sniff import wmt_form
from annotated_mt.formats.text import read_lines
from annotated_mt.formats.wmt import SegmentId, SegmentSet, read_wmt_sgml, read_wmt_xml
from annotated_mt.languages import fits_language

ROLE_NAMES = {"src": "sources", "ref": "references", "hyp": "system output"}


class TextColumn(NamedTuple):
    """The texts of one plain file, translator or system. All columns have the same rows."""

    role: str
    name: str
    language: str
    texts: list[str]
    lines: list[int]  # The line of each text in its file.


def read_test_pairs(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    """Stream a test set's pairs from a source and a reference file, at least one in WMT's format.

    Each source gets the first of its references.
    """
    source_path, reference_path = paths
    files = [("src", source_path), ("ref", reference_path)]
    sources, *references = side_by_side(files, config.tgt, config.encoding, report)
    warn_of_other_languages(paths, [sources.language, references[0].language], config, report)
    if len(references) > 1:
        report(Note(f"{reference_path} has {len(references)} references. The first is read."))
    for row, line in enumerate(sources.lines):
        target = next((column.texts[row] for column in references if column.texts[row]), "")
        yield cell_pair(sources.texts[row], target, str(source_path), line)


def side_by_side(
    files: Sequence[tuple[str, Path]], language: str, encoding: str, report: Report
) -> list[TextColumn]:
    """Read a test set's files into aligned columns, with a row for each segment with a reference.

    `files` has the role (`src`, `ref` or `hyp`) and the path of each, and at least one is in WMT's
    XML or SGML. A plain file gives one column, and a WMT file one for each translator or system.
    `language` chooses among translations into several.
    """
    chosen_sets: dict[tuple[str, Path], list[SegmentSet]] = {}
    source_orders: list[list[SegmentId]] = []
    for role, path in files:
        if form := wmt_form(path, encoding):
            is_xml = form == "xml"
            all_sets = read_wmt_xml(path, encoding) if is_xml else read_wmt_sgml(path, encoding)
            chosen_sets[role, path] = choose_sets(all_sets, role, language, path, is_xml, report)
            source_orders += [list(sources.texts) for sources in sets_in_role(all_sets, "src")]
    row_ids = ids_of_rows(chosen_sets, source_orders)
    # A plain file may have a line for each row, or for each source, even one with no reference.
    line_orders = [row_ids, *(order for order in source_orders if set(row_ids) <= set(order))]

    columns = []
    for role, path in files:
        sets = chosen_sets.get((role, path)) or [read_plain_set(path, line_orders, encoding)]
        if role == "ref" and len(sets) > 1:
            authors = ", ".join(segment_set.author for segment_set in sets)
            report(Note(f"{path} holds references by {authors}."))
        for segment_set in sets:
            name = f"{path} ({segment_set.author})" if len(sets) > 1 else str(path)
            columns.append(column_of(segment_set, row_ids, role, name, report))
    return columns


def ids_of_rows(
    chosen_sets: dict[tuple[str, Path], list[SegmentSet]], source_orders: list[list[SegmentId]]
) -> list[SegmentId]:
    """The ids of a WMT test set's segments that have a reference, in the test set's order.

    `chosen_sets` has the sets of segments read from each WMT file, by its role and path. If the
    references are plain files, which have no ids, the first WMT file gives them. `source_orders`
    has the ids of each set of sources, in order.
    """
    references = [
        segment_set
        for (role, _), sets in chosen_sets.items()
        if role == "ref"
        for segment_set in sets
    ]
    deciding_sets = references or next(iter(chosen_sets.values()))
    ids = dict.fromkeys(
        segment_id for segment_set in deciding_sets for segment_id in segment_set.texts
    )
    # The first of several translators may have skipped documents, so the sources give the order.
    if len(deciding_sets) > 1:
        for order in source_orders:
            if ids.keys() <= set(order):
                return [segment_id for segment_id in order if segment_id in ids]
    return list(ids)


def column_of(
    segment_set: SegmentSet, row_ids: list[SegmentId], role: str, name: str, report: Report
) -> TextColumn:
    """The texts of one source, translator or system of a test set, in the order of `row_ids`.

    Only a translator's references may lack some, which are then empty. Anything else that is
    missing is an error, and segments beyond `row_ids` get a warning.
    """
    missing = [segment_id for segment_id in row_ids if segment_id not in segment_set.texts]
    if missing and (role != "ref" or len(missing) == len(row_ids)):
        raise InputError(
            f"{name} lacks {len(missing):,} of the {plural(len(row_ids), 'segment')}, first "
            f"segment {missing[0].segment} of document {missing[0].document!r}. Check that the "
            "files are of one test set, and whole."
        )
    used_count = len(row_ids) - len(missing)
    unused_count = len(segment_set.texts) - used_count
    if unused_count:
        report(Warn(f"{name}: left out {plural(unused_count, 'segment')} with no reference."))
    texts = [segment_set.texts.get(segment_id, "") for segment_id in row_ids]
    lines = [segment_set.lines.get(segment_id, 0) for segment_id in row_ids]
    return TextColumn(role, name, segment_set.language, texts, lines)


def choose_sets(
    sets: Sequence[SegmentSet], role: str, language: str, path: Path, is_xml: bool, report: Report
) -> list[SegmentSet]:
    """Choose which sets of segments to read from a WMT file that is used as `src`, `ref` or `hyp`.

    That is one set of sources, or all the translations into `language`. If the file has no set in
    that `role`, those in another role are read, because SGML files often name their sets
    carelessly. In XML that gets a warning, and sources never pass for translations. It is an error
    if none fits.
    """
    roles_by_preference = (role, "ref", "hyp", "src")
    candidates = (sets_in_role(sets, other) for other in roles_by_preference)
    chosen = next((role_sets for role_sets in candidates if role_sets), [])
    if not chosen or (is_xml and role != "src" and chosen[0].role == "src"):
        raise InputError(f"{path} holds no {ROLE_NAMES[role]}. Check that it is the right file.")
    if is_xml and chosen[0].role != role:
        substitute = ROLE_NAMES[chosen[0].role]
        report(Warn(f"{path} holds no {ROLE_NAMES[role]}, so we read its {substitute}."))
    if role == "src":
        return chosen[:1]

    languages_held = list(dict.fromkeys(segment_set.language for segment_set in chosen))
    # SGML's language labels are careless too, so they count only where there is a choice.
    if language and (is_xml or len(languages_held) > 1):
        chosen = [
            segment_set
            for segment_set in chosen
            if not segment_set.language or fits_language(segment_set.language, language, "")
        ]
    if len({segment_set.language for segment_set in chosen}) != 1:
        raise InputError(
            f"{path} holds {ROLE_NAMES[role]} in {', '.join(languages_held)}. Give that language, "
            "or one of those, as --tgt."
        )
    return chosen


def sets_in_role(sets: Sequence[SegmentSet], role: str) -> list[SegmentSet]:
    return [segment_set for segment_set in sets if segment_set.role == role]


def read_plain_set(path: Path, line_orders: Sequence[list[SegmentId]], encoding: str) -> SegmentSet:
    """Read a plain text file as part of a WMT test set, by giving each line a segment's id.

    `line_orders` are the lists of ids that the lines might have, and the first of the right length
    is used. It is an error if none fits. Blank lines at the file's end may be empty translations,
    or may not count.
    """
    lines = [trim(line) for line in read_lines(path, encoding)]
    last_with_text = max((number for number, line in enumerate(lines, start=1) if line), default=0)
    for ids in line_orders:
        if last_with_text <= len(ids) <= len(lines):
            texts = dict(zip(ids, lines, strict=False))
            numbers = {segment_id: number for number, segment_id in enumerate(ids, start=1)}
            return SegmentSet(role="", language="", author="", texts=texts, lines=numbers)
    raise InputError(
        f"{path} has {plural(len(lines), 'line')} but the test set has "
        f"{plural(len(line_orders[0]), 'segment')}, so they can't be paired. Look for a missing or "
        "split line."
    )
