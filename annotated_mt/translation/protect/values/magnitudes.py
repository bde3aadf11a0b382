"""Languages count large numbers in different steps: 50 million is 5000万 in Japanese.

Between two such languages, to keep the digits would change the amount. So the word for the
magnitude is a part of the number there, and the amount is worked out.
"""

from decimal import Decimal
from functools import cache

import regex
from babel.numbers import format_compact_decimal

from annotated_mt.languages import UNSPACED, locale_of
from annotated_mt.storage.usage import Usage
from annotated_mt.translation.protect.values.separators import (
    Number,
    convention_pattern,
    thousands,
    with_optional_groups,
)

POWERS = range(3, 13)  # Of ten, from a thousand to a trillion.
AMOUNTS = (1, 2, 5)  # Between them, these call for each plural form of most languages.
SMALLEST_IN_WORDS = 10**6  # A smaller amount is written in digits alone.


@cache
def magnitudes(language: str) -> dict[str, int]:
    """The language's words for large numbers, each with its power of ten: {"million": 6, ...}."""
    words = {}
    for power in POWERS:
        for amount in AMOUNTS:
            text = in_words(amount * 10**power, language)
            if word := regex.fullmatch(rf"{amount}\s?(\D+)", text):
                words[word[1]] = power
    if regex.match(r"\p{Han}", "".join(words)):  # The CLDR lacks the thousand of 5千 and 5千万.
        words |= {"千": 3} | {f"千{word}": power + 3 for word, power in words.items()}
    return words


def in_words(amount: int | Decimal, language: str) -> str:
    """An amount with the language's word for its magnitude: "2.5 million"."""
    locale = locale_of(language)
    return format_compact_decimal(amount, format_type="long", locale=locale, fraction_digits=12)


def counts_in_other_steps(src: str, tgt: str) -> bool:
    """Whether only one of the two languages has a word for ten thousand, or for a lakh."""
    source, target = ({4, 5} & set(magnitudes(language).values()) for language in (src, tgt))
    return source != target and bool(magnitudes(src) and magnitudes(tgt))


def magnitude_pattern(language: str) -> str:
    """A regex for what follows the first digits of a large number: " million", or "万5000"."""
    word = "|".join(map(regex.escape, sorted(magnitudes(language), key=len, reverse=True)))
    return rf" ?(?:{word})(?:\d++(?:{word}))*+(?:(?<=[{UNSPACED}])\d++)?"


def read_large_number(typed: str, usage: Usage) -> Number:
    """How to write a number such as "3万5000" in the target language, and how to find it there."""
    amount = Decimal()
    number = convention_pattern(usage.source)
    for part in regex.finditer(rf"{number}\s?(?P<word>[^\d.,]*)", typed):
        digits = regex.sub(r"\D", "", part["whole"]) + "." + (part["fraction"] or "0")
        amount += Decimal(digits) * 10 ** magnitudes(usage.src).get(part["word"], 0)
    digits = str(round(amount))
    with_word = in_words(amount, usage.tgt)
    word_pattern = r"\s?".join(map(regex.escape, regex.findall(r"[\d.,]+|[^\d\s]+", with_word)))
    pattern = f"(?:{word_pattern}|{with_optional_groups(digits, usage.target)})"
    is_round = amount >= SMALLEST_IN_WORDS and len(digits.rstrip("0")) <= 4
    return Number(with_word if is_round else usage.target.group.join(thousands(digits)), pattern)
