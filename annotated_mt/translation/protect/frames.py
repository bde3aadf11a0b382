"""A sentence's frame is what stands around all of it: quotes, brackets, tags and emoji.

The frame does not change the words, but it can upset a model, so the model does not get it.
"""

from functools import partial
from typing import NamedTuple

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.segment import Segment, Spans, StageOutput, pass_on

CLOSING_QUOTES = dict(zip("\"'“„‘«»「『（([", "\"'”“’»«」』）)]", strict=True))  # And brackets.


class Frame(NamedTuple):
    before: str
    after: str


def remove_frame(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The stage that takes the quotes, brackets, tags and emoji off the ends of a sentence."""
    frame, text = split_frame(segment.text, segment.spans)
    if text == segment.text:
        return pass_on(segment)
    return pass_on(segment._replace(text=text), partial(restore_frame, frame))


def restore_frame(frame: Frame, translation: str) -> str:
    """The inverse of `remove_frame`."""
    return frame.before + translation + frame.after


def split_frame(text: str, spans: Spans) -> tuple[Frame, str]:
    """The frame of a sentence, peeled off layer by layer, and the text inside it."""

    def is_loose(character: str, at_start: bool) -> bool:
        """Whether it can go alone: a space, an emoji, or a tag that faces another sentence."""
        span = spans.get(character)
        if not span:
            return character == " "
        if span.partner:
            return span.partner not in text and span.opens == at_start
        return span.kind == "emoji"

    start = 0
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
    """Whether the first and the last character are one pair, which they are not in `"A" or "B"`."""
    first, inside, last = text[0], text[1:-1], text[-1]
    if first in spans:
        return spans[first].partner == last
    return CLOSING_QUOTES.get(first) == last and first not in inside and last not in inside
