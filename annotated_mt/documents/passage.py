"""What the formats have in common: a document is passages to translate, and a way to write it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

import regex

from annotated_mt.documents.codes import (
    Chunk,
    Code,
    Kind,
    has_letters,
    is_a,
    is_element,
    is_space,
    merge_strings,
    open_pair_counts,
    pair_codes,
    split_strings,
    split_words,
    ungrouped,
    with_codes,
)
from annotated_mt.documents.fragment import Fragment
from annotated_mt.documents.site import Site
from annotated_mt.documents.templates import with_control_code_grouped
from annotated_mt.documents.unread import unread_warnings
from annotated_mt.documents.words import with_tags_moved_back, with_whole_words
from annotated_mt.errors import InputError
from annotated_mt.languages import fits_language
from annotated_mt.translation.segment import Problem, Translation, joint_confidence

if TYPE_CHECKING:
    from annotated_mt.memory.memory import Memory

LINE_END = regex.compile(r"\r?\n|\r")
COLUMN_SPACE = regex.compile(r"(?<=\S)(?:[ \t]{2,}+|\t)(?=\S)")
FULL_LINE = 60  # Characters. A line this long was probably ended by the width of the page.
REJECTED = Problem(
    "untranslated",
    "the translation would change the document's structure, so this stays untranslated.",
)


class Passage:
    """A paragraph, a catalogue's entry or a unit: what a format takes out and puts back as one.

    It is cut into fragments, which are translated, and the chunks between those, which are
    copied. Until then its translation is its source. `line` and `label` name it in warnings.
    """

    def __init__(self, chunks: Iterable[Chunk], line: int, label: str = "") -> None:
        self.source = merge_strings(chunks)
        self.line = line
        self.label = label
        prepared, self.mended_words = with_whole_words(with_control_code_grouped(self.source))
        self.parts = list(cut_into_fragments(split_words(prepared)))
        self.fragments = [part for part in self.parts if isinstance(part, Fragment)]
        self.problems = unread_warnings(prepared)  # Its format adds more as it writes.
        self.is_rejected = False  # Its translation would change the document's structure.

    @property
    def is_changed(self) -> bool:
        """Whether the passage has a translation to write that differs from its source."""
        return not self.is_rejected and any(fragment.is_changed for fragment in self.fragments)

    @property
    def translation(self) -> list[Chunk]:
        """The passage as translated so far: its strings, with its markup codes between them."""
        if not self.is_changed:
            return list(self.source)
        chunks: list[Chunk] = []
        for part in self.parts:
            chunks += part.translation if isinstance(part, Fragment) else [part]
        return merge_strings(ungrouped(with_tags_moved_back(chunks, self.mended_words)))

    @property
    def warnings(self) -> list[Problem]:
        """The problems that the translator and the format found, each of them once."""
        if self.is_rejected:
            return [REJECTED]
        in_translating = [problem for fragment in self.fragments for problem in fragment.warnings]
        return list(dict.fromkeys(in_translating + self.problems))

    @property
    def is_from_memory(self) -> bool:
        """Whether the memory had the translation of each of its texts."""
        return bool(self.fragments) and all(fragment.is_from_memory for fragment in self.fragments)

    @property
    def confidence(self) -> float:
        """The chrF to expect of the passage's translation, from 0 to 1, or 0 if it has none."""
        is_left_out = self.is_rejected or (
            self.problems and not self.fragments and not self.is_from_memory
        )
        return 0.0 if is_left_out else confidence_of(self.fragments)


def confidence_of(fragments: Iterable[Fragment]) -> float:
    """The confidence of several translated fragments together, or 1 if there are none."""
    return joint_confidence(
        Translation(fragment.text, 0.0, fragment.confidence) for fragment in fragments
    )


class Document(NamedTuple):
    """A file that has been read."""

    passages: list[Passage]
    write: Callable[[], str]  # It gives the file again, with the passages' translations.
    # It parses a source and an output, and says whether they differ only in their words.
    same_structure: Callable[[str, str], bool]
    left_alone: int = 0  # Entries that have a translation already, or must not get one.
    fuzzy_left: int = 0  # Those of them that are fuzzy, but not known to be stale.


class Job(NamedTuple):
    """A document's name for messages, the model's languages, and what else its translation uses."""

    name: str
    src: str
    tgt: str
    site: Site = Site()  # The pages around it, whose links must still lead into it.
    memory: "Memory | None" = None

    def error(self, line: int, message: str) -> InputError:
        """An error to raise, which names this document and the line."""
        return InputError(f"{self.name}, line {line:,}: {message}")

    def is_source(self, label: str) -> bool:
        """Whether a language that the document names, such as `en-GB`, is the model's source."""
        return fits_language(label, self.src, self.tgt)

    def check_languages(self, line: int, source: str = "", target: str = "") -> None:
        """Refuse a document that names other languages than the model's."""
        if source and not self.is_source(source):
            mismatch = f"is in {source}"
        elif target and not fits_language(target, self.tgt, self.src):
            mismatch = f"is for a translation into {target}"
        else:
            return
        raise self.error(
            line,
            f"this document {mismatch}, but the model translates {self.src} to {self.tgt}. Use a "
            "model of its languages, or correct the language that it names.",
        )


def copied_passage(text: str, line: int) -> Passage:
    """A passage for text that its reader does not understand. It warns if the text is prose."""
    return Passage([Code(Kind.STOP, text, unread=text)], line)


def with_layout_codes(text: str) -> list[Chunk]:
    """Split a text into strings and codes, with a code for each line break and gap between columns.

    So that layout survives translation, as it must in a program's messages.
    """
    lines = with_codes(text, LINE_END, Kind.BREAK)
    return split_strings(lines, lambda line: with_codes(line, COLUMN_SPACE, Kind.STOP))


def cut_into_fragments(chunks: list[Chunk]) -> Iterator[Chunk | Fragment]:
    """Cut a passage into the fragments to translate, and the chunks between them, which are copied.

    The cuts are at STOP codes, the markup that no sentence goes past. An opening or closing code
    with no partner can't move with the words, so it cuts too. Each run with letters gives a
    fragment. As a side effect, some line breaks and gaps change their kind.
    """
    turn_breaks_into_stops(chunks)
    partners = pair_codes(chunks)
    paired = {*partners, *partners.values()}

    def is_stop(chunk: Chunk) -> bool:
        """Whether the passage is cut at this chunk: a STOP, or half of a pair without the other."""
        lacks_partner = is_a(chunk, Kind.OPEN, Kind.CLOSE) and chunk not in paired
        return lacks_partner or is_a(chunk, Kind.STOP)

    for _, group in groupby(chunks, is_stop):
        run = list(group)
        if not has_letters(run):
            yield from run
            continue
        start, end = bounds_of_text(run, partners)
        turn_gaps_into_words(run[start:end])
        yield from (*run[:start], Fragment(run[start:end]), *run[end:])


def bounds_of_text(run: Sequence[Chunk], partners: dict[Code, Code]) -> tuple[int, int]:
    """The start and end of the slice of a run of words and markup that the translator must get.

    That leaves out space, line breaks and the like at the ends, and a pair of tags around
    everything. `partners` maps each opening code to its closing one. The run must have letters.
    """

    def is_blank(chunk: Chunk) -> bool:
        """Whether a chunk is white space, or markup that lies between words."""
        if isinstance(chunk, str):
            return not chunk.strip()
        return is_a(chunk, Kind.GAP, Kind.BREAK)

    start = 0
    end = len(run)
    while True:
        first, last = run[start], run[end - 1]
        if is_blank(first):
            start += 1
        elif is_blank(last):
            end -= 1
        elif isinstance(first, Code) and partners.get(first) is last:
            start += 1
            end -= 1
        else:
            return start, end


def turn_breaks_into_stops(chunks: Sequence[Chunk]) -> None:
    """Change the code of each line break to a STOP, which ends a sentence, unless it wraps one.

    The codes are changed in place.
    """
    lines = [""]
    line_ends: list[Code] = []
    for chunk in chunks:
        if isinstance(chunk, str):
            lines[-1] += chunk
        elif chunk.kind is Kind.WORD:
            lines[-1] += "*"  # We don't know its text, but it is a word of the line.
        elif chunk.kind in (Kind.BREAK, Kind.STOP):
            line_ends.append(chunk)
            lines.append("")
    for code, (before, after) in zip(line_ends, pairwise(lines), strict=True):
        if not is_wrapped(before.strip(), after.strip()):
            code.kind = Kind.STOP


def is_wrapped(before: str, after: str) -> bool:
    """Whether one sentence seems to run from the line `before` into the line `after`.

    The lines of a list or an address are short, or each starts with a capital. So the first line
    needs three words if the second starts in lower case, and must otherwise be a full one.
    """
    if not after or not before or before[-1] in ".!?:;…。！？：":
        return False
    if after[0].islower():
        return before.count(" ") >= 2
    return len(before) >= FULL_LINE and (after[0].isalnum() or after[0] in "*(\"'“")


def turn_gaps_into_words(chunks: Sequence[Chunk]) -> None:
    """Change markup that can't be put back at any space from a GAP to a WORD, in place.

    A GAP is taken out of the sentence, and later replaces a space of the translation, while a WORD
    goes through the model like a placeholder. Markup with no space beside it can't be a GAP. Nor
    can an element, such as an image, that lies inside a pair of tags, since it must stay in there.
    """
    for chunk, depth in zip(chunks, open_pair_counts(chunks), strict=True):
        if depth and isinstance(chunk, Code) and is_element(chunk):
            chunk.kind = Kind.WORD
    between_words = groupby(chunks, lambda p: is_space(p) or is_a(p, Kind.GAP, Kind.BREAK))
    for _, group in between_words:
        run = list(group)
        gaps = [chunk for chunk in run if isinstance(chunk, Code) and chunk.kind is Kind.GAP]
        if len(gaps) == len(run):
            for gap in gaps:
                gap.kind = Kind.WORD
