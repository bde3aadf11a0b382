"""Writing a glossary's translation in the place of a term that the model did not translate."""

from annotated_mt.decoding.options import Search
from annotated_mt.storage.spec import ModelSpec
from annotated_mt.translation.protect.casing import to_upper
from annotated_mt.translation.segment import (
    STAND_IN,
    Segment,
    Spans,
    StageOutput,
    Translated,
    Translation,
    answer_with,
    pass_on,
)


def look_up_wordless(segment: Segment, spec: ModelSpec, search: Search) -> StageOutput:
    """The pipeline stage that translates a sentence with no letters, without the model.

    The model would make words up. Such a sentence holds only signs and stand-in characters. Its
    glossary terms are looked up, in capitals if they were typed so, and the rest is copied. Every
    stage gets `search`, and this one does not need it.
    """
    if any(map(str.isalpha, segment.text)):
        return pass_on(segment)
    text = write_terms(segment.text, segment.spans)
    spans = (segment.spans[stand_in] for stand_in in STAND_IN.findall(segment.text))
    if any(span.ordinary_text != span.text for span in spans):
        text = to_upper(text, spec.tgt)
    return answer_with(Translated((Translation(text, 0.0),)))


def write_terms(text: str, spans: Spans) -> str:
    """Replace the stand-in character of each glossary term by the term's preferred translation."""

    def term_or_stand_in(stand_in: str) -> str:
        span = spans[stand_in]
        return span.targets[0] if span.kind == "term" else stand_in

    return STAND_IN.sub(lambda match: term_or_stand_in(match[0]), text)
