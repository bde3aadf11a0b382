"""Decoys: a corpus's own pairs, spoiled on purpose. They show what its bad pairs would measure.

The kinds are the mistakes of a sentence aligner, which pairs the wrong lines, or splits or joins
the lines of only one side.
"""

from collections.abc import Callable, Sequence

import numpy as np

from annotated_mt.lexicon.sentences import Ints

TextPair = tuple[str, str]


def first_half(text: str) -> str:
    """The first half of a text's words, or of its characters if it has no spaces."""
    words = text.split(" ")
    return " ".join(words[: len(words) // 2]) or text[: len(text) // 2]


# Each kind of damage makes a decoy from a pair and from another pair whose target is about as long.
DAMAGE: dict[str, Callable[[TextPair, TextPair], TextPair]] = {
    "misaligned": lambda pair, other: (pair[0], other[1]),
    "source cut": lambda pair, _: (first_half(pair[0]), pair[1]),
    "target cut": lambda pair, _: (pair[0], first_half(pair[1])),
    "source lengthened": lambda pair, other: (f"{pair[0]} {other[0]}", pair[1]),
    "target lengthened": lambda pair, other: (pair[0], f"{pair[1]} {other[1]}"),
}


def make_decoys(pairs: Sequence[TextPair], count: int) -> tuple[Ints, list[TextPair]]:
    """Draw `count` of the pairs, and spoil each in every way.

    Returns the numbers of those pairs, and their decoys: for each pair, one of each kind in turn.
    """
    random = np.random.default_rng(0)
    lengths = np.array([len(target) for _, target in pairs])
    by_length = np.lexsort([random.random(len(pairs)), lengths])
    places = random.permutation(len(pairs))[:count]
    drawn, partners = by_length[places], by_length[places - 1]
    decoys = [
        spoil(pairs[number], pairs[partner])
        for number, partner in zip(drawn, partners, strict=True)
        for spoil in DAMAGE.values()
    ]
    return drawn, decoys
