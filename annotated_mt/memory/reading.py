"""From what the user names as a memory to its pairs."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import Corpus, open_corpus, without_reading_settings
from annotated_mt.corpus.pair import Pair, trim
from annotated_mt.corpus.readers.by_format import one_file_reader
from annotated_mt.corpus.readers.po import read_catalogue
from annotated_mt.corpus.readers.xliff import read_xliff
from annotated_mt.errors import InputError
from annotated_mt.events import Note, Report, Warn, lines_of, plural
from annotated_mt.formats.text import ending_of
from annotated_mt.formats.xliff import (
    awaits_review,
    content_xml,
    sources_and_targets,
    unindented_text,
)
from annotated_mt.formats.xmlfile import read_elements
from annotated_mt.memory.memory import ApprovedEntry, Memory, MemoryPair, lookup_form

# DATA, or a list of DATA and of (source, target) pairs, or a dictionary of such pairs.
MemoryData = str | Path | Iterable[str | Path | tuple[str, str]] | Mapping[str, str]


def read_memory(given: MemoryData, config: DataConfig, report: Report) -> Memory:
    """Read a memory in the languages of `config`. Anything but `MemoryData` is refused."""
    items = given.items() if isinstance(given, Mapping) else given
    if isinstance(items, str | Path) or not isinstance(items, Iterable):
        items = [items]
    pairs: list[MemoryPair] = []
    files: list[Path] = []
    for item in items:
        match item:
            case str() | Path():
                with without_reading_settings(config):
                    corpus = open_corpus(str(item), config)
                    pairs += read_pairs(corpus, config, report)
                files += corpus.files
            case [str(source), str(target)]:
                pairs.append(MemoryPair(trim(source), trim(target)))
            case _:
                raise InputError(
                    "Give the memory as a path, or as a list of paths or of (source, target) pairs."
                )
    return Memory((pair for pair in pairs if pair.source and pair.target), files)


def read_pairs(corpus: Corpus, config: DataConfig, report: Report) -> list[MemoryPair]:
    """The approved pairs of one DATA argument. Those that hold only in some context come last."""
    pairs: list[MemoryPair] = []
    for file, pairs_of_file in groupby(corpus.pairs(report), key=lambda pair: pair.file):
        reader = one_file_reader(Path(file), config) if file and len(corpus.files) == 1 else None
        if ending_of(Path(file)) in (".po", ".pot"):
            pairs += with_entries(pairs_of_file, Path(file), config)
        elif reader is read_xliff:
            pairs += confirmed_segments(pairs_of_file, Path(file), config, report)
        else:
            pairs += well_formed(pairs_of_file, corpus.name, report)
    return sorted(pairs, key=lambda pair: bool(pair.entry and pair.entry.context is not None))


def well_formed(pairs: Iterable[Pair], name: str, report: Report) -> Iterator[MemoryPair]:
    """Yield the pairs, but for the rows of a table in which we can't tell which cells they are."""
    malformed_lines = []
    for pair in pairs:
        if pair.malformed:
            malformed_lines.append(pair.line)
        else:
            yield MemoryPair(pair.source, pair.target)
    if malformed_lines:
        report(
            Warn(
                f"{name}, {lines_of(malformed_lines).lower()}: left out of the memory, for having "
                "more cells than the other rows. Put quotes around a cell that holds the delimiter."
            )
        )


def with_entries(pairs: Iterable[Pair], path: Path, config: DataConfig) -> Iterator[MemoryPair]:
    """Yield the pairs of a catalogue, each with the entry that it is a form of."""
    catalogue = read_catalogue(path, config)
    entry_at_line = {
        entry.line_number("msgid"): ApprovedEntry(
            context=entry.strings.get("msgctxt"),
            msgid=entry.strings["msgid"],
            msgid_plural=entry.strings.get("msgid_plural"),
            forms=tuple(text for _, text in sorted(entry.translations.items())),
            header=catalogue.header,
        )
        for entry in catalogue.entries
    }
    for pair in pairs:
        entry = entry_at_line[pair.line]
        yield MemoryPair(pair.source, pair.target, None if is_reversed(pair, entry) else entry)


def is_reversed(pair: Pair, entry: ApprovedEntry) -> bool:
    """Whether the entry was read from its translation to its msgid, as the model translates."""
    originals = (entry.msgid, entry.msgid_plural or "")
    return not any(original.split() == pair.source.split() for original in originals)


def confirmed_segments(
    pairs: Iterable[Pair], path: Path, config: DataConfig, report: Report
) -> Iterator[MemoryPair]:
    """Yield the pairs of an XLIFF file with their inline codes, except those that await review.

    Otherwise a machine's draft would come back in the next job as an approved translation.
    """
    markups: dict[tuple[str, ...], tuple[str, str] | None] = {}  # By the texts without the codes.
    for unit in read_elements(path, ("trans-unit", "unit"), config.encoding):
        for source, target in sources_and_targets(unit):
            if target is not None and not awaits_review(target):
                texts = tuple(lookup_form(unindented_text(side)[0]) for side in (source, target))
                markup = (content_xml(source), content_xml(target)) if len(source) else None
                markups[texts] = markups.get(texts) or markup
    drafts = 0
    for pair in pairs:
        texts = lookup_form(pair.source), lookup_form(pair.target)
        if texts in markups or texts[::-1] in markups:  # The model may translate the other way.
            yield MemoryPair(pair.source, pair.target, markup=markups.get(texts))
        else:
            drafts += 1
    if drafts:
        report(Note(f"{path}: left out {plural(drafts, 'segment')} still to be reviewed."))
