"""A quotation of several sentences is translated sentence by sentence.

Its first and its last sentence would then each show the model half a pair of quotes. So the two
marks become a pair of tags, which the model does not see, and which go back around their words.
"""

from functools import partial

import regex

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.boundaries import long_quotations
from annotated_mt.translation.protect.span_finder import SpanFinder, restore_spans
from annotated_mt.translation.protect.spans import has_words
from annotated_mt.translation.segment import STAND_INS, Segment, Spans, StageOutput, pass_on
from annotated_mt.translation.splitting import splits_every_line

FARTHEST_MOVE = 30  # Characters by which a closing quote may move to reach the end of a clause.
CLAUSE_END = r"[\p{Terminal_Punctuation}…]"
# The words between a closing quote and the end of a clause. They hold no tag that it could cross.
WORDS = rf"[^\p{{Terminal_Punctuation}}…{STAND_INS}]{{0,{FARTHEST_MOVE}}}"
WORDS_BEFORE = regex.compile(rf"(?r)(?<={CLAUSE_END}){WORDS}")
WORDS_AFTER = regex.compile(rf"{WORDS}{CLAUSE_END}")
ENDS_CLAUSE = regex.compile(rf"(?<={CLAUSE_END} ?)|.{CLAUSE_END}")


def protect_quotations(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that makes tags of the marks around a quotation that will be split."""
    if not splits_every_line(spec, search):
        return pass_on(segment)
    finder = SpanFinder(segment, escapes=())
    characters = list(segment.text)
    for opening, closing in long_quotations(segment.text, spec.src, spec.usage.last_words):
        if not finder.overlaps_pair(segment.text[opening:closing]):
            characters[opening] = finder.add("tag", characters[opening])
            characters[closing] = finder.add("tag", characters[closing])
            finder.make_partners(characters[opening], characters[closing], "tag")
    if not finder.spans:
        return pass_on(segment)
    protected = segment._replace(text="".join(characters), spans={**segment.spans, **finder.spans})
    return pass_on(protected, partial(restore_quotations, protected.text, finder.spans))


def restore_quotations(source: str, marks: Spans, translation: str) -> str:
    """Put the quotes back in the place of their stand-ins, which `source` and `translation` have.

    A quote that closed a clause does so in the translation too. Alignment alone may take the first
    word of "she said" for a part of the quotation.
    """
    for stand_in, mark in marks.items():
        closes_clause = not mark.opens and ENDS_CLAUSE.match(source, source.index(stand_in))
        if closes_clause and stand_in in translation:
            is_last = not has_words(source.partition(stand_in)[2], {})
            translation = moved_to_clause_end(stand_in, translation, is_last)
    return restore_spans(translation, marks)


def moved_to_clause_end(stand_in: str, text: str, is_last: bool) -> str:
    """The text with a closing quote's stand-in at the nearest end of a clause, if one is near.

    It does not move to the end of the text, where the words that report the quotation are. Nor does
    it stay there, unless it `is_last` in the source too.
    """
    before, _, after = text.partition(stand_in)
    backward = WORDS_BEFORE.match(before)
    forward = WORDS_AFTER.match(after)
    ends_clause = not after or (forward and forward.end() == 1)
    if ends_clause and (is_last or has_words(after, {})):
        return text
    candidates = [backward.start()] if backward else []
    if forward and forward.end() < len(after):
        candidates.append(len(before) + forward.end())
    place = min(candidates, key=lambda offset: abs(offset - len(before)), default=len(before))
    plain = before + after
    return plain[:place] + stand_in + plain[place:]
