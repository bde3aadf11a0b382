"""Which words translate each other, by how often they occur in the same pair.

    Dice(s, t) = 2 * pairs with both / (pairs with s + pairs with t)

It is crude, but it takes a second, and the pairs of which it is sure are nearly all right.
"""

from collections.abc import Sequence

import numpy as np
import regex

from annotated_mt.languages import UNSPACED
from annotated_mt.vocabulary.vocabulary import Vocabulary

WORD = regex.compile(r"(?<![\w'’-])\p{L}[\p{L}\p{M}]*+(?![\w'’-])")
HAS_NO_SPACES = regex.compile(f"[{UNSPACED}]")
LEAST_DICE, LEAST_PAIRS, MOST_WORDS = 0.3, 3, 40


def words_of(text: str, vocabulary: Vocabulary) -> list[str]:
    """In a script without spaces, the pieces serve as words."""
    if not HAS_NO_SPACES.search(text):
        return WORD.findall(text)
    pieces = (vocabulary.texts[index].strip() for index in vocabulary.encode([text])[0])
    return [piece for piece in pieces if piece.isalpha()]


def learn_lexicon(sources: Sequence[list[str]], targets: Sequence[list[str]]) -> dict[str, str]:
    """From each pair's words: the source words that are the best match of their own best match."""
    tables: tuple[dict[str, int], dict[str, int]] = {}, {}
    rows = [
        [
            [own.setdefault(w, len(own)) for w in dict.fromkeys(words)]
            for own, words in zip(tables, pair, strict=True)
        ]
        for pair in zip(sources, targets, strict=True)
        if 0 < min(map(len, pair)) <= max(map(len, pair)) <= MOST_WORDS
    ]
    if not rows:
        return {}
    counts = [np.bincount(np.concatenate(side)) for side in zip(*rows, strict=True)]
    width = len(tables[1])
    together = np.fromiter(
        (s * width + t for own, other in rows for s in own for t in other), np.int64
    )
    keys, both = np.unique(together, return_counts=True)
    source, target = np.divmod(keys, width)
    dice = 2 * both / (counts[0][source] + counts[1][target])
    sure = np.flatnonzero((dice >= LEAST_DICE) & (both >= LEAST_PAIRS))
    names, lexicon, taken = [list(table) for table in tables], dict[str, str](), set()
    for index in sure[np.argsort(-dice[sure], kind="stable")]:
        word, translation = names[0][source[index]], names[1][target[index]]
        if word not in lexicon and translation not in taken:
            lexicon[word] = translation
            taken.add(translation)
    return lexicon
