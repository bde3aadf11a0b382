"""Other views of the same pairs: reversed, or changed into what users type."""

import math
import re
from collections.abc import Callable
from itertools import chain
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from annotated_mt.batching.batches import Ints
from annotated_mt.batching.dictionary import learn_dictionary, words_of
from annotated_mt.batching.inventions import (
    invent_name,
    invent_number,
    invent_quantity,
    invent_value,
    name_material,
)
from annotated_mt.batching.store import EncodedPairs
from annotated_mt.lexicon.alignment import learn_lexicon
from annotated_mt.lexicon.lexicon import Lexicon
from annotated_mt.vocabulary.vocabulary import Vocabularies

MOST_CHANGED = 100_000  # Pairs in an epoch. They are tokenised before it begins.
GROUP_SIZE = 2500  # Changed pairs are made, and later replaced, in groups of about this many.
MOST_GROUPS = 8
FRESH_EPOCHS = 4  # In this many first epochs, all changes are made afresh.
DICTIONARY_TOKENS = 400_000  # The source tokens from which the dictionary is learned.
NAME_SAMPLE = 2000  # The pairs from whose words names are made up.
# A time such as 2:30 or 2.30, or a number of up to four digits.
NUMBER = re.compile(r"(?<![\w.,:])(?:\d\d?[:.][0-5]\d|\d{1,4})(?![.,:]?\w)")
TextPair = tuple[str, str]


def marker(number: int) -> str:
    """The word, such as `X1`, that a model learns to copy. In translating, it takes the place of a
    link or a placeholder."""
    return f"X{number}"


def reverse_pairs(pairs: EncodedPairs, random: Generator) -> EncodedPairs:
    """Swap source and target in half of the pairs (Ding et al., 2021), in a joint vocabulary.

    The model sees which language it is given, and writes the other. So both of its stacks
    learn both languages, from twice as many examples.
    """
    is_reversed = random.random((len(pairs.ends), 1)) < 0.5
    columns = (pairs.ends, pairs.lengths, pairs.array_numbers())
    return EncodedPairs(pairs.ids, *(np.where(is_reversed, x[:, ::-1], x) for x in columns))


class ChangedPairs(NamedTuple):
    numbers: Ints  # The pairs of the store that these replace.
    sources: list[list[int]]
    targets: list[list[int]]


class TypedText:
    """Changes some pairs into what users type, and what `translation/` shows a model of that.

    After OpusTrainer (Bogoychev et al., 2023) and, for terms, Dinu et al. (2019).
    """

    def __init__(
        self,
        store: EncodedPairs,
        pair_numbers: Ints,
        vocabularies: Vocabularies,
        share: float,
        lexicon: Lexicon | None,
    ) -> None:
        """Prepare to change a `share` of the store's pairs with these numbers, which are all of one
        direction. This learns a dictionary of single words from a sample of them, with the model's
        `lexicon`. For a model that has none, the sample gives that too."""
        self.store, self.vocabularies = store, vocabularies
        changed = min(
            int(share * len(pair_numbers)), MOST_CHANGED * len(pair_numbers) // len(store.ends)
        )
        group_count = min(math.ceil(changed / GROUP_SIZE), MOST_GROUPS)
        self.groups = [pair_numbers[first::group_count] for first in range(group_count)]
        self.changed_in_group = changed // max(group_count, 1)
        # For each group, its latest changes, after the seed that they were drawn from.
        self.latest: dict[int, tuple[list[int], ChangedPairs]] = {}

        order = np.random.default_rng(0).permutation(pair_numbers)[:DICTIONARY_TOKENS]
        sample = self.decode(order[store.lengths[order, 0].cumsum() <= DICTIONARY_TOKENS])
        self.dictionary = learn_dictionary(
            [words_of(source, vocabularies.source) for source, _ in sample],
            [words_of(target, vocabularies.target) for _, target in sample],
            lexicon or learn_lexicon([pair[0] for pair in sample], [pair[1] for pair in sample]),
        )
        self.entries = list(self.dictionary.items())
        self.with_numbers = [pair for pair in sample if shared_numbers(pair)]
        self.name_material = name_material(
            words_of(" ".join(source for source, _ in sample[:NAME_SAMPLE]), vocabularies.source),
            words_of(" ".join(target for _, target in sample[:NAME_SAMPLE]), vocabularies.target),
        )
        # Each kind of change, with its share of the changed pairs.
        self.changes: list[tuple[Callable[[TextPair, Random], TextPair], float]] = [
            (self.lower_case, 0.18),
            (self.markers, 0.3),
            (self.names, 0.14),
            (self.value, 0.06),
            (self.term, 0.04),
            (self.numbers, 0.1),
            (self.single_word, 0.18),
        ]

    def __call__(self, text: EncodedPairs, seed: int, epoch: int) -> EncodedPairs:
        """A view of the pairs in `text`, in which this epoch's changed pairs replace their
        originals. The changed ids go into two new arrays, and `text` itself stays as it is."""
        if not self.groups:
            return text
        groups = [self.changed_pairs(group, seed, epoch) for group in range(len(self.groups))]
        numbers = np.concatenate([group.numbers for group in groups])
        sources = [ids for group in groups for ids in group.sources]
        targets = [ids for group in groups for ids in group.targets]
        ids = [np.fromiter(chain(*side), text.ids[0].dtype) for side in (sources, targets)]
        new_lengths = np.array([[*map(len, sources)], [*map(len, targets)]]).T
        return text.with_replaced(numbers, ids, new_lengths, self.store.lengths.max(axis=0))

    def changed_pairs(self, group: int, seed: int, epoch: int) -> ChangedPairs:
        """The changed pairs of one group for an epoch. They depend on these arguments alone.

        A GPU can train on an epoch faster than Python can make its changes. So after the first
        few epochs the groups take turns, and each epoch replaces the changes of just one.
        """
        epochs_since_its_turn = (epoch - group) % len(self.groups)
        made_in = max(epoch - epochs_since_its_turn, min(epoch, FRESH_EPOCHS - 1))
        # The final 2 keeps these random numbers apart from the run's other ones.
        group_seed = [seed, made_in, int(self.groups[group][0]), 2]
        if group not in self.latest or self.latest[group][0] != group_seed:
            self.latest[group] = group_seed, self.change(group, np.random.default_rng(group_seed))
        return self.latest[group][1]

    def change(self, group: int, random: Generator) -> ChangedPairs:
        """Draw some of the group's pairs, change each in one way, and tokenise them again."""
        numbers = random.choice(self.groups[group], self.changed_in_group, replace=False)
        changes, shares = zip(*self.changes, strict=True)
        kinds = random.choice(len(changes), len(numbers), p=shares)
        # The changes draw single numbers, which Python's own generator does many times faster.
        single_draws = Random(int(random.integers(2**63)))
        pairs = [
            changes[kind](pair, single_draws)
            for kind, pair in zip(kinds, self.decode(numbers), strict=True)
        ]
        sources = self.vocabularies.source.encode([source for source, _ in pairs])
        targets = self.vocabularies.target.encode([target for _, target in pairs])
        return ChangedPairs(numbers, sources, targets)

    def decode(self, numbers: Ints) -> list[TextPair]:
        """The text of these pairs of the store."""
        sources, targets = (
            vocabulary.decode_all([ids.tolist() for ids in self.store.sentences(numbers, side)])
            for side, vocabulary in enumerate(self.vocabularies)
        )
        return list(zip(sources, targets, strict=True))

    def aligned_words(self, pair: TextPair, random: Random) -> list[TextPair]:
        """The pair's words that translate each other and occur once, in a random order that
        favours long ones. We want nouns, and few of those are shorter than four letters."""
        source, target = pair
        target_words = words_of(target, self.vocabularies.target)
        aligned = [
            (word, translation)
            for word in words_of(source, self.vocabularies.source)
            if (translation := self.dictionary.get(word)) in target_words
            and len(word.encode()) >= (3 if word.istitle() else 4)
            and source.count(word) == target.count(translation) == 1
        ]
        return sorted(aligned, key=lambda words: -random.random() * min(len(words[0].encode()), 6))

    def lower_case(self, pair: TextPair, random: Random) -> TextPair:
        """The pair with its source in lower case, as users often type. Four times in five, the
        first letter stays as it is. The target does not change."""
        source, target = pair
        kept = 1 if random.random() < 0.8 else 0
        return source[:kept] + source[kept:].lower(), target

    def markers(self, pair: TextPair, random: Random) -> TextPair:
        """The pair with up to three words and their translations replaced by markers such as `X1`,
        so that the model learns to copy those."""
        source, target = pair
        [count] = random.choices([1, 2, 3], weights=[0.6, 0.24, 0.16])
        chosen = self.aligned_words(pair, random)[:count]
        chosen.sort(key=lambda words: source.index(words[0]))
        first = 1 if random.random() < 0.7 else random.randrange(2, 8)
        for number, (word, translation) in enumerate(chosen, first):
            source = source.replace(word, marker(number))
            target = target.replace(translation, marker(number))
        return source, target

    def names(self, pair: TextPair, random: Random) -> TextPair:
        """The pair with one or two words and their translations replaced by made-up names, so that
        the model learns to copy a name that it does not know.

        The pair's own names, the words that are the same on both sides, are replaced first. If the
        two languages share no script, the pair stays as it is.
        """
        if not self.name_material:
            return pair
        aligned = self.aligned_words(pair, random)
        aligned.sort(key=lambda words: words[0] != words[1])
        for words in aligned[: random.randint(1, 2)]:
            pair = with_words_replaced(pair, words, invent_name(self.name_material, random))
        return pair

    def value(self, pair: TextPair, random: Random) -> TextPair:
        """The pair with a word and its translation replaced by a value such as `5 mg` or `10-20`,
        so that the model learns to copy units and signs. Few pairs have one of their own."""
        aligned = self.aligned_words(pair, random)
        return with_words_replaced(pair, aligned[0], invent_value(random)) if aligned else pair

    def term(self, pair: TextPair, random: Random) -> TextPair:
        """The pair with one source word replaced by its translation, so that the model learns to
        copy a glossary's term that is put into the source."""
        source, target = pair
        aligned = self.aligned_words(pair, random)
        return (source.replace(*aligned[0]), target) if aligned else pair

    def numbers(self, pair: TextPair, random: Random) -> TextPair:
        """A training pair whose numbers and times are replaced by random ones, alike on both
        sides, so that the model learns to copy digits.

        Few pairs have a number, so we draw one that does. The given `pair` is used only if none
        does. Sometimes a number and the word that it counts give way to a quantity, as "3 miles"
        and "3 Meilen" do to "60 km", and sometimes a marker takes the place of a number.
        """
        if not self.with_numbers:
            return pair
        pair = random.choice(self.with_numbers)
        numbers = shared_numbers(pair)
        if random.random() < 0.5:
            for word, translation in self.aligned_words(pair, random):
                counted = f"{numbers[0]} {word}", f"{numbers[0]} {translation}"
                if all(f" {words}" in side for words, side in zip(counted, pair, strict=True)):
                    return with_words_replaced(pair, counted, invent_quantity(random))
        new_numbers = {number: number_like(number, random) for number in numbers}
        # A marker for a year or a time would be taught words that suit no link or placeholder.
        if len(numbers[0]) < 4 and random.random() < 0.25:
            new_numbers[numbers[0]] = marker(1)

        def replacement(match: re.Match[str]) -> str:
            """The new form of a matched number. A time keeps the separator of its language."""
            new_number = new_numbers.get(match[0].replace(".", ":"), match[0])
            return new_number.replace(":", ".") if "." in match[0] else new_number

        return NUMBER.sub(replacement, pair[0]), NUMBER.sub(replacement, pair[1])

    def single_word(self, pair: TextPair, random: Random) -> TextPair:
        """A random word of the dictionary and its translation, since users translate single words.

        They get the capitals and full stops of the given `pair`. If only one side would then have a
        full stop, or if the dictionary is empty, that pair is returned unchanged.
        """
        if not self.entries:
            return pair
        word, translation = random.choice(self.entries)
        source, target = written_like(word, pair[0]), written_like(translation, pair[1])
        ends_agree = source[-1].isalpha() == target[-1].isalpha()
        return (source, target) if ends_agree else pair


def written_like(word: str, sentence: str) -> str:
    """The word with a capital if the sentence begins with one, and with its full stop if any."""
    if sentence[:1].isupper():
        word = word[0].upper() + word[1:]
    full_stop = re.search(r" ?[.。]\Z", sentence)
    return word + full_stop[0] if full_stop else word


def with_words_replaced(pair: TextPair, words: TextPair, text: str) -> TextPair:
    """The pair with `text` in the place of a source word and of its translation, `words`."""
    return pair[0].replace(words[0], text, 1), pair[1].replace(words[1], text, 1)


def number_like(number: str, random: Random) -> str:
    """A random time on the 24-hour clock for a time, and a random number for a number.

    Most get two digits, like the dummy numbers that stand for spans in translating.
    """
    if ":" in number:
        return f"{random.randrange(24)}:{random.choice([0, 30, random.randrange(60)]):02}"
    return invent_number(random.choice([2, 2, len(number)]), random)


def shared_numbers(pair: TextPair) -> list[str]:
    """The times, and the numbers of up to four digits, that are on both sides of the pair.

    A time is given with a colon, though one side may have a full stop.
    """
    source, target = ({n.replace(".", ":") for n in NUMBER.findall(side)} for side in pair)
    return sorted(source & target)
