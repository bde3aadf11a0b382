"""The units of the lexicon: words, cut to their first letters and put in lower case.

"Hunde" and "hundes" then count as one word, which matters where words have many forms and the
corpus is small. No tokeniser is needed, so a corpus can be judged before one is trained on it.
"""

import re
from collections.abc import Iterator
from unicodedata import normalize

import regex

# These scripts put no spaces between words, and one of their letters says too little.
UNSPACED_LETTER = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
KATAKANA = r"[\p{Katakana}ー]"
LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
# A match is a word, and its one group is the stem.
WORD = regex.compile(
    rf"""(?V1x)(?=\S)(?|
      ([a-z]{{1,5}}+) [a-z]*+ (?=[ -~]) | ([一-鿿、。])  # Shortcuts for the commonest cases.
    | (\p{{Hiragana}}{{1,3}}) \p{{Hiragana}}*+
    | (\p{{Hangul}}{{1,2}}) \p{{Hangul}}*+   # Two syllables, without the particles after them.
    | ({LETTER}{{1,5}}) {LETTER}*+
    | (\d{{1,5}}) \d*+
    | ({KATAKANA}{{1,5}}) {KATAKANA}*+
    | (?=({UNSPACED_LETTER}{{1,3}})) .       # Each run of three letters, so these overlap.
    | (\S)                                   # A Chinese character, or a mark.
    )"""
)
# In a text of ASCII, this finds the same stems in two thirds of the time.
ASCII_STEM = re.compile(
    r"([a-z]{1,5}|[0-9]{1,5}|[^ ])(?:(?<=[a-z]{5})[a-z]*|(?<=[0-9]{5})[0-9]*|) ?"
)

SPELLED_WORD = regex.compile(rf"(?V1){LETTER}+")


def plain_lower(text: str) -> str:
    """A text in lower case, with plain forms for full-width and other variant characters."""
    return normalize("NFKC", text).lower()


def stems_of(text: str) -> list[str]:
    """The stem of each word, number and mark: "Two children." gives "two", "child" and "."."""
    if text.isascii() and text.isprintable():
        return ASCII_STEM.findall(text.lower())
    return WORD.findall(plain_lower(text), concurrent=False)  # Else it swaps threads at each word.


def spelled_words(text: str) -> list[str]:
    """The whole words of a text in lower case, in the scripts that put spaces between words."""
    return SPELLED_WORD.findall(plain_lower(text))


def words_with_stems(text: str) -> Iterator[tuple[regex.Match, str]]:
    """Yield each word of a text as a match, which says where it is, and with its stem."""
    for match in WORD.finditer(text):
        yield match, plain_lower(match[1])
