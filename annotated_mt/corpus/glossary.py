"""Terms that have a set translation: where a source has them, and whether a translation does."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import regex

from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus, without_reading_settings
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.languages import UNSPACED

LONGEST_TERM = 200  # The limit on the characters of a term, and of its translation.
LONGEST_ENDING = 3  # The number of letters that inflection may add to a word of a term.
SHORTEST_COMPOUND_PART = 5  # A shorter term would be found by chance inside unrelated words.
SPACED_LETTER = rf"[\w--[{UNSPACED}]]"  # A letter of a script that puts spaces between words.
# Terms are matched by tokens. A token is a word, a punctuation mark, or one character of a script
# without spaces.
TOKEN = regex.compile(rf"{SPACED_LETTER}+|\S", regex.V1)


class TermMatch(NamedTuple):
    """A glossary term at `text[start:end]`, with its translations."""

    start: int
    end: int
    term: str  # As the glossary spells it.
    targets: tuple[str, ...]


class Glossary:
    """Source terms and their translations. Of a term's translations, the first is preferred."""

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        """Index the entries, each a term and a translation, by the term's lower-case tokens."""
        # "US" and "us" have the same key, so each key has its spellings, with their translations.
        self.terms: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for source, target in entries:
            spellings = self.terms.setdefault(lookup_key(TOKEN.findall(source)), {})
            spellings.setdefault(single_spaced(source), []).append(single_spaced(target))
        # A search can stop as soon as the tokens so far are not the start of any term.
        self.key_prefixes = {key[:end] for key in self.terms for end in range(1, len(key) + 1)}

    @classmethod
    def of(
        cls, given: "Glossary | Mapping[str, str] | str | Path", src: str, tgt: str, report: Report
    ) -> "Glossary":
        """A glossary from whatever the Python API was given: a path, a dictionary, or a glossary.

        `src` and `tgt` choose the columns of a file. Any other value is refused.
        """
        if isinstance(given, str | Path):
            return read_glossary(given, DataConfig(src=src, tgt=tgt), report)
        if isinstance(given, Glossary):
            return given
        if not (isinstance(given, Mapping) and all(map(is_term, [*given, *given.values()]))):
            raise InputError(
                'Give the glossary as a file, or as {"source term": "target term"}, each of 1 to '
                f"{LONGEST_TERM} characters."
            )
        return cls(given.items())

    def find(self, text: str) -> list[TermMatch]:
        """The terms in a text, from left to right. Of two that overlap, the longer one is kept."""
        longest_first = sorted(self.all_matches(text), key=lambda match: match.start - match.end)
        kept = []
        covered: set[int] = set()
        for match in longest_first:
            positions = range(match.start, match.end)
            if covered.isdisjoint(positions):
                covered.update(positions)
                kept.append(match)
        return sorted(kept)

    def all_matches(self, text: str) -> Iterator[TermMatch]:
        """Every run of whole tokens in a text that spells a term, even where two overlap."""
        tokens = list(TOKEN.finditer(text))
        text_key = lookup_key(token[0] for token in tokens)
        for first in range(len(tokens)):
            for last in range(first, len(tokens)):
                key = text_key[first : last + 1]
                if key not in self.key_prefixes:
                    break
                start, end = tokens[first].start(), tokens[last].end()
                spellings = self.terms.get(key, {})
                if term := matching_spelling(single_spaced(text[start:end]), spellings):
                    yield TermMatch(start, end, term, tuple(spellings[term]))


def matching_spelling(written: str, spellings: Iterable[str]) -> str | None:
    """Which of a glossary term's spellings matches the text `written`, or None if none does.

    They differ from it only in case. A term in lower case matches any case. One with capitals
    matches only itself, and itself in capitals or in title case, so that "US" is not found in "us".
    The exact spelling is preferred.
    """
    fitting = [
        spelling
        for spelling in spellings
        if spelling.islower() or written in (spelling, spelling.upper(), spelling.title())
    ]
    if written in fitting:
        return written
    return fitting[0] if fitting else None


def lookup_key(tokens: Iterable[str]) -> tuple[str, ...]:
    """Tokens in the form in which terms are looked up: without case, and with plain apostrophes."""
    return tuple(token.casefold().replace("’", "'") for token in tokens)


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def is_term(text: object) -> bool:
    """Whether a value can be one side of a glossary entry: text that is not blank or too long."""
    return isinstance(text, str) and 0 < len(text.strip()) <= LONGEST_TERM


def count_uses(translation: str, targets: tuple[str, ...]) -> int:
    """How often a translation has any of these target terms, in any case and perhaps inflected."""
    return len(inflected_terms(targets).findall(translation.casefold()))


@lru_cache(maxsize=4096)
def inflected_terms(terms: tuple[str, ...]) -> regex.Pattern[str]:
    """A pattern that finds any of these terms in case-folded text, even if they are inflected.

    Each word may gain a short ending. A long term may also be part of a compound, as "Ventil" is
    of "Sicherheitsventil", and so may any term in a script without spaces.
    """
    patterns = []
    for term in terms:
        words = rf"\w{{0,{LONGEST_ENDING}}}\s+".join(map(regex.escape, term.casefold().split()))
        if len(term) >= SHORTEST_COMPOUND_PART or not regex.match(SPACED_LETTER, term, regex.V1):
            patterns.append(words)
        else:
            word_start = rf"(?<!{SPACED_LETTER})"
            word_end = rf"(?=\p{{L}}{{0,{LONGEST_ENDING}}}(?!{SPACED_LETTER}))"
            patterns.append(word_start + words + word_end)
    return regex.compile("|".join(patterns), regex.V1)


def read_glossary(path: str | Path, config: DataConfig, report: Report) -> Glossary:
    """Read a glossary from any corpus format, in which each pair is a term and its translation.

    A row that lacks a side, or has one that is too long for a term, is refused.
    """
    with without_reading_settings(config):
        pairs = open_corpus(str(path), config).read_whole(report)
    entries = []
    for pair in pairs:
        if is_term(pair.source) and is_term(pair.target):
            entries.append((pair.source, pair.target))
        elif pair.source or pair.target:
            raise InputError(
                f"{path}, line {pair.line:,}: a glossary needs a term and its translation in each "
                f"row, each of 1 to {LONGEST_TERM} characters. Mend or delete this row."
            )
    return Glossary(entries)
