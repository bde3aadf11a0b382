"""The vocabulary of a public model. It differs from ours in three ways.

Tags go around each sentence, to name a language or a task. Some rows of the table stand for no
text. And it is not lossless: it rewrites some characters, and has no piece for others.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import AnySegmenter, SpecialIds, Vocabulary

# Characters for private use, which no normaliser touches and no public model knows.
UNKNOWN, FIRST_STAND_IN = "\U0010fffd", 0x100000


class Conventions(NamedTuple):
    prefix: Sequence[int] = ()  # Before a sentence. In a translation, search forces these.
    suffix: Sequence[int] = ()  # After a source's end marker.
    markers: Sequence[int] = ()  # The rows that stand for no text.
    verbatim: str = ""  # Characters that have gained a piece, and are no longer rewritten.
    added: Sequence[int] = ()  # The rows that it gained when it last gained any.


class PublicVocabulary(Vocabulary):
    def __init__(
        self,
        segmenter: AnySegmenter,
        table: list[str],
        special: SpecialIds,
        conventions: Conventions,
    ) -> None:
        super().__init__(segmenter, table, special)
        self.conventions, self.markers = conventions, frozenset(conventions.markers)
        self.prefix, self.suffix = list(conventions.prefix), list(conventions.suffix)
        self.stand_ins = {c: chr(FIRST_STAND_IN + n) for n, c in enumerate(conventions.verbatim)}
        self.replacements = dict(self.stand_ins)  # For each character that has been met.

    @cached_property
    def splitter(self) -> AnySegmenter:
        """The normaliser can't be told to spare a character, so it gets another in its place."""
        stand_ins = self.stand_ins.values()
        return self.segmenter.extended(stand_ins) if stand_ins else self.segmenter

    @cached_property
    def text_ids(self) -> dict[str, int]:
        ids = {piece: index for piece, index in self.ids.items() if index not in self.markers}
        return ids | {stand_in: ids[c] for c, stand_in in self.stand_ins.items()}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with its tags and the end marker."""
        return [[*self.prefix, *ids, self.special.eos, *self.suffix] for ids in self.bare(texts)]

    def bare(self, texts: Sequence[str]) -> list[list[int]]:
        characters = set().union(*texts)
        for new in characters - self.replacements.keys():
            self.replacements[new] = UNKNOWN if self.deletes(new) else new
        changes = {ord(c): self.replacements[c] for c in characters if self.replacements[c] != c}
        split = self.splitter.split([text.translate(changes) for text in texts])
        ids, unk = self.text_ids, self.special.unk
        return [[ids.get(piece, unk) for piece in pieces] for pieces in split]

    def deletes(self, character: str) -> bool:
        """Such a character becomes an unknown one, so that its loss is reported."""
        [pieces] = self.segmenter.split([character])
        return is_visible(character) and not "".join(pieces).strip(SPACE_MARK)

    def rewrites(self, character: str) -> bool:
        is_kept = self.segmenter.normalize(character).strip(f" {SPACE_MARK}") == character
        return is_visible(character) and not is_kept and character not in self.stand_ins

    def lacking(self, texts: Iterable[str]) -> list[str]:
        """The characters that `texts` need, once normalised, and that have no piece."""
        needed = {c for each in set().union(*texts) for c in self.segmenter.normalize(each)}
        visible = sorted(filter(is_visible, needed - {SPACE_MARK}))
        spelled = zip(visible, self.bare(visible), strict=True)
        return [character for character, ids in spelled if self.special.unk in ids]

    def lacks(self, word: str) -> bool:
        """True of what the model would read as <unk>, or as other signs, such as `m2` for `m²`."""
        if self.knows_all(word):
            return False
        is_changed = any(self.rewrites(c) and unicodedata.category(c) in ("No", "So") for c in word)
        return is_changed or self.special.unk in self.bare([word])[0]

    def decode(self, ids: Sequence[int]) -> str:
        return super().decode([index for index in ids if index not in self.markers])

    def banned_ids(self) -> list[int]:
        return sorted({*super().banned_ids(), *self.markers} - {self.special.eos})


def is_visible(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf", "Zs", "Zl", "Zp")
