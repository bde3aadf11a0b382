"""gettext catalogues (PO), alone or in a folder."""

import gettext
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from babel.messages.catalog import Catalog, Message
from babel.messages.pofile import PoFileError, PoFileParser

from annotated_mt.config import DataConfig
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.tally import Tally, direction
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn
from annotated_mt.formats.text import declared_encoding, read_all_lines
from annotated_mt.languages import language_in_name

CHARSET = rb'(?m)^"Content-Type:[^"\n]*charset=(?!(?i:utf|charset|ascii|us-ascii))([\w-]+)'
STATEMENT = re.compile(r'(msgctxt|msgid_plural|msgid|msgstr(?:\[\d\])?)?\s*("(?:[^"\\]|\\.)*+")')


class Entry(NamedTuple):
    line: int
    originals: Sequence[str]  # The singular, and the plural if there is one.
    translations: Sequence[str]
    fuzzy: bool


class Entries(Catalog):
    """Keeps what Babel parses as it comes. Its own catalogue merges entries that share a msgid."""

    num_plurals = 10

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.header = ""

    def __setitem__(self, _: Any, message: Message) -> None:
        sides: list[Any] = [message.id, message.string]
        originals, translations = ([side] if isinstance(side, str) else side for side in sides)
        if any(originals):
            self.entries.append(Entry(message.lineno or 1, originals, translations, message.fuzzy))
        else:
            self.header = self.header or translations[0]

    def field(self, name: str) -> str:
        found = re.search(rf"(?im)^{name}:(.*)", self.header)
        return found[1].strip() if found else ""


def read_po(path: Path, config: DataConfig, report: Report) -> Iterator[Pair]:
    return read_catalogues(str(path), [path], config, report)


def read_catalogues(
    name: str, paths: Sequence[Path], config: DataConfig, report: Report
) -> Iterator[Pair]:
    # A catalogue seldom names the language of its originals. By convention it is English, and
    # only if no catalogue fits that way may it be the other language that the user named.
    for usual in ("en", ""):
        tally, steps = Tally(name, config), set()
        for path in paths:
            catalogue = parse(path, config.encoding, report)
            source, target = catalogue.field("X-Source-Language"), catalogue.field("Language")
            target = target.replace("@", "-") or language_of_path(path)
            if not (step := direction(source or usual, target, config)):
                tally.left_out[f"in {target}"] += len(catalogue.entries)
                continue
            steps.add(step)
            if not usual and len(steps) > 1:
                raise InputError(
                    f"{name} has catalogues in both {config.src} and {config.tgt}, so their msgids "
                    "are in neither. Give the msgids' language, usually en, as --src or --tgt."
                )
            if not target:
                report(Note(f"{path} names no language, so it is taken to be of this pair."))
            for line, sides in translated(catalogue, tally):
                yield tally.take((source, target), sides, step, path, line)
        if steps:
            break
    tally.finish("message", report)
    if steps and not usual:
        report(
            Warn(
                f"{name}: each msgid is read as {config.src if 1 in steps else config.tgt}, though "
                "most catalogues' are English. Check --src and --tgt."
            )
        )


def translated(catalogue: Entries, tally: Tally) -> Iterator[tuple[int, tuple[str, str]]]:
    if catalogue.obsolete:
        tally.left_out["obsolete"] += len(catalogue.obsolete)
    singular = singular_form(catalogue.field("Plural-Forms"))
    for entry in catalogue.entries:
        if entry.fuzzy or not any(map(trim, entry.translations)):
            tally.left_out["fuzzy" if entry.fuzzy else "untranslated"] += 1
        else:
            yield from ((entry.line, sides) for sides in entry_pairs(entry, singular))


def entry_pairs(entry: Entry, singular: int) -> Iterator[tuple[str, str]]:
    """Each form goes with the plural, but for that of n = 1 where the language has others too."""
    forms = list(entry.translations)
    while not forms[-1]:
        forms.pop()
    for index, form in enumerate(forms):
        yield entry.originals[0 if index == singular else -1], form


def singular_form(plural_forms: str) -> int:
    """Which translation is used for one thing: the second in Arabic, and none in Chinese."""
    rule = re.search(r"\bplural\s*=([^;]+)", plural_forms)
    try:
        form_of = gettext.c2py(rule[1] if rule else "n != 1")
        return -1 if form_of(1) == form_of(2) == form_of(5) else form_of(1)
    except (ValueError, ArithmeticError):  # A template has `plural=EXPRESSION`.
        return 0


def parse(path: Path, encoding: str, report: Report) -> Entries:
    lines = read_all_lines(path, encoding or declared_encoding(path, CHARSET))
    catalogue = Entries()
    try:
        PoFileParser(catalogue, abort_invalid=True).parse(checked(lines, path))
    except PoFileError as error:
        raise invalid(path, error.lineno + 1) from error
    return catalogue


def checked(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Babel takes the ends off a string without looking whether they are quotes."""
    previous = ""
    for number, line in enumerate(map(trim, lines), start=1):
        mark = "#~ " if re.match(r'#~\s*(msg|")', line) else ""
        if not mark and line[:1] in ("", "#"):
            yield line if line.startswith("#,") else ""  # Of the comments, only flags matter.
            continue
        statement = STATEMENT.fullmatch(line.removeprefix("#~").lstrip())
        keyword = (statement and statement[1]) or ""
        if not statement or (keyword == "msgstr" and previous != "msgid"):
            raise invalid(path, number)
        previous = keyword or previous
        yield mark + f"{keyword} {statement[2]}".lstrip()


def invalid(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line:,}: this is not a valid PO entry. Each needs a msgid and a msgstr in "
        "double quotes. Mend it there; `msgfmt --check` tells more."
    )


def language_of_path(path: Path) -> str:
    """As in `de.po`, `de/LC_MESSAGES/app.po` or `de/app.po`."""
    if path.parent.name == "LC_MESSAGES":
        return path.parent.parent.name
    return language_in_name(path.name) or language_in_name(f"{path.parent.name}.po")
