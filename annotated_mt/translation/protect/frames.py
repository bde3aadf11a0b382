"""What stands around a sentence does not change its words: quotes, brackets, emoji, tags, and the
final mark. The model gets the sentence without them."""

from typing import NamedTuple

import regex

from annotated_mt.languages import language_code
from annotated_mt.translation.segment import Spans

QUOTES = dict(zip("\"'“„‘«»「『（([", "\"'”“’»«」』）)]", strict=True))
STOPS = ".!?…。！？｡।؟։።"
MARK = regex.compile(rf"(?r)[{STOPS}:;,：]*+\Z")
ENDED = regex.compile(rf"(?r)[{STOPS}][\"'”“’»」』)\]]*+\Z")
FULL_WIDTH = str.maketrans("!?:;,.", "！？：；，。")
HALF_WIDTH = str.maketrans("！？：；，。", "!?:;,.")
WIDE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


class Frame(NamedTuple):
    before: str
    text: str
    after: str


def take_frame(text: str, spans: Spans) -> Frame:
    """Its three parts join to the text again."""
    start, end = 0, len(text)

    def is_outside(edge: str, is_start: bool) -> bool:
        if not (span := spans.get(edge)):
            return edge == " "
        if span.partner:  # Its partner may be in another sentence.
            return span.partner not in text and span.opens == is_start
        return span.kind == "emoji"

    while end - start > 1:
        first, last, inside = text[start], text[end - 1], text[start + 1 : end - 1]
        is_quoted = QUOTES.get(first) == last and first not in inside and last not in inside
        if is_outside(first, True):
            start += 1
        elif is_outside(last, False):
            end -= 1
        elif is_quoted or (first in spans and spans[first].partner == last):
            start, end = start + 1, end - 1
        else:
            break
    return Frame(text[:start], text[start:end], text[end:])


def final_mark(text: str) -> str:
    return MARK.search(text)[0]


def is_ended(text: str) -> bool:
    return ENDED.search(text) is not None


def full_stop(text: str) -> str:
    return "。" if WIDE.search(text[-3:]) else "."


def with_mark(text: str, mark: str, language: str) -> str:
    """A translation, with this mark in the place of the one that it has."""
    bare, code = text.removesuffix(final_mark(text)), language_code(language)
    if len(mark) == 1:
        mark = mark.translate(FULL_WIDTH if WIDE.search(bare[-3:]) else HALF_WIDTH)
    if code == "fr" and mark.startswith(tuple("!?:;")):
        bare = bare.rstrip() + " "
    if code == "es" and mark.startswith("!") and "¡" not in bare:
        start = regex.search(r"(?r)\A|[.!?] ", bare).end()
        bare = f"{bare[:start]}¡{bare[start:]}"
    return (bare if mark else bare.rstrip()) + mark or text
