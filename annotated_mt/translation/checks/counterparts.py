"""Which words of a source have a counterpart in its translation, by the model's lexicon."""

from collections.abc import Iterable
from typing import NamedTuple

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.lexicon.stems import plain_lower, stems_of, words_with_stems

# These five were chosen on the validation pairs of Tatoeba and Multi30k.
WEAKEST_LINK = 0.03  # Two stems with a lower probability, both ways, don't translate each other.
FEWEST_PAIRS = 5  # A stem that training had in fewer pairs may well be its own translation.
UNKNOWN_CERTAINTY = 0.5  # That of a word of which the lexicon says nothing.
PRIOR_PAIRS = 3  # That guess weighs as much as so many pairs that have the word.
SHORTEST_COMPOUND_PART = 4  # In letters. A shorter stem is inside other words by chance.

UNKNOWN_STEM = StemEntry(0, {})

Links = dict[str, float]  # For each stem of a text, its strongest link to a stem of the other.


class LoneWords(NamedTuple):
    """Some words of a source that have no translation, and how much that matters."""

    words: list[str]
    letters: float  # Their length, where each counts as far as it is sure to need a translation.


def word_stems(text: str) -> list[str]:
    """The stems of a text's words and numbers, without its marks."""
    return [stem for stem in stems_of(text) if stem[0].isalnum()]


def strongest_links(
    source_stems: Iterable[str], target_stems: Iterable[str], lexicon: Lexicon
) -> tuple[Links, Links]:
    """For each stem on either side, the highest probability that links it to one on the other.

    That is p(target | source) or p(source | target), whichever is higher. A rare stem that both
    sides have, as they do a name or a number, has a link of 1.
    """
    source = dict.fromkeys(source_stems, 0.0)
    target = dict.fromkeys(target_stems, 0.0)
    for side, other_side, entries in (
        (source, target, lexicon.source),
        (target, source, lexicon.target),
    ):
        for stem in side:
            translations = entries.get(stem, UNKNOWN_STEM).translations
            for other in translations.keys() & other_side.keys():
                side[stem] = max(side[stem], translations[other])
                other_side[other] = max(other_side[other], translations[other])
    for stem in source.keys() & target.keys():
        if lexicon.source.get(stem, UNKNOWN_STEM).pairs < FEWEST_PAIRS:
            source[stem] = target[stem] = 1.0
    return source, target


def lone_words(source: str, translation: str, lexicon: Lexicon) -> tuple[LoneWords, LoneWords]:
    """The source's words that the translation omits, and those that it leaves untranslated.

    Neither kind has a link to a word of the translation, but the second stands there as it is. A
    copied word with a capital is taken for a name, which needs no translation.
    """
    source_stems = word_stems(source)
    links, _ = strongest_links(source_stems, word_stems(translation), lexicon)
    if min(links.values(), default=1) >= WEAKEST_LINK:
        return LoneWords([], 0), LoneWords([], 0)
    lower_translation = plain_lower(translation)
    written_words = {match[0] for match, _ in words_with_stems(lower_translation)}
    omitted = []
    omitted_letters = 0.0
    untranslated = []
    for match, stem in words_with_stems(source):
        word = match[0]
        entry = lexicon.source.get(stem, UNKNOWN_STEM)
        if not word[0].isalpha() or links.get(stem, 1) >= WEAKEST_LINK:
            continue
        if is_in_compound(entry, lower_translation):
            continue
        if plain_lower(word) not in written_words:
            omitted.append(word)
            omitted_letters += certainty(entry) * weighted_length(word)
        elif word == word.lower():
            untranslated.append(word)
    untranslated_letters = weighted_length("".join(untranslated))
    return LoneWords(omitted, omitted_letters), LoneWords(untranslated, untranslated_letters)


def is_in_compound(entry: StemEntry, lower_translation: str) -> bool:
    """Whether a translation of the stem is inside a longer word, as in "Lieblingssport"."""
    return any(
        probability >= WEAKEST_LINK
        and len(stem) >= SHORTEST_COMPOUND_PART
        and stem in lower_translation
        for stem, probability in entry.translations.items()
    )


def certainty(entry: StemEntry) -> float:
    """How sure we are of a word's translation, from 0 to 1: the probability of its likeliest one.

    "garden" nearly always has one and the same counterpart, so it tells if that is missing. "do"
    has many or none, so it does not. For a rare word, the result is drawn towards a guess.
    """
    likeliest = next(iter(entry.translations.values()), 0.0)
    weighted = likeliest * entry.pairs + UNKNOWN_CERTAINTY * PRIOR_PAIRS
    return weighted / (entry.pairs + PRIOR_PAIRS)
