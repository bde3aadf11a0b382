"""A small dictionary of whole words: those that the corpus clearly translates one to one."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain

import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.lexicon.stems import stems_of
from annotated_mt.vocabulary.vocabulary import Vocabulary

WORD = regex.compile(r"(?<![\w'’-])\p{L}[\p{L}\p{M}]*+(?![\w'’-])")
HAS_NO_SPACES = regex.compile(f"[{UNSPACED}]")
LEAST_SHARE = 0.25  # Of each word's uses, at least this share must go to the other word.
LEAST_COUNT = 2  # The two must translate each other at least this often.


def words_of(text: str, vocabulary: Vocabulary) -> list[str]:
    """The words of a text. In a script without spaces, the pieces serve as words."""
    if not HAS_NO_SPACES.search(text):
        return WORD.findall(text)
    pieces = (vocabulary.texts[index].strip() for index in vocabulary.encode([text])[0])
    return [piece for piece in pieces if piece.isalpha()]


def learn_dictionary(
    sources: Sequence[list[str]], targets: Sequence[list[str]], lexicon: Lexicon
) -> dict[str, str]:
    """Source words with their translations, from the words of each pair. No word is used twice.

    The lexicon says which stems translate each other, and the pairs say in which of their forms.
    """
    partners = partner_stems(lexicon)
    stems = cache(stems_of)
    together: Counter[tuple[str, str]] = Counter()
    for source, target in zip(sources, targets, strict=True):
        with_stem = {stem: word for word in target for stem in stems(word)}
        for word in source:
            for stem in stems(word):
                if translation := with_stem.get(partners.get(stem, "")):
                    together[word, translation] += 1
                    break
    in_sources, in_targets = Counter(chain(*sources)), Counter(chain(*targets))
    shares = {
        (word, translation): count / max(in_sources[word], in_targets[translation])
        for (word, translation), count in together.items()
        if count >= LEAST_COUNT
    }
    dictionary: dict[str, str] = {}
    taken = set()
    for word, translation in sorted(shares, key=shares.__getitem__, reverse=True):
        is_free = word not in dictionary and translation not in taken
        if is_free and shares[word, translation] >= LEAST_SHARE:
            dictionary[word] = translation
            taken.add(translation)
    return dictionary


def partner_stems(lexicon: Lexicon) -> dict[str, str]:
    """For each source stem, the target stem for which p(t | s) p(s | t) is highest, if it has one
    that both directions know."""
    partners = {}
    for stem, entry in lexicon.source.items():
        both_ways = {
            other: probability * lexicon.target[other].translations.get(stem, 0)
            for other, probability in entry.translations.items()
        }
        if any(both_ways.values()):
            partners[stem] = max(both_ways, key=both_ways.__getitem__)
    return partners
