"""Other views of the same pairs. Each is a pure function of the random generator that it gets."""

import re
from collections.abc import Callable
from itertools import chain

import numpy as np

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.lexicon.words import learn_lexicon, words_of
from annotated_mt.vocabulary.vocabulary import Vocabularies

MOST_CHANGED = 100_000  # Pairs in an epoch. They are tokenised before it begins.
LEXICON_TOKENS = 400_000
NUMBER = re.compile(r"(?<![\w.,])\d{1,4}(?![.,]?\w)")
Texts = tuple[str, str]


def marker(number: int) -> str:
    """What a model learns to copy, and is shown in the place of a link or a placeholder."""
    return f"X{number}"


def reverse_pairs(pairs: EncodedPairs, random: np.random.Generator) -> EncodedPairs:
    """Swap source and target in half of the pairs (Ding et al., 2021), in a joint vocabulary.

    The model sees which language it is given, and writes the other. So both of its stacks
    learn both languages, from twice as many examples.
    """
    turned = random.random((len(pairs.ends), 1)) < 0.5
    places = (pairs.ends, pairs.lengths, pairs.sides())
    return EncodedPairs(pairs.ids, *(np.where(turned, each[:, ::-1], each) for each in places))


class TypedText:
    """Changes some pairs into what users type, and what `translation/` shows a model of that.

    After OpusTrainer (Bogoychev et al., 2023) and, for terms, Dinu et al. (2019).
    """

    def __init__(
        self, store: EncodedPairs, among: Ints, vocabularies: Vocabularies, share: float
    ) -> None:
        """For the pairs `among` the store's that have one direction, with its `vocabularies`."""
        self.store, self.among, self.vocabularies, self.share = store, among, vocabularies, share
        order = np.random.default_rng(0).permutation(among)[:LEXICON_TOKENS]
        sample = self.texts(order[store.lengths[order, 0].cumsum() <= LEXICON_TOKENS])
        self.lexicon = learn_lexicon(*zip(*map(self.words, sample), strict=True)) if sample else {}
        self.entries = list(self.lexicon.items())
        self.with_numbers = [pair for pair in sample if shared_numbers(pair)]
        self.changes: list[tuple[Callable[[Texts, np.random.Generator], Texts], float]] = [
            (self.lower_case, 0.25),
            (self.markers, 0.35),
            (self.term, 0.05),
            (self.numbers, 0.1),
            (self.single_word, 0.25),
        ]

    def texts(self, pairs: Ints) -> list[Texts]:
        sides = (
            [own.decode(ids.tolist()) for ids in self.store.sentences(pairs, side)]
            for side, own in enumerate(self.vocabularies)
        )
        return list(zip(*sides, strict=True))

    def words(self, pair: Texts) -> list[list[str]]:
        return list(map(words_of, pair, self.vocabularies))

    def __call__(self, text: EncodedPairs, random: np.random.Generator) -> EncodedPairs:
        """`text`, which is a view of the store, with a share of its pairs replaced."""
        total, (changes, shares) = len(self.among), zip(*self.changes, strict=True)
        count = min(int(self.share * total), MOST_CHANGED * total // len(text.ends))
        chosen = random.choice(self.among, count, replace=False)
        kinds = random.choice(len(changes), len(chosen), p=shares)
        pairs = [
            changes[k](pair, random) for k, pair in zip(kinds, self.texts(chosen), strict=True)
        ]
        if not pairs:
            return text
        sides = [own.encode([pair[n] for pair in pairs]) for n, own in enumerate(self.vocabularies)]
        sizes = np.array([[*map(len, side)] for side in sides]).T
        fits = (sizes <= self.store.lengths.max(axis=0)).all(axis=1)  # Batches keep their shapes.
        ids = [np.fromiter(chain.from_iterable(side), text.ids[0].dtype) for side in sides]
        ends, lengths, arrays = (np.array(x) for x in (text.ends, text.lengths, text.sides()))
        at = chosen[fits]
        ends[at], lengths[at] = sizes.cumsum(axis=0)[fits], sizes[fits]
        arrays[at] = len(text.ids), len(text.ids) + 1
        return EncodedPairs([*text.ids, *ids], ends, lengths, arrays)

    def matches(self, pair: Texts, random: np.random.Generator) -> list[Texts]:
        """Words that translate each other and occur once, shuffled in favour of long ones."""
        sources, targets = self.words(pair)
        found = [
            (word, other)
            for word in sources
            if (other := self.lexicon.get(word)) in targets
            and len(word.encode()) + word.istitle() > 3  # Few shorter ones are nouns.
            and pair[0].count(word) == pair[1].count(other) == 1
        ]
        luck = random.random(len(found)) * [min(len(word.encode()), 6) for word, _ in found]
        return [found[index] for index in np.argsort(-luck)]

    def lower_case(self, pair: Texts, random: np.random.Generator) -> Texts:
        source, kept = pair[0], int(random.random() < 0.8)
        return source[:kept] + source[kept:].lower(), pair[1]

    def markers(self, pair: Texts, random: np.random.Generator) -> Texts:
        source, target = pair
        chosen = self.matches(pair, random)[: min(random.geometric(0.6), 3)]
        first = 1 if random.random() < 0.7 else int(random.integers(2, 8))
        for n, (word, other) in enumerate(sorted(chosen, key=lambda m: pair[0].index(m[0])), first):
            source, target = source.replace(word, marker(n)), target.replace(other, marker(n))
        return source, target

    def term(self, pair: Texts, random: np.random.Generator) -> Texts:
        found = self.matches(pair, random)
        return (pair[0].replace(*found[0]), pair[1]) if found else pair

    def numbers(self, pair: Texts, random: np.random.Generator) -> Texts:
        """Few pairs have a number, so one of those takes this one's place."""
        if not self.with_numbers:
            return pair
        pair = self.with_numbers[random.integers(len(self.with_numbers))]
        digits = {old: random.choice([2, 2, len(old)]) for old in shared_numbers(pair)}
        new = {old: str(random.integers(10 ** (n - 1) + 1, 10**n)) for old, n in digits.items()}
        source, target = (NUMBER.sub(lambda found: new.get(found[0], found[0]), x) for x in pair)
        return source, target

    def single_word(self, pair: Texts, random: np.random.Generator) -> Texts:
        """It is written as the pair was: if that had a capital and a full stop, so has this."""
        if not self.entries:
            return pair
        words = self.entries[random.integers(len(self.entries))]
        source, target = (
            (word[0].upper() + word[1:] if text[:1].isupper() else word)
            + "".join(re.findall(r" ?[.。]\Z", text))
            for word, text in zip(words, pair, strict=True)
        )
        return (source, target) if source[-1].isalpha() == target[-1].isalpha() else pair


def shared_numbers(pair: Texts) -> list[str]:
    return sorted({*NUMBER.findall(pair[0])} & {*NUMBER.findall(pair[1])})
