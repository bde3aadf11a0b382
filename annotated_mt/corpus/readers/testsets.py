"""Sources, translations and references side by side, where some are in WMT's XML or SGML."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, cell_pair, trim
from annotated_mt.corpus.readers.tally import check_labels
from annotated_mt.corpus.readers.wmt import Key, Version, in_role, read_sgml, read_xml
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, plural
from annotated_mt.formats.sniff import wmt_form
from annotated_mt.formats.text import read_lines
from annotated_mt.languages import fits_language

ROLES = {"src": "sources", "ref": "references", "hyp": "system output"}


class Column(NamedTuple):
    role: str
    name: str
    language: str
    texts: list[str]
    lines: list[int]


def read_test_pairs(paths: Sequence[Path], config: DataConfig, report: Report) -> Iterator[Pair]:
    files = list(zip(("src", "ref"), paths, strict=True))
    source, reference, *further = side_by_side(files, config.tgt, config.encoding, report)
    check_labels(paths, [source.language, reference.language], config, report)
    if further:
        report(Note(f"{paths[1]} has {1 + len(further)} references. The first is read."))
    for row, line in enumerate(source.lines):
        target = next((c.texts[row] for c in (reference, *further) if c.texts[row]), "")
        yield cell_pair(source.texts[row], target, str(paths[0]), line)


def side_by_side(
    files: Sequence[tuple[str, Path]], language: str, encoding: str, report: Report
) -> list[Column]:
    """A column for each plain file, and for each translator or system in the others.

    `files` has the role of each. There is a row for each segment that has a reference.
    """
    marked: dict[tuple[str, Path], list[Version]] = {}
    orders: list[list[Key]] = []  # What the lines of a plain file may stand for.
    for role, path in files:
        if form := wmt_form(path, encoding):
            versions = {"xml": read_xml, "sgml": read_sgml}[form](path, encoding)
            marked[role, path] = choose(versions, role, language, path, form == "xml", report)
            orders += [list(version.texts) for version in versions if version.role == "src"]
    leading = [v for (role, _), versions in marked.items() if role == "ref" for v in versions]
    leading = leading or next(iter(marked.values()))
    keys = list(dict.fromkeys(key for version in leading for key in version.texts))
    whole = set(keys)
    orders = [order for order in orders if whole <= set(order)]
    if orders and len(leading) > 1:  # The first translator may not have done every document.
        keys = [key for key in orders[0] if key in whole]
    columns = []
    for role, path in files:
        versions = marked.get((role, path)) or [plain(path, [keys, *orders], encoding, report)]
        if role == "ref" and len(versions) > 1:
            report(Note(f"{path} holds references by {', '.join(v.author for v in versions)}."))
        for version in versions:
            name = f"{path} ({version.author})" if len(versions) > 1 else str(path)
            missing = [key for key in keys if key not in version.texts]
            if missing and (role != "ref" or len(missing) == len(keys)):
                raise InputError(
                    f"{name} lacks {len(missing):,} of the {plural(len(keys), 'segment')}, first "
                    f"segment {missing[0][1]} of document {missing[0][0]!r}. Check that the files "
                    "are of one test set, and whole."
                )
            if extra := len(version.texts) - len(keys) + len(missing):
                report(Warn(f"{name}: left out {plural(extra, 'segment')} with no reference."))
            texts = [version.texts.get(key, "") for key in keys]
            lines = [version.lines.get(key, 0) for key in keys]
            columns.append(Column(role, name, version.language, texts, lines))
    return columns


def choose(
    versions: Sequence[Version], role: str, language: str, path: Path, is_xml: bool, report: Report
) -> list[Version]:
    found = in_role(versions, role)
    if not found or (is_xml and role != "src" == found[0].role):
        raise InputError(f"{path} holds no {ROLES[role]}. Check that it is the right file.")
    if is_xml and found[0].role != role:
        report(Warn(f"{path} holds no {ROLES[role]}, so we read its {ROLES[found[0].role]}."))
    if role == "src":
        return found[:1]
    languages = ", ".join(dict.fromkeys(version.language for version in found))
    if language and (is_xml or ", " in languages):
        found = [v for v in found if not v.language or fits_language(v.language, language, "")]
    if len({version.language for version in found}) != 1:
        raise InputError(
            f"{path} holds {ROLES[role]} in {languages}. Give that language, or one of those, as "
            "--tgt."
        )
    return found


def plain(path: Path, orders: Sequence[list[Key]], encoding: str, report: Report) -> Version:
    """A line for each segment that has a reference, or else for each source."""
    lines = [trim(line) for line in read_lines(path, encoding)]
    filled = max((number for number, line in enumerate(lines, start=1) if line), default=0)
    for keys in orders:
        if filled <= len(keys) <= len(lines):
            numbers = {key: number for number, key in enumerate(keys, start=1)}
            return Version("", "", "", dict(zip(keys, lines, strict=False)), numbers)
    raise InputError(
        f"{path} has {plural(len(lines), 'line')} but the test set has "
        f"{plural(len(orders[0]), 'segment')}, so they can't be paired. Look for a missing or "
        "split line."
    )
