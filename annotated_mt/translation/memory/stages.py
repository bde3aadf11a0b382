"""The pipeline stages that consult the memory, `Search.memory`.

A text that the memory has is answered from it, and the model never sees it. Any other sentence is
given its near matches, whose wording then guides its search.
"""

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.segment import (
    STAND_IN,
    Segment,
    StageOutput,
    Translated,
    Translation,
    answer_with,
    pass_on,
)
from annotated_mt.vocabulary.tokenizer import LINE_BREAKS


def use_exact_match(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that answers a text which the memory has with the translation there.

    It comes twice: for a whole line, and for each sentence once that has been split. A text with a
    document's tags is passed on, since the memory does not say where they go in its translation.
    """
    if search.memory is None or has_inline_tags(segment):
        return pass_on(segment)
    translation = search.memory.exact_match(as_written(segment))
    # Earlier stages would take a private character in the translation for one of their stand-ins.
    if translation is None or (segment.spans and STAND_IN.search(translation)):
        return pass_on(segment)
    on_one_line = LINE_BREAKS.sub(" ", translation)
    return answer_with(Translated((Translation(on_one_line, 0.0),), is_from_memory=True))


def find_near_matches(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that gives a sentence the pairs of the memory that are most like it."""
    if search.memory is None:
        return pass_on(segment)
    matches = search.memory.index.near_matches(as_written(segment))
    return pass_on(segment._replace(matches=tuple(matches)))


def memory_translates(word: str, segment: Segment, search: Search) -> bool:
    """Whether most of a sentence's near matches that have this word do not simply copy it."""
    if search.memory is None:
        return False
    pairs = (search.memory.pairs[match.number] for match in segment.matches)
    word = word.lower()
    copies = [word in pair.target.lower() for pair in pairs if word in pair.source.lower()]
    return sum(copies) < len(copies) / 2


def as_written(segment: Segment) -> str:
    """The segment's text, with the text of each span in the place of its stand-in character."""
    if not segment.spans:
        return segment.text
    return STAND_IN.sub(lambda stand_in: segment.spans[stand_in[0]].text, segment.text)


def has_inline_tags(segment: Segment) -> bool:
    """Whether the text has tags, or half of a pair, which earlier stages must get back."""
    if not segment.spans:
        return bool(segment.tags)
    spans = [segment.spans[stand_in] for stand_in in STAND_IN.findall(segment.text)]
    return any(span.kind == "tag" or STAND_IN.search(span.text) for span in spans)
