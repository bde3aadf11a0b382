"""The pairs of a memory, and the ways to look them up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import regex

from annotated_mt.memory.alignment import PieceAlignment
from annotated_mt.memory.index import SourceIndex
from annotated_mt.vocabulary.vocabulary import Vocabulary

SHORTCUT_MARK = regex.compile(r"[&_~](?=\p{L})")  # As in the labels `&File` and `E_xit`.


class ApprovedEntry(NamedTuple):
    """An entry of a gettext catalogue, with all that a pair of texts can't hold."""

    context: str | None
    msgid: str
    msgid_plural: str | None
    forms: tuple[str, ...]  # Its translations: one, or one for each plural form.
    header: str  # That of its catalogue, which has the rule for the plural forms.


class MemoryPair(NamedTuple):
    source: str
    target: str
    entry: ApprovedEntry | None = None  # The entry that it is a form of, if it is from a catalogue.
    markup: tuple[str, str] | None = None  # Both sides as XLIFF, if they have inline codes.


class Memory:
    """Approved translations. Of two for the same source, the earlier one counts."""

    def __init__(self, pairs: Iterable[MemoryPair], files: Sequence[Path] = ()) -> None:
        """Index the pairs for exact matches. `files` are those that they were read from."""
        self.files = files
        self.pairs = list(dict.fromkeys(pairs))
        # These give the number of the first such pair.
        self.plain_sources: dict[str, int] = {}  # Of the pairs that are from no catalogue.
        self.catalogue_sources: dict[str, int] = {}
        self.entries: dict[tuple[str | None, str, str | None], int] = {}
        self.marked_up_targets: dict[str, str] = {}  # By their sources, both as XLIFF.
        for number, (source, _, entry, markup) in enumerate(self.pairs):
            sources = self.catalogue_sources if entry else self.plain_sources
            sources.setdefault(lookup_form(source), number)
            if entry:
                self.entries.setdefault((entry.context, entry.msgid, entry.msgid_plural), number)
            if markup:
                self.marked_up_targets.setdefault(*markup)
        self.alignments: dict[Vocabulary, PieceAlignment] = {}

    def exact_match(self, text: str) -> str | None:
        """The translation of this very text, in whatever context, or None."""
        source = lookup_form(text)
        pair = self.earliest(self.plain_sources.get(source), self.catalogue_sources.get(source))
        return pair.target if pair else None

    def match_in_context(
        self, context: str | None, msgid: str, msgid_plural: str | None
    ) -> MemoryPair | None:
        """The pair that was approved for this very entry of a catalogue, or None.

        A pair from a file of another kind counts as an entry with no context and no plural.
        """
        number = self.entries.get((context, msgid, msgid_plural))
        if context is None and msgid_plural is None:
            return self.earliest(number, self.plain_sources.get(lookup_form(msgid)))
        return self.earliest(number)

    def earliest(self, *numbers: int | None) -> MemoryPair | None:
        """The pair with the lowest of these numbers, or None if they all are None."""
        present = [number for number in numbers if number is not None]
        return self.pairs[min(present)] if present else None

    def sources_of(self, translation: str) -> list[str]:
        """The sources that have this very translation."""
        return self.sources_by_target.get(lookup_form(translation), [])

    @cached_property
    def sources_by_target(self) -> dict[str, list[str]]:
        sources = defaultdict(list)
        for pair in self.pairs:
            sources[lookup_form(pair.target)].append(pair.source)
        return sources

    @cached_property
    def headers(self) -> list[str]:
        """The headers of the memory's catalogues."""
        return list(dict.fromkeys(pair.entry.header for pair in self.pairs if pair.entry))

    @cached_property
    def index(self) -> SourceIndex:
        """The index for near matches, which is built when it is first needed."""
        return SourceIndex(without_shortcut_marks(pair).source for pair in self.pairs)

    def wording(self, number: int) -> str:
        """The translation of a pair, as a model should imitate it."""
        return " ".join(without_shortcut_marks(self.pairs[number]).target.split())

    def alignment(self, vocabulary: Vocabulary) -> PieceAlignment:
        """Which of a model's target pieces translate which stems. It is estimated only once."""
        if vocabulary not in self.alignments:
            self.alignments[vocabulary] = PieceAlignment(self.index, self.wording, vocabulary)
        return self.alignments[vocabulary]


def lookup_form(text: str) -> str:
    """A text without what a reader can't see: kinds of white space, and ways to write an accent."""
    form = normalize("NFC", " ".join(text.split()))
    return text if form == text else form  # A million sources are then not held twice.


def without_shortcut_marks(pair: MemoryPair) -> MemoryPair:
    """The pair without the marks of a label's keyboard shortcut, which would split its words.

    A label has one such mark, and so has its translation.
    """
    marks = SHORTCUT_MARK.findall(pair.source)
    if len(marks) != 1 or SHORTCUT_MARK.findall(pair.target) != marks:
        return pair
    return MemoryPair(SHORTCUT_MARK.sub("", pair.source), SHORTCUT_MARK.sub("", pair.target))
