"""The demo's corpus: simple English, and a made-up language that can't be had word by word.

    The old dog sees two cats in the garden.
    Horto ke bruno veto mikaim duaim videt.     (garden in, dog old, cats two, sees)

The place comes first and the verb last. Adjectives and numbers follow their noun, and
agree with it in gender, number and case. The verb agrees with its subject.
"""

import random
import zlib
from functools import cache

from annotated_mt.corpus.pair import Pair

SIZES = {"train": 10_000, "valid": 200, "test": 200}
NOUNS = {  # The last vowel is the gender.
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


@cache
def read_synthetic(split: str) -> tuple[Pair, ...]:
    """Distinct sentences. Each belongs to one split, by its hash, so the splits never overlap."""
    generator, pairs = random.Random(split), dict[str, str]()
    while len(pairs) < SIZES[split]:
        source, target = sentence(generator)
        if split == {0: "valid", 1: "test"}.get(zlib.crc32(source.encode()) % 10, "train"):
            pairs.setdefault(source, target)
    return tuple(Pair(*pair, line) for line, pair in enumerate(pairs.items(), start=1))


def sentence(generator: random.Random) -> tuple[str, str]:
    subject, subject_there, many = noun_phrase(generator, case="")
    thing, thing_there, _ = noun_phrase(generator, case="m")
    verb, verb_there = generator.choice(list(VERBS.items()))
    source = f"{subject} {verb}{'' if many else 's'} {thing}"
    target = f"{subject_there} {thing_there} {verb_there}{'nt' if many else 't'}"
    if generator.random() < 0.5:
        place, place_there = generator.choice(list(PLACES.items()))
        source, target = f"{source} in the {place}", f"{place_there} ke {target}"
    return f"{source.capitalize()}.", f"{target.capitalize()}."


def noun_phrase(generator: random.Random, case: str) -> tuple[str, str, bool]:
    """The English, the translation, and whether it is plural."""
    noun, noun_there = generator.choice(list(NOUNS.items()))
    many = generator.random() < 0.5
    ending = noun_there[-1] + ("i" if many else "") + case
    article, english, stems = "the", [noun + "s" * many], [noun_there[:-1]]
    if generator.random() < 0.6:
        adjective, stem = generator.choice(list(ADJECTIVES.items()))
        english, stems = [adjective, *english], [*stems, stem]
    if many and generator.random() < 0.5:
        article, stem = generator.choice(list(NUMBERS.items()))
        stems.append(stem)
    return " ".join([article, *english]), " ".join(stem + ending for stem in stems), many
