"""A document's markup comes as a list of tags with offsets, and goes back as one.

In between, each tag is a span like any other, so the model's words take it along.
"""

from collections.abc import Mapping
from functools import partial

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.span_finder import nth_stand_in
from annotated_mt.translation.segment import (
    STAND_IN,
    InlineTag,
    Segment,
    Span,
    Spans,
    StageOutput,
    Translated,
    pass_on,
)


def protect_inline_tags(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that writes a document's tags into the text, as one character each.

    Such a stand-in character goes at the offset of each tag, and later stages carry it through the
    translation. The text itself may have characters of the range that we use for stand-ins. They
    become spans here too, so that every later stage can trust such a character to be a stand-in.
    Every stage gets `spec` and `search`, and this one needs neither.
    """
    if not segment.tags and not STAND_IN.search(segment.text):
        return pass_on(segment)
    tags = {nth_stand_in(n, segment.line): tag for n, tag in enumerate(segment.tags)}
    spans = spans_of_tags(tags)

    def protect_character(character: str) -> str:
        """Record a character that could pass for a stand-in as a span, and give it a real one."""
        stand_in = nth_stand_in(len(spans), segment.line)
        spans[stand_in] = Span("unknown", character)
        return stand_in

    text = STAND_IN.sub(lambda match: protect_character(match[0]), segment.text)
    pieces = []
    start = 0
    for stand_in, tag in tags.items():
        pieces += [text[start : tag.offset], stand_in]
        start = tag.offset
    protected = segment._replace(text="".join(pieces) + text[start:], tags=(), spans=spans)
    return StageOutput([protected], partial(restore_inline_tags, tags, spans))


def restore_inline_tags(
    tags: Mapping[str, InlineTag], spans: Spans, results: list[Translated]
) -> Translated:
    """Take the stand-in characters of a document's tags out of the translations again.

    This undoes `protect_inline_tags`. `results` holds the one result of the segment, and `tags` are
    keyed by their stand-ins. The tags come back with their offsets in the best translation.
    """
    [result] = results
    placed: list[InlineTag] = []
    for match in STAND_IN.finditer(result.best):
        if tag := tags.get(match[0]):
            # The stand-ins of the tags before this one are about to leave the text.
            placed.append(tag._replace(offset=match.start() - len(placed)))
    originals = {ord(key): "" if key in tags else span.text for key, span in spans.items()}
    return result.rewrite(lambda text: text.translate(originals))._replace(tags=tuple(placed))


def spans_of_tags(tags: Mapping[str, InlineTag]) -> dict[str, Span]:
    """Describe each of a document's tags as a `Span`, keyed by the same stand-in character.

    The two halves of a pair become partners. A standalone tag whose spelling is not known gets a
    name in XLIFF's style, by which a warning can refer to it.
    """
    stand_ins = {(tag.role, tag.number): stand_in for stand_in, tag in tags.items()}
    spans = {}
    for stand_in, tag in tags.items():
        if tag.role == "opening":
            spans[stand_in] = Span("tag", "", partner=stand_ins["closing", tag.number], opens=True)
        elif tag.role == "closing":
            spans[stand_in] = Span("tag", "", partner=stand_ins["opening", tag.number])
        else:
            spans[stand_in] = Span(
                "tag", tag.text or f"<x{tag.number}/>", keeps_order=tag.keeps_order
            )
    return spans
