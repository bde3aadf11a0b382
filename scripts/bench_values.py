"""Put made-up values, names and second sentences into real sentences, and count what arrives.

The model must translate English into German. Each thing must arrive whole and once, or its line
must have a warning. The patterns that judge this are written here, apart from those of `amt`.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from string import ascii_uppercase
from typing import NamedTuple

from annotated_mt import Translator
from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import open_corpus
from annotated_mt.decoding.options import Search
from annotated_mt.events import silent
from annotated_mt.translation.engines.engine import Engine
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.segment import Segment, Translated
from annotated_mt.translation.windows import no_progress

UNITS = {
    "mg": "Milligramm",
    "kg": "Kilo(?:gramm)?",
    "ml": "Millilitern?",
    "km": "Kilometern?",
    "°C": "Grad Celsius",
    "GB": "Gigabyte",
    "kWh": "Kilowattstunden",
    "USD": "US-Dollar|Dollar",
}
SYLLABLES = ["thra", "ven", "kol", "ush", "mir", "zab", "quen", "dor", "pil", "wyn", "gast", "ohl"]
PLAIN_SENTENCE = re.compile(r"[A-Z][A-Za-z ,']+\.")


class Case(NamedTuple):
    kind: str
    line: str
    wanted: str  # A regex that the translation must match once, or else the second sentence.


def quantity(random: Random) -> tuple[str, str]:
    """A phrase with a number and a unit, and the regex for it in German. So are the next ones."""
    unit = random.choice(list(UNITS))
    number = random.choice([str(random.randrange(2, 999)), f"{random.randrange(99)}.5"])
    space = random.choice([" ", " ", ""])
    return f"with {number}{space}{unit}", rf"{number.replace('.', ',')} ?(?:{unit}|{UNITS[unit]})"


def large_number(random: Random) -> tuple[str, str]:
    number = f"{random.randrange(1000, 10**7):,}"
    return f"for {number} people", number.replace(",", r"[.\s]?")


def time_of_day(random: Random) -> tuple[str, str]:
    hour, minute = random.randrange(1, 12), random.randrange(5, 60, 5)
    period = random.choice(["PM", "pm", "p.m."])
    return f"at {hour}:{minute:02} {period}", f"{hour + 12}[:.]{minute:02}"


def number_range(random: Random) -> tuple[str, str]:
    low = random.randrange(2, 200)
    high = low + random.randrange(1, 100)
    return f"for {low}-{high} days", f"{low} ?(?:[-–]|bis) ?{high}"


def copied_value(random: Random) -> tuple[str, str]:
    first, second = random.randrange(1000, 9999), random.randrange(1000, 9999)
    preposition, value = random.choice(
        [
            ("on", f"20{random.randrange(10, 40)}-0{random.randrange(1, 9)}-{first % 19 + 10}"),
            ("on", f"+44 20 {first} {second}"),
            ("with", f"{''.join(random.choices(ascii_uppercase, k=2))}-{first}b"),
            ("at", f"< {first % 90}"),
        ]
    )
    return f"{preposition} {value}", re.escape(value).replace(r"\ ", " ?")


def name(random: Random) -> tuple[str, str]:
    word = "".join(random.sample(SYLLABLES, 3)).capitalize()
    return f"{random.choice(['with', 'in', 'for Dr.'])} {word}", f"{word}s?"


PHRASES: dict[str, Callable[[Random], tuple[str, str]]] = {
    "Quantities": quantity,
    "Thousands": large_number,
    "Times": time_of_day,
    "Ranges": number_range,
    "Dates, phone numbers, codes and signs": copied_value,
    "Names": name,
}
SECOND_SENTENCES = "Second sentences"


def make_cases(sentences: Sequence[str], count: int, seed: int) -> list[Case]:
    """So many cases of each kind. A phrase goes at the start or the end of a plain sentence."""
    random = Random(seed)
    plain = [sentence for sentence in sentences if PLAIN_SENTENCE.fullmatch(sentence)]
    cases = []
    for kind, make_phrase in PHRASES.items():
        for sentence in random.sample(plain, count):
            phrase, wanted = make_phrase(random)
            if sentence.startswith(("Tom ", "I ")) and random.random() < 0.5:
                line = f"{phrase[0].upper()}{phrase[1:]}, {sentence}"
            else:
                line = f"{sentence[:-1]} {phrase.removesuffix('.')}."
            cases.append(Case(kind, line, rf"(?<!\w)(?<!\d[.,])(?:{wanted})(?!\w|[.,:]\d)"))
    for _ in range(count):
        first, second = random.sample(plain, 2)
        cases.append(Case(SECOND_SENTENCES, f"{first} {second}", second))
    return cases


def translate(lines: Sequence[str], engine: Engine, raw: bool) -> list[Translated]:
    segments = [Segment(text, number) for number, text in enumerate(lines, 1)]
    return translate_segments(segments, engine, Search(raw=raw), no_progress)


def outcomes(cases: Sequence[Case], engine: Engine, raw: bool = False) -> list[tuple[str, str]]:
    """For each case, "whole", "warned" or "lost in silence", and the translation.

    A second sentence has arrived if the line ends in the translation that it gets alone.
    """
    results = translate([case.line for case in cases], engine, raw)
    seconds = [case.wanted for case in cases if case.kind == SECOND_SENTENCES]
    alone = dict(zip(seconds, translate(seconds, engine, raw), strict=True))
    judged = []
    for case, result in zip(cases, results, strict=True):
        if case.kind == SECOND_SENTENCES:
            is_whole = result.best.endswith(" " + alone[case.wanted].best)
        else:
            is_whole = len(re.findall(case.wanted, result.best)) == 1
        failure = "warned" if result.warnings else "lost in silence"
        judged.append(("whole" if is_whole else failure, result.best))
    return judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--count", type=int, default=50, help="Lines of each kind.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--raw", action="store_true")
    arguments = parser.parse_args()
    engine = Translator.load(arguments.model, src="en", tgt="de").engine
    pairs = open_corpus(arguments.data, DataConfig(src="en", tgt="de")).read_whole(silent)
    cases = make_cases([pair.source for pair in pairs], arguments.count, arguments.seed)
    counts: dict[str, Counter[str]] = {}
    for case, (outcome, text) in zip(cases, outcomes(cases, engine, arguments.raw), strict=True):
        counts.setdefault(case.kind, Counter())[outcome] += 1
        if outcome != "whole" and not arguments.raw:
            print(f"{outcome}: {case.line} -> {text}")
    for kind, tally in counts.items():
        print(f"{kind}: {dict(tally)}")


if __name__ == "__main__":
    main()
