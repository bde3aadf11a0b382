"""Which words of a source have a counterpart in its translation, by the model's lexicon."""

from typing import NamedTuple

import regex

from annotated_mt.corpus.cleaning import weighted_length
from annotated_mt.lexicon.lexicon import Lexicon, StemEntry
from annotated_mt.lexicon.stems import plain_lower, stems_of, words_with_stems
from annotated_mt.translation.protect.casing import starts_sentence

# These five were chosen on the validation pairs of Tatoeba and Multi30k.
WEAKEST_LINK = 0.03  # Two stems with a lower probability, both ways, don't translate each other.
FEWEST_PAIRS = 5  # A stem that training had in fewer pairs may well be its own translation.
UNKNOWN_CERTAINTY = 0.5  # That of a word of which the lexicon says nothing.
PRIOR_PAIRS = 3  # That guess weighs as much as so many pairs that have the word.
SHORTEST_COMPOUND_PART = 4  # In letters. A shorter stem is inside other words by chance.

UNKNOWN_STEM = StemEntry(0, {})


class Links(NamedTuple):
    """For each stem of a text and of its translation, its strongest link to one of the other."""

    lexicon: Lexicon
    source: dict[str, float]
    target: dict[str, float]


class LoneWords(NamedTuple):
    """Some words of a source that have no translation, and how much that matters."""

    words: list[str]
    letters: float  # Their length, where each counts as far as it is sure to need a translation.


def strongest_links(source: str, translation: str, lexicon: Lexicon) -> Links:
    """Link the stems of two texts, leaving out their marks.

    A link's strength is p(target | source) or p(source | target), whichever is higher. A rare stem
    that both texts have, as they do a name or a number, has a link of 1. A common one is linked to
    itself only by p(target | source): a German "North" always comes from "North", but that does not
    make it a translation of "north".
    """
    source_links = {stem: 0.0 for stem in stems_of(source) if stem[0].isalnum()}
    target_links = {stem: 0.0 for stem in stems_of(translation) if stem[0].isalnum()}
    for links, other_links, entries in (
        (source_links, target_links, lexicon.source),
        (target_links, source_links, lexicon.target),
    ):
        for stem in links:
            translations = entries.get(stem, UNKNOWN_STEM).translations
            for other in filter(translations.__contains__, other_links):
                if other == stem and links is target_links:
                    continue
                probability = translations[other]
                if probability > links[stem]:
                    links[stem] = probability
                if probability > other_links[other]:
                    other_links[other] = probability
    for stem in source_links.keys() & target_links.keys():
        if lexicon.source.get(stem, UNKNOWN_STEM).pairs < FEWEST_PAIRS:
            source_links[stem] = target_links[stem] = 1.0
    return Links(lexicon, source_links, target_links)


def lone_words(source: str, translation: str, links: Links) -> tuple[LoneWords, LoneWords]:
    """The source's words that the translation omits, and those that it leaves untranslated.

    Neither kind has a link to a word of the translation, but the second stands there as it is. A
    copied word whose capital shows a name needs no translation.
    """
    lone_stems = {
        stem: links.lexicon.source.get(stem, UNKNOWN_STEM)
        for stem, strength in links.source.items()
        if strength < WEAKEST_LINK and stem[0].isalpha()
    }
    if not lone_stems:
        return LoneWords([], 0), LoneWords([], 0)
    lower_translation = plain_lower(translation)
    omitted = []
    omitted_letters = 0.0
    untranslated = []
    for match, stem in words_with_stems(source):
        if stem not in lone_stems or is_in_compound(lone_stems[stem], lower_translation):
            continue
        word = match[0]
        if stem not in links.target or plain_lower(word) not in lower_translation:
            omitted.append(word)
            omitted_letters += certainty(lone_stems[stem]) * weighted_length(word)
        elif not looks_like_name(match):
            untranslated.append(word)
    untranslated_letters = weighted_length("".join(untranslated))
    return LoneWords(omitted, omitted_letters), LoneWords(untranslated, untranslated_letters)


def looks_like_name(word: regex.Match[str]) -> bool:
    """Whether a matched word has a capital, other than that which starts a sentence by itself."""
    if word[0] == word[0].lower():
        return False
    next_has_capital = word.string[word.end() :].lstrip()[:1].isupper()
    return not (word[0].istitle() and starts_sentence(word)) or next_has_capital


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
