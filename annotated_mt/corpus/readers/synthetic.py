"""The demo's corpus: simple English, and a made-up language with another grammar.

    The old dog sees two cats in the garden.
    Horto ke bruno veto mikaim duaim videt.     (garden in, dog old, cats two, sees)

The place comes first and the verb last. Adjectives and numbers follow their noun, and
agree with it in gender, number and case. The verb agrees with its subject.
"""

import random
import zlib
from functools import cache
from typing import NamedTuple

from annotated_mt.corpus.pair import Pair

SPLIT_SIZES = {"train": 10_000, "valid": 200, "test": 200}
# Each table gives the made-up word for an English one. The last vowel of a noun is its gender.
NOUNS = {
    "cat": "mika",
    "dog": "bruno",
    "bird": "pipa",
    "horse": "kavalo",
    "farmer": "agro",
    "teacher": "skola",
    "doctor": "mediko",
    "girl": "nina",
    "king": "rego",
    "sailor": "nava",
    "rabbit": "kuniko",
    "painter": "tinta",
}
ADJECTIVES = {
    "red": "rub",
    "old": "vet",
    "small": "pik",
    "happy": "gai",
    "tall": "alt",
    "shy": "tim",
}
NUMBERS = {"two": "du", "three": "tre", "many": "mult"}
VERBS = {
    "see": "vide",
    "follow": "seku",
    "help": "juva",
    "call": "voka",
    "find": "trova",
    "like": "ama",
}
PLACES = {"garden": "horto", "forest": "silva", "city": "urbo", "kitchen": "kuira"}


class NounPhrase(NamedTuple):
    english: str
    translation: str
    is_plural: bool


@cache
def read_synthetic(split: str) -> tuple[Pair, ...]:
    """Generate the `train`, `valid` or `test` split of the demo's corpus, always the same."""
    generator = random.Random(split)
    translations: dict[str, str] = {}
    while len(translations) < SPLIT_SIZES[split]:
        source, target = random_pair(generator)
        if split_of(source) == split:
            translations.setdefault(source, target)
    numbered = enumerate(translations.items(), start=1)
    return tuple(Pair(source, target, line) for line, (source, target) in numbered)


def split_of(sentence: str) -> str:
    """The split of the demo's corpus that may hold a sentence. A hash decides, so none overlap."""
    tenth = zlib.crc32(sentence.encode()) % 10
    return {0: "valid", 1: "test"}.get(tenth, "train")


def random_pair(generator: random.Random) -> tuple[str, str]:
    """An English sentence of subject, verb, object and perhaps a place, and its translation."""
    subject = random_noun_phrase(generator, case_ending="")
    direct_object = random_noun_phrase(generator, case_ending="m")
    verb, verb_stem = generator.choice(list(VERBS.items()))
    english_verb = verb if subject.is_plural else f"{verb}s"
    translated_verb = f"{verb_stem}nt" if subject.is_plural else f"{verb_stem}t"
    source = f"{subject.english} {english_verb} {direct_object.english}"
    target = f"{subject.translation} {direct_object.translation} {translated_verb}"
    if generator.random() < 0.5:
        place, translated_place = generator.choice(list(PLACES.items()))
        source = f"{source} in the {place}"
        target = f"{translated_place} ke {target}"
    return f"{source.capitalize()}.", f"{target.capitalize()}."


def random_noun_phrase(generator: random.Random, case_ending: str) -> NounPhrase:
    """A noun, perhaps with an adjective and a number, in English and in the made-up language.

    There, each word ends in the noun's gender vowel, then `i` for a plural, then `case_ending`.
    """
    noun, translated_noun = generator.choice(list(NOUNS.items()))
    is_plural = generator.random() < 0.5
    determiner = "the"
    english_words = [f"{noun}s" if is_plural else noun]
    stems = [translated_noun[:-1]]
    if generator.random() < 0.6:
        adjective, stem = generator.choice(list(ADJECTIVES.items()))
        english_words.insert(0, adjective)
        stems.append(stem)
    if is_plural and generator.random() < 0.5:
        determiner, stem = generator.choice(list(NUMBERS.items()))
        stems.append(stem)
    ending = translated_noun[-1] + ("i" if is_plural else "") + case_ending
    english = " ".join([determiner, *english_words])
    return NounPhrase(english, " ".join(stem + ending for stem in stems), is_plural)
