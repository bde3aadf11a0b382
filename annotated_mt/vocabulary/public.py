"""The vocabulary of a public model, such as T5 or NLLB. It differs from ours in three ways.

Tags go around each sentence, to name a language or a task. Some rows of the table stand for no
text. And it is not lossless: its normaliser rewrites some characters, as `²` to `2`, and it has no
piece for others.

Fine-tuning can make a character verbatim, so that it is no longer rewritten. A normaliser can't be
told to spare a character, so it is shown a stand-in from Unicode's private use area in its place.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from annotated_mt.vocabulary.tokenizer import SPACE_MARK
from annotated_mt.vocabulary.vocabulary import AnySegmenter, SpecialIds, Vocabulary

# No normaliser touches a character for private use, and no public model has a piece for one.
FIRST_STAND_IN = 0x100000  # The code point that stands in for the first verbatim character.
UNKNOWN_CHARACTER = "\U0010fffd"  # This never gets a piece, so it is always encoded as `<unk>`.


class Conventions(NamedTuple):
    """How a public model uses its table. These fields are saved with the model."""

    prefix: Sequence[int] = ()  # The tags before a sentence. In a translation, search forces them.
    suffix: Sequence[int] = ()  # The tags after a source's end marker.
    markers: Sequence[int] = ()  # The rows that stand for no text.
    verbatim: str = ""  # The characters that have gained a piece, and are no longer rewritten.
    added: Sequence[int] = ()  # The rows that the table gained when it was last extended.


class PublicVocabulary(Vocabulary):
    def __init__(
        self,
        segmenter: AnySegmenter,
        table: list[str],
        special: SpecialIds,
        conventions: Conventions,
    ) -> None:
        super().__init__(segmenter, table, special)
        self.conventions = conventions
        self.markers = frozenset(conventions.markers)
        self.prefix = list(conventions.prefix)
        self.suffix = list(conventions.suffix)
        # The private-use character that the normaliser is shown for each verbatim one.
        self.stand_ins = {
            character: chr(FIRST_STAND_IN + index)
            for index, character in enumerate(conventions.verbatim)
        }
        # What the segmenter is shown for each character met so far. Most stand for themselves.
        self.replacements = dict(self.stand_ins)

    @cached_property
    def segmenter_with_stand_ins(self) -> AnySegmenter:
        """The segmenter, with a piece for each private-use character that stands in for another.

        Those hide the verbatim characters, such as a full-width comma, which the normaliser would
        otherwise rewrite.
        """
        stand_ins = self.stand_ins.values()
        return self.segmenter.extended(stand_ins) if stand_ins else self.segmenter

    @cached_property
    def text_ids(self) -> dict[str, int]:
        """The id of each piece that the segmenter may give for a text.

        Markers are left out, so that text which spells a language tag does not become one. A
        private-use character that hides another from the normaliser has the id of that other.
        """
        ids = {piece: index for piece, index in self.ids.items() if index not in self.markers}
        return ids | {stand_in: ids[character] for character, stand_in in self.stand_ins.items()}

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, with its tags and the end marker."""
        encoded = self.encode_without_tags(texts)
        return [[*self.prefix, *ids, self.special.eos, *self.suffix] for ids in encoded]

    def encode_without_tags(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text's pieces, with no language tags and no end marker.

        Characters that must stay verbatim are hidden from the normaliser behind private-use
        stand-ins. A character that it would delete is encoded as `<unk>` instead, so that its loss
        gets reported.
        """
        characters = set().union(*texts)
        for character in characters - self.replacements.keys():
            is_deleted = self.deletes(character)
            self.replacements[character] = UNKNOWN_CHARACTER if is_deleted else character
        changes = {
            ord(character): self.replacements[character]
            for character in characters
            if self.replacements[character] != character
        }
        split = self.segmenter_with_stand_ins.split([text.translate(changes) for text in texts])
        return [
            [self.text_ids.get(piece, self.special.unk) for piece in pieces] for pieces in split
        ]

    def deletes(self, character: str) -> bool:
        """Whether the segmenter drops this visible character from a text, without a trace."""
        [pieces] = self.segmenter.split([character])
        return is_visible(character) and not "".join(pieces).strip(SPACE_MARK)

    def rewrites(self, character: str) -> bool:
        """Whether encoding changes this visible character, as a normaliser changes `²` to `2`."""
        is_kept = self.segmenter.normalize(character).strip(f" {SPACE_MARK}") == character
        return is_visible(character) and not is_kept and character not in self.stand_ins

    def missing_characters(self, characters: Iterable[str]) -> list[str]:
        """The visible characters that have no piece, among the normalised forms of `characters`."""
        normalized = set().union(*map(self.segmenter.normalize, characters))
        visible = sorted(filter(is_visible, normalized - {SPACE_MARK}))
        encoded = zip(visible, self.encode_without_tags(visible), strict=True)
        return [character for character, ids in encoded if self.special.unk in ids]

    def lacks(self, word: str) -> bool:
        """Whether the model would see `<unk>` in a word, or another sign, as `m2` for `m²`."""
        if self.knows_all(word):
            return False
        # Unicode's categories No and So are the numbers and symbols such as `²`, `½` and `™`.
        signs = [character for character in word if unicodedata.category(character) in ("No", "So")]
        [ids] = self.encode_without_tags([word])
        return any(map(self.rewrites, signs)) or self.special.unk in ids

    def decode(self, ids: Sequence[int]) -> str:
        """The text that these ids spell. Tags and other markers among them are ignored."""
        return super().decode([index for index in ids if index not in self.markers])

    def banned_ids(self) -> list[int]:
        """The ids that no translation may hold, which here include this model's markers."""
        return sorted({*super().banned_ids(), *self.markers} - {self.special.eos})


def is_visible(character: str) -> bool:
    """Whether a character shows in print, unlike spaces and control or formatting characters."""
    return unicodedata.category(character) not in ("Cc", "Cf", "Zs", "Zl", "Zp")
