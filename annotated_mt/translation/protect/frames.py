"""A sentence's frame is what stands around all of it: quotes, brackets, tags and emoji.

The frame does not change the words, but it can upset a model, so the model does not get it.
"""

from functools import partial
from typing import NamedTuple

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.segment import Segment, Spans, StageOutput, pass_on

CLOSING_QUOTES = dict(zip("\"'“„‘«»「『（([", "\"'”“’»«」』）)]", strict=True))  # And brackets.
DIALOGUE_DASH = regex.compile(r"\p{Pd} (?=\p{L})|[–—―](?=\p{L})|-(?=\p{Lu}\p{Ll})")


class Frame(NamedTuple):
    before: str
    after: str


def remove_frame(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that takes quotes, brackets, tags and emoji off the ends of a sentence.

    They can upset a model, so `restore_frame` puts them around the translation instead. Every stage
    gets `spec` and `search`, and this one needs neither.
    """
    frame, text = split_frame(segment.text, segment.spans)
    if text == segment.text:
        return pass_on(segment)
    return pass_on(segment._replace(text=text), partial(restore_frame, frame))


def restore_frame(frame: Frame, translation: str) -> str:
    """Put the quotes, brackets, tags and emoji from around a source around its translation."""
    return frame.before + translation + frame.after


def split_frame(text: str, spans: Spans) -> tuple[Frame, str]:
    """Split a sentence into its frame (quotes, brackets, tags and emoji around it) and the rest.

    Each tag or emoji is one stand-in character in the text, which is its key in `spans`.
    """

    def is_loose(character: str, at_start: bool) -> bool:
        """Whether a character at one end of the sentence can be taken off without a partner.

        That is so of a space, an emoji, and a tag whose other half is in another sentence, if it
        opens at the start or closes at the end.
        """
        span = spans.get(character)
        if not span:
            return character == " "
        if span.partner:
            return span.partner not in text and span.opens == at_start
        return span.kind == "emoji"

    dash = DIALOGUE_DASH.match(text)
    start = dash.end() if dash else 0
    end = len(text)
    while end - start > 1:
        if is_loose(text[start], at_start=True):
            start += 1
        elif is_loose(text[end - 1], at_start=False):
            end -= 1
        elif is_enclosed(text[start:end], spans):
            start += 1
            end -= 1
        else:
            break
    return Frame(text[:start], text[end:]), text[start:end]


def is_enclosed(text: str, spans: Spans) -> bool:
    """Whether the text is inside one pair of quotes, brackets or tags, as `"A" or "B"` is not.

    A tag is one stand-in character in the text, which is its key in `spans`.
    """
    first, inside, last = text[0], text[1:-1], text[-1]
    if first in spans:
        return spans[first].partner == last
    return CLOSING_QUOTES.get(first) == last and first not in inside and last not in inside
