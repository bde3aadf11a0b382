"""What is known of one value, and the parts of the patterns that find it in a translation."""

from typing import Literal, NamedTuple
from unicodedata import digit

import regex

ValueForm = Literal[
    "number",  # 12,500 and -3.5
    "quantity",  # A number with a unit, a currency or a comparison: 5 mg, $20 and < 5
    "range",  # 10-20, or a score
    "time",
    "date",  # With the name of its month: March 3, 2027
    "digits",  # Digits that are no amount, and are only copied: 2027-03-03 or a phone number
]

# These keep a pattern from matching a part of a longer number.
NOT_AFTER_DIGITS = r"(?<!\d[.,]?)"
NOT_BEFORE_DIGITS = r"(?![.,]?\d)"
DASH = r"[-‐‑–—−]"
# What a translation may put between the two ends of a range: "-", " bis ", or " Uhr bis ".
RANGE_JOINER = rf"(?:\s?\p{{L}}{{1,4}})??\s?(?:{DASH}|[~～〜]|\p{{L}}{{1,5}})\s?"


class Value(NamedTuple):
    """A value of the source, as far as its translation is concerned."""

    form: ValueForm
    written: str  # As the target language writes it: "3,5 kg" in German for "3.5 kg".
    shown: str  # As the model sees it, unless it is masked.
    # A regex for whatever means the same in a translation, such as "3.5 Kilo". It never matches
    # NUL, with which a caller blanks out what it has found.
    pattern: str
    numbers: tuple[str, ...] = ()  # What belongs in each of the pattern's groups called "number".
    doubt: str = ""  # A warning, if the value can be read in two ways and so stays as typed.

    def corrected(self, rendering: regex.Match[str]) -> str:
        """The text of a match of `pattern`, with the target language's separators."""
        text = rendering[0]
        places = rendering.spans("number") if self.numbers else []
        for (start, end), number in reversed(list(zip(places, self.numbers, strict=False))):
            text = text[: start - rendering.start()] + number + text[end - rendering.start() :]
        return text


def digits_pattern(text: str) -> str:
    """A regex for this text, in which any dash will do for a dash, and ASCII's for any digit."""
    parts = []
    for character in text:
        if character.isdecimal() and not character.isascii():
            parts.append(f"[{character}{digit(character)}]")
        else:
            parts.append(DASH if regex.match(DASH, character) else regex.escape(character))
    return "".join(parts)
