"""Made-up names and values, which augmentation writes into both sides of a pair.

No model can know them, so the only way to get them right is to copy them, piece by piece.
"""

from collections import Counter
from collections.abc import Sequence
from random import Random
from string import ascii_lowercase, ascii_uppercase

# A letter is rare in a language below this share of its letters. "q" is just above it in English.
LEAST_LETTER_SHARE = 0.0005
SHORTEST_NAME_PART = 2  # Letters that a name takes from one word.
LONGEST_NAME_PART = 5
UNIT_PREFIXES = ["", "", "k", "k", "m", "m", "c", "M", "G"]  # Of the SI. The common ones are twice.
UNIT_BASES = ["g", "g", "m", "m", "l", "s", "h", "b", "B", "W", "Wh", "V", "Hz"]


def name_material(source_words: Sequence[str], target_words: Sequence[str]) -> list[str]:
    """The words from which names can be made: those whose letters both languages can write.

    A letter must be common in the target, or the model would learn to copy names that it should
    write in another script. The result is empty if the sources have no capitals to mark a name.
    """
    target_letters = Counter("".join(target_words).lower())
    least = LEAST_LETTER_SHARE * target_letters.total()
    common = {letter for letter, count in target_letters.items() if count >= least}
    distinct_source_words = set(source_words)
    shared = common.intersection("".join(distinct_source_words).lower())
    if not any(
        word.istitle() and shared.issuperset(word.lower()) for word in distinct_source_words
    ):
        return []
    words = {word.lower() for word in distinct_source_words.union(target_words)}
    return sorted(word for word in words if word.islower() and shared.issuperset(word))


def invent_name(material: Sequence[str], random: Random) -> str:
    """A name of one or two words, an acronym, or a product's name such as "PostgreSQL"."""
    kind = random.random()
    if kind < 0.6:
        return spliced_word(material, random)
    if kind < 0.8:
        return f"{spliced_word(material, random)} {spliced_word(material, random)}"
    acronym = "".join(random.choice(word) for word in random.choices(material, k=4)).upper()
    acronym = acronym[: random.randint(2, 4)]
    return acronym if kind < 0.93 else spliced_word(material, random) + acronym


def spliced_word(material: Sequence[str], random: Random) -> str:
    """A word with a capital, made of the start of one word and of bits of one or two others.

    It can be pronounced, roughly, and so falls into the same kind of pieces as a real name.
    """
    parts: list[str] = []
    for word in random.choices(material, k=random.randint(2, 3)):
        start = random.randrange(len(word)) if parts else 0
        parts.append(word[start : start + random.randint(SHORTEST_NAME_PART, LONGEST_NAME_PART)])
    return "".join(parts).capitalize()


def invent_number(digits: int, random: Random) -> str:
    """A number of so many digits. It is never 1, which would need its noun in the singular."""
    return str(random.randrange(10 ** (digits - 1) + 1, 10**digits))


def invent_quantity(random: Random) -> str:
    """A number with a unit, such as "250 ml" or "75mg". Many of the units are just some letters."""
    if random.random() < 0.6:
        unit = random.choice(UNIT_PREFIXES) + random.choice(UNIT_BASES)
    else:
        letters = ascii_lowercase if random.random() < 0.7 else ascii_uppercase
        unit = "".join(random.choices(letters, k=random.randint(2, 3)))
    space = " " if random.random() < 0.75 else ""
    return invent_number(random.randint(1, 3), random) + space + unit


def invent_value(random: Random) -> str:
    """A number with a unit, a range such as "10-20", or a code such as "KL-2290"."""
    kind = random.random()
    if kind < 0.7:
        return invent_quantity(random)
    if kind < 0.88:
        digits = random.randint(1, 3)
        return f"{invent_number(digits, random)}-{invent_number(digits, random)}"
    letters = "".join(random.choices(ascii_uppercase, k=random.randint(1, 3)))
    return letters + random.choice(["", "-"]) + invent_number(random.randint(2, 4), random)
