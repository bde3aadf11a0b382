"""Terms that have a set translation: where a source has them, and whether a translation does."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import regex

from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.errors import InputError
from annotated_mt.events import Report
from annotated_mt.languages import UNSPACED

LONGEST_TERM = 200
TOKEN = regex.compile(rf"[\w--[{UNSPACED}]]+|\S", regex.V1)
SPACED_LETTER = rf"[\w--[{UNSPACED}]]"


class Match(NamedTuple):
    start: int
    end: int
    term: str  # As the glossary spells it.
    targets: tuple[str, ...]


class Glossary:
    """A term in lower case matches any case. One with capitals, such as "US", matches only itself
    and its form in capitals. A term may have several translations, of which the first is preferred.
    """

    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self.terms: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for source, target in entries:
            spellings = self.terms.setdefault(folded(TOKEN.findall(source)), {})
            spellings.setdefault(" ".join(source.split()), []).append(" ".join(target.split()))
        self.beginnings = {key[:n] for key in self.terms for n in range(1, len(key) + 1)}

    @classmethod
    def of(
        cls, given: "Glossary | Mapping[str, str] | str | Path", src: str, tgt: str, report: Report
    ) -> "Glossary":
        """From what a Python caller has at hand."""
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

    def find(self, text: str) -> list[Match]:
        """Whole words only, from left to right. Of two that overlap, the longer wins."""
        tokens, found = list(TOKEN.finditer(text)), []
        keys = folded(token[0] for token in tokens)
        for first in range(len(keys)):
            last = first
            while last < len(keys) and (key := keys[first : last + 1]) in self.beginnings:
                start, end = tokens[first].start(), tokens[last].end()
                written, spellings = " ".join(text[start:end].split()), self.terms.get(key, {})
                fitting = [
                    t for t in spellings if t.islower() or written in (t, t.upper(), t.title())
                ]
                if fitting:
                    term = written if written in fitting else fitting[0]
                    found.append(Match(start, end, term, tuple(spellings[term])))
                last += 1
        chosen, taken = [], bytearray(len(text))
        for match in sorted(found, key=lambda match: match.start - match.end):
            if not any(taken[match.start : match.end]):
                taken[match.start : match.end] = b"\1" * (match.end - match.start)
                chosen.append(match)
        return sorted(chosen)


def folded(tokens: Iterable[str]) -> tuple[str, ...]:
    return tuple(token.casefold().replace("’", "'") for token in tokens)


def is_term(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text.strip()) <= LONGEST_TERM


def uses(translation: str, targets: tuple[str, ...]) -> int:
    """How often the translation has one of these terms."""
    return len(inflected(targets).findall(translation.casefold()))


@lru_cache(maxsize=4096)
def inflected(targets: tuple[str, ...]) -> regex.Pattern[str]:
    """Each word may gain an ending, and a long term may be part of a compound."""

    def pattern(term: str) -> str:
        words = r"\w{0,3}\s+".join(map(regex.escape, term.casefold().split()))
        if len(term) >= 5 or not regex.match(SPACED_LETTER, term, regex.V1):
            return words
        return rf"(?<!{SPACED_LETTER}){words}(?=\p{{L}}{{0,3}}(?!{SPACED_LETTER}))"

    return regex.compile("|".join(map(pattern, targets)), regex.V1)


def read_glossary(path: str | Path, config: DataConfig, report: Report) -> Glossary:
    entries = []
    for pair in open_corpus(str(path), config).read_whole(report):
        if is_term(pair.source) and is_term(pair.target):
            entries.append((pair.source, pair.target))
        elif pair.source or pair.target:
            raise InputError(
                f"{path}, line {pair.line:,}: a glossary needs a term and its translation in each "
                f"row, each of 1 to {LONGEST_TERM} characters. Mend or delete this row."
            )
    return Glossary(entries)
